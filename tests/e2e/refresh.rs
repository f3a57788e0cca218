//! `refresh`, with a real kubelet.

use serde_json::{Value, json};

use crate::harness::api;
use crate::harness::install::MAIN;
use crate::harness::namespace::{RESTRICTED, one_shot_pod};
use crate::harness::rotation::RotationFixture;
use crate::support::{eventually, items, names, until, yaml};

const RESOLVERS: [&str; 2] = ["op", "connect"];

fn fixture(name: &str) -> RotationFixture {
    let account = "[{name: v, items: [
        {title: tls, fields: [{label: crt, value: '1'}, {label: key, value: '1'}]},
        {title: token, fields: [{label: f, value: TOKEN}]}]}]";
    let fixture = RotationFixture::with(MAIN.namespace(name), &yaml(account));
    fixture
        .namespace
        .change(&json!({"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}));
    fixture
}

/// A pod with a refreshed file. The pod is named after its resolver.
fn pod(resolver: &str, settings: &str, script: &str) -> Value {
    let settings =
        format!("inject: app, mode: files, resolver: {resolver}, refresh: 5s, {settings}");
    let mut pod = one_shot_pod(
        resolver,
        &settings,
        &format!("containers: [{{name: app, {RESTRICTED}}}]"),
    );
    pod["spec"]["containers"][0]["command"] = json!(["sh", "-c", script]);
    pod["metadata"]["labels"] = json!({"app": resolver});
    pod
}

/// Prints two files of one `..data` whenever they differ from the last two. The folder may go while
/// it reads.
fn reader(files: &str) -> String {
    format!(
        r#"while :; do if now=$(cd /op/secrets/..data/ && cat {files}) 2>/dev/null && [ "$now" != "$last" ]; then echo "$now"; last=$now; fi; usleep 20000; done 2>/dev/null"#
    )
}

#[test]
fn a_pair_is_never_mixed_and_the_pod_stays_ready_through_an_outage() {
    let fixture = fixture("refresh-pair");
    let renew = |number: &str| {
        _ = fixture
            .connect
            .state()
            .edit("tls", &[("crt", number), ("key", number)]);
    };
    let await_pair =
        |number: &str| RESOLVERS.map(|name| fixture.await_value(name, &number.repeat(2)));
    for resolver in RESOLVERS {
        fixture.namespace.add(
            "pods",
            &pod(
                resolver,
                "file.crt: op://v/tls/crt, file.key: op://v/tls/key",
                &reader("crt key"),
            ),
        );
    }
    await_pair("1");
    let conditions = |name| fixture.namespace.pod(name)["status"]["conditions"].clone();
    let before = RESOLVERS.map(conditions);
    for number in ["2", "3", "4"] {
        renew(number);
        await_pair(number);
    }

    fixture.connect.state().outage = Some(503);
    renew("5");
    for name in RESOLVERS {
        until("a failed round", || {
            fixture
                .namespace
                .log(name, "op-refresh")
                .contains("the files stay as they are")
        });
    }
    fixture.connect.state().outage = None;
    await_pair("5");
    assert_eq!(RESOLVERS.map(conditions), before);
    for name in RESOLVERS {
        assert_eq!(fixture.namespace.log(name, "app"), "11\n22\n33\n44\n55\n");
        let pod = fixture.namespace.pod(name);
        let helpers = &pod["status"]["initContainerStatuses"];
        assert!(names(helpers).contains(&"op-refresh"));
        assert!(
            items(helpers)
                .iter()
                .all(|status| status["restartCount"] == 0)
        );
        api::delete(&fixture.namespace.path(&format!("pods/{name}")));
    }
}

#[test]
fn a_job_completes_and_keeps_its_class() {
    let fixture = fixture("refresh-job");
    let limits = json!({"cpu": "200m", "memory": "128Mi"});
    for (resolver, resources, class) in [
        ("op", json!({"limits": limits}), "Guaranteed"),
        ("connect", json!({}), "BestEffort"),
    ] {
        let mut template = pod(resolver, "file.crt: op://v/tls/crt", "cat /op/secrets/crt");
        template["spec"]["containers"][0]["resources"] = resources;
        let job = json!({"metadata": {"name": resolver}, "spec": {"template": {"metadata": template["metadata"], "spec": template["spec"]}}});
        let jobs = format!("/apis/batch/v1/namespaces/{}/jobs", fixture.namespace.name);
        api::post(&jobs, &job).unwrap();
        until("the Job to complete", || {
            api::get(&format!("{jobs}/{resolver}"))["status"]["succeeded"] == 1
        });

        let status = &fixture.pods(resolver)[0]["status"];
        let sidecar = items(&status["initContainerStatuses"]).last().unwrap();
        assert_eq!(
            [&sidecar["name"], &status["qosClass"]],
            ["op-refresh", class]
        );
    }
}

#[test]
fn the_token_follows_its_secret() {
    let fixture = fixture("refresh-token");
    for resolver in RESOLVERS {
        fixture.namespace.add(
            "pods",
            &pod(resolver, "file.who: op://v/token/f", &reader("who")),
        );
        fixture.await_value(resolver, "t0ken");
    }
    api::patch(
        &fixture.namespace.path("secrets/op"),
        &json!({"stringData": {"token": "test-rotated"}}),
    );
    for name in RESOLVERS {
        let path = fixture.namespace.path(&format!("pods/{name}"));
        eventually("the new token to be used", || {
            // Any change to a pod has the kubelet update its volumes at once, and not in a minute.
            api::patch(
                &path,
                &json!({"metadata": {"annotations": {"poked": fastrand::u64(..).to_string()}}}),
            );
            fixture
                .namespace
                .log(name, "app")
                .ends_with("rotated\n")
                .then_some(())
        });
        api::delete(&path);
    }
}
