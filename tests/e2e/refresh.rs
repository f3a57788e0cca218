//! `refresh`, with a real kubelet.

use serde_json::{Value, json};

use crate::harness::api;
use crate::harness::install::MAIN;
use crate::harness::namespace::{RESTRICTED, once};
use crate::harness::rotation::Scene;
use crate::support::{eventually, items, until, yaml};

const RESOLVERS: [&str; 2] = ["op", "connect"];

fn scene(name: &str) -> Scene {
    let account = "[{name: v, items: [
        {title: tls, fields: [{label: crt, value: '1'}, {label: key, value: '1'}]},
        {title: token, fields: [{label: f, value: TOKEN}]}]}]";
    let scene = Scene::with(MAIN.namespace(name), &yaml(account));
    scene
        .namespace
        .change(&json!({"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}));
    scene
}

/// It is named after its resolver.
fn pod(resolver: &str, settings: &str, script: &str) -> Value {
    let settings =
        format!("inject: app, mode: files, resolver: {resolver}, refresh: 5s, {settings}");
    let mut pod = once(
        resolver,
        &settings,
        &format!("containers: [{{name: app, {RESTRICTED}}}]"),
    );
    pod["spec"]["containers"][0]["command"] = json!(["sh", "-c", script]);
    pod["metadata"]["labels"] = json!({"app": resolver});
    pod
}

/// Prints two files of one `..data` whenever they differ from the last two. The folder may go while it reads.
fn reader(files: &str) -> String {
    format!(
        r#"while :; do if now=$(cd /op/secrets/..data/ && cat {files}) 2>/dev/null && [ "$now" != "$last" ]; then echo "$now"; last=$now; fi; usleep 20000; done 2>/dev/null"#
    )
}

#[test]
fn a_pair_is_never_mixed_and_the_pod_stays_ready_through_an_outage() {
    let scene = scene("refresh-pair");
    let renew = |number: &str| {
        _ = scene
            .connect
            .state()
            .edit("tls", &[("crt", number), ("key", number)])
    };
    let await_pair =
        |number: &str| RESOLVERS.map(|name| scene.await_value(name, &number.repeat(2)));
    for resolver in RESOLVERS {
        scene.namespace.add(
            "pods",
            &pod(
                resolver,
                "file.crt: op://v/tls/crt, file.key: op://v/tls/key",
                &reader("crt key"),
            ),
        );
    }
    await_pair("1");
    let conditions = |name| scene.namespace.pod(name)["status"]["conditions"].clone();
    let before = RESOLVERS.map(conditions);
    for number in ["2", "3", "4"] {
        renew(number);
        await_pair(number);
    }

    scene.connect.state().outage = Some(503);
    renew("5");
    for name in RESOLVERS {
        until("a failed round", || {
            scene
                .namespace
                .log(name, "op-refresh")
                .contains("the files stay as they are")
        });
    }
    scene.connect.state().outage = None;
    await_pair("5");
    assert_eq!(RESOLVERS.map(conditions), before);
    for name in RESOLVERS {
        assert_eq!(scene.namespace.log(name, "app"), "11\n22\n33\n44\n55\n");
        let pod = scene.namespace.pod(name);
        assert!(
            items(&pod["status"]["initContainerStatuses"])
                .iter()
                .all(|status| status["restartCount"] == 0)
        );
        api::delete(&scene.namespace.path(&format!("pods/{name}")));
    }
}

#[test]
fn a_job_completes_and_keeps_its_class() {
    let scene = scene("refresh-job");
    let limits = json!({"cpu": "200m", "memory": "128Mi"});
    for (resolver, resources, class) in [
        ("op", json!({"limits": limits}), "Guaranteed"),
        ("connect", json!({}), "BestEffort"),
    ] {
        let mut template = pod(resolver, "file.crt: op://v/tls/crt", "cat /op/secrets/crt");
        template["spec"]["containers"][0]["resources"] = resources;
        let job = json!({"metadata": {"name": resolver}, "spec": {"template": {"metadata": template["metadata"], "spec": template["spec"]}}});
        let jobs = format!("/apis/batch/v1/namespaces/{}/jobs", scene.namespace.0);
        api::post(&jobs, &job).unwrap();
        until("the Job to complete", || {
            api::get(&format!("{jobs}/{resolver}"))["status"]["succeeded"] == 1
        });

        let status = &scene.pods(resolver)[0]["status"];
        let sidecar = items(&status["initContainerStatuses"]).last().unwrap();
        assert_eq!(
            [&sidecar["name"], &status["qosClass"]],
            ["op-refresh", class]
        );
    }
}

#[test]
fn the_token_follows_its_secret() {
    let scene = scene("refresh-token");
    for resolver in RESOLVERS {
        scene.namespace.add(
            "pods",
            &pod(resolver, "file.who: op://v/token/f", &reader("who")),
        );
        scene.await_value(resolver, "t0ken");
    }
    api::patch(
        &scene.namespace.path("secrets/op"),
        &json!({"stringData": {"token": "test-rotated"}}),
    );
    for name in RESOLVERS {
        let path = scene.namespace.path(&format!("pods/{name}"));
        eventually("the new token to be used", || {
            // Any change to a pod has the kubelet update its volumes at once, and not in a minute.
            api::patch(
                &path,
                &json!({"metadata": {"annotations": {"poked": fastrand::u64(..).to_string()}}}),
            );
            scene
                .namespace
                .log(name, "app")
                .ends_with("rotated\n")
                .then_some(())
        });
        api::delete(&path);
    }
}
