//! The fetch of whole pods that have `resolver: connect`.

use std::fs;

use serde_json::json;

use crate::app_pod::AppPod;
use crate::kubelet::Kubelet;
use crate::support::connect::Connect;
use crate::support::in_process::TestInjector;
use crate::support::resolvers::account_with;
use crate::support::{assert_mentions, names, pod, yaml};
use crate::volume::{LOOPBACK, SHOW};

const BY_DEFAULT: [&str; 2] = ["--default=mode=isolated", "--default=resolver=connect"];

/// The sample is never regenerated.
#[test]
fn a_stored_pod_gets_its_secrets() {
    let connect = Connect::start(LOOPBACK, &account_with(&["op://v/i/a"]));
    let stored = include_str!("../stored/pod-connect-v2.yaml")
        .replace("- /app\n", &format!("- {}\n", SHOW.display()))
        .replace("http://connect:8080", &connect.url);
    let kubelet = Kubelet::new(
        &yaml(&stored),
        [("connect".into(), json!({"token": "test-t0ken"}))],
    );
    kubelet.fetch("op-fetch-app", &[]).ok();
    assert_eq!(kubelet.show("app").env()["A"], "v.i.a.s3cret");
    assert_eq!(
        TestInjector::new(&["--init-ca-config-map=ca"])
            .admit(&yaml(&stored))
            .patch,
        ""
    );
}

#[test]
fn the_fetch_supplies_op_launch_and_leaves_one_that_is_there() {
    let app = AppPod::with_connect("", &[], &[]);
    let bin = tempfile::tempdir().unwrap();
    let (path, flags) = (
        bin.path().join("op-launch"),
        ["--bin-dir", bin.path().to_str().unwrap()],
    );
    app.fetch_with_flags(&flags).ok();
    assert!(fs::read(&path).unwrap() == fs::read(env!("CARGO_BIN_EXE_op-launch")).unwrap());
    fs::write(&path, "another container's").unwrap();
    app.fetch_with_flags(&flags).ok();
    assert_eq!(fs::read_to_string(&path).unwrap(), "another container's");
}

#[test]
fn a_failure_names_the_container_and_hides_what_a_secret_supplied() {
    let connect = Connect::start(LOOPBACK, &account_with(&["op://v/PRIVATE-1/f"]));
    let injector = TestInjector::new(&BY_DEFAULT);
    let own = json!({"WHOLE": "op://v/PRIVATE-2/f", "PART": "PRIVATE-2", "INSIDE": "pw={{ op://v/PRIVATE-2/f }};x"});
    let objects = [
        ("c".to_owned(), json!({"token": "test-t0ken"})),
        ("own".into(), own),
    ];
    for (settings, key, culprit) in [
        ("", "WHOLE", "variable WHOLE"),
        ("", "INSIDE", "variable INSIDE"),
        ("b:env.A: op://v/$(PART)/f", "PART", "variable A"),
        ("b:file.a: op://v/$(PART)/f", "PART", "file a"),
        ("b:template.t: '{{ op://v/${part}/f }}'", "PART", "file t"),
    ] {
        let env = format!(
            "env: [{{name: {key}, valueFrom: {{secretKeyRef: {{name: own, key: {key}}}}}}}]"
        );
        let injected = injector.inject(&pod(
            &format!(
                "inject: '*', connect-secret: c, connect-host: '{}', {settings}",
                connect.url
            ),
            &format!(
                "containers: [{{name: a, command: [/app]}}, {{name: b, command: [/app], {env}}}]"
            ),
        ));
        assert_eq!(names(&injected["spec"]["initContainers"]), ["op-fetch-a"]);
        let message = Kubelet::new(&injected, objects.clone())
            .fetch("op-fetch-a", &[])
            .failure();
        assert_mentions(
            &message,
            &[&format!(
                "cannot fetch {culprit} of container \"b\": the vault has no such item"
            )],
        );
        assert!(!message.contains("PRIVATE"), "{message}");
    }
}
