//! What injection adds to a pod's creation and start, and the webhook's memory.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harness::gateway::GatewayInstall;
use crate::harness::install::{Install, container_pid};
use crate::harness::namespace::{Namespace, is_injected, one_shot_pod, pod_with_secret};
use crate::harness::{NODE, api};
use crate::support::connect::Connect;
use crate::support::gateway::Upstream;
use crate::support::mock::{Mock, Reply};
use crate::support::resolvers::account_with;
use crate::support::{key, peak_megabytes, until};

#[test]
#[ignore = "a benchmark"]
fn figures() {
    let install = Install::new("measured", "{injector: {replicas: 1}}");
    admission_and_memory(&install);
}

#[test]
#[ignore = "a benchmark"]
fn pod_starts() {
    let rules = "[{name: all, namespaces: [started-apps], vaults: [v]}]";
    let account = account_with(&["op://v/i/a"]);
    let gateway = GatewayInstall::new("started", Upstream::Connect, &account, rules);
    starts(&gateway.install.namespace("started-apps"), &gateway.store);
}

/// From the request that creates a pod until the last of its containers has run with the secret.
fn starts(namespace: &Namespace, connect: &Connect) {
    const ROUNDS: u32 = 20;
    const KINDS: [&str; 6] = [
        "secretKeyRef",
        "run",
        "isolated",
        "files",
        "connect",
        "gateway",
    ];
    namespace.add(
        "secrets",
        &json!({"metadata": {"name": "real"}, "stringData": {"a": "v.i.a.s3cret"}}),
    );
    let (sender, arrivals) = std::sync::mpsc::channel();
    let listener = Mock::start(NODE, None, move |request| {
        sender.send((request.path.clone(), Instant::now())).unwrap();
        Reply::status(200)
    });
    println!(
        "| Containers | Secrets by | Start, s | Added, s | Times what run adds |\n|---|---|---|---|---|"
    );
    for count in [1, 10] {
        let mut times = KINDS.map(|_| Vec::new());
        // The ways take turns, so that all meet the same noise.
        for round in 0..ROUNDS {
            for (kind, times) in KINDS.iter().zip(&mut times) {
                let pod = reporting_pod(kind, count, round, &listener.host, &connect.url);
                // The kubelet looks at containers once a second, so each round starts at another
                // point of that second.
                std::thread::sleep(Duration::from_millis(fastrand::u64(..1000)));
                let started = Instant::now();
                namespace.add("pods", &pod);
                let arrived: Vec<_> = (0..count)
                    .map(|_| arrivals.recv_timeout(Duration::from_mins(2)).unwrap())
                    .collect();
                assert!(arrived.iter().all(|(path, _)| path == "/v.i.a.s3cret"));
                times.push((arrived[count - 1].1 - started).as_secs_f64());
                namespace.await_success(pod["metadata"]["name"].as_str().unwrap());
            }
        }
        // Starts are spread evenly over that second, where a mean is steadier than a median.
        let means = times.map(|times| times.iter().sum::<f64>() / f64::from(ROUNDS));
        for (kind, mean) in KINDS.iter().zip(means) {
            let added = mean - means[0];
            println!(
                "| {count} | {kind} | {mean:.2} | {added:.2} | {:.2} |",
                added / (means[1] - means[0])
            );
        }
    }
}

/// Each container sends its secret to `host`.
fn reporting_pod(kind: &str, containers: usize, round: u32, host: &str, connect: &str) -> Value {
    let injected = format!("inject: '*', service-account-secret: op, mode: {kind}");
    let (settings, env, secret) = match kind {
        "secretKeyRef" => (
            String::new(),
            "{name: A, valueFrom: {secretKeyRef: {name: real, key: a}}}",
            "$A",
        ),
        "files" => (
            format!("{injected}, file.a: op://v/i/a"),
            "",
            "`cat /op/secrets/a`",
        ),
        "connect" => {
            let direct = format!(
                "inject: '*', mode: isolated, resolver: connect, connect-secret: op, connect-host: '{connect}'"
            );
            (direct, "{name: A, value: 'op://v/i/a'}", "$A")
        }
        "gateway" => ("inject: '*'".into(), "{name: A, value: 'op://v/i/a'}", "$A"),
        _ => (injected, "{name: A, value: 'op://v/i/a'}", "$A"),
    };
    let container = |index| {
        format!(
            "{{name: c{index}, command: [sh, -c, 'wget -qO- http://{host}/{secret}'], env: [{env}]}}"
        )
    };
    let spec = format!(
        "containers: [{}]",
        (0..containers)
            .map(container)
            .collect::<Vec<_>>()
            .join(", ")
    );
    one_shot_pod(
        &format!("{}-{containers}-{round}", kind.to_lowercase()),
        &settings,
        &spec,
    )
}

fn admission_and_memory(install: &Install) {
    let namespace = install.namespace("measured-apps");
    let asking = pod_with_secret("pod", "");
    let mut plain = asking.clone();
    plain["metadata"]["annotations"] = json!({});
    // Taken in turn, so that both see the same noise.
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..2000 {
        for (pod, times) in [&plain, &asking].into_iter().zip(&mut times) {
            let started = Instant::now();
            assert_eq!(
                is_injected(&namespace.dry_run(pod).unwrap()),
                *pod == asking
            );
            times.push(started.elapsed());
        }
    }
    for (name, mut times) in ["not injected", "injected"].into_iter().zip(times) {
        times.sort();
        println!(
            "dry-run pod, {name}: p50 {:.2?}, p99 {:.2?}",
            times[times.len() / 2],
            times[times.len() * 99 / 100]
        );
    }

    for index in 0..5000 {
        let annotations = json!({key("service-account-secret"): "op", key("env.STAGE"): "prod", "example.com/owner": "x".repeat(500)});
        let metadata = json!({"name": format!("many-{index}"), "labels": {"secrets-injection": "enabled"}, "annotations": annotations});
        api::post("/api/v1/namespaces", &json!({"metadata": metadata})).unwrap();
    }
    for how in ["watched", "listed at start"] {
        let pod = &install.pods()[0];
        until("all namespaces to be known", || {
            install.metrics(pod).contains("op_injector_namespaces 50")
        });
        println!(
            "peak memory with 5,000 namespaces {how}: {:.1} MB",
            peak_megabytes(container_pid(&pod["status"]["containerStatuses"][0]))
        );
        install.scale(0);
        install.scale(1);
    }
}
