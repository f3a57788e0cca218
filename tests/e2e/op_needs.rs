//! What `op` needs of a container, and a fetch that fails or hangs in one.

use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::install::MAIN;
use crate::harness::namespace::{Namespace, one_shot_pod, pod_with_secret};
use crate::harness::{NODE, REGISTRY, api, images, op_injector};
use crate::support::mock::{Mock, Reply};
use crate::support::{assert_mentions, eventually, items, names, until};

fn restricted(name: &str) -> Namespace {
    let namespace = MAIN.namespace(name);
    namespace.change(&json!({"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}));
    namespace
}

/// The pod as an install would inject it whose `init.runAsUser` is `init_uid`.
fn injected_with(init_uid: &str, pod: &Value) -> Value {
    let flags = format!("--init-run-as-user={init_uid} --init-image={REGISTRY}/op-injector:dev");
    let printed = op_injector(
        &format!("inject --offline -o json -f - {flags}"),
        &pod.to_string(),
    )
    .ok();
    let mut injected: Value = serde_json::from_str(&printed).unwrap();
    injected["metadata"]["labels"] = json!({"skip": "true"});
    injected
}

#[test]
fn a_service_accounts_session_is_out_of_the_apps_reach() {
    let namespace = MAIN.namespace("session");
    let spec = "containers: [{name: app, command: [find, /op, '!', -type, d], env: [{name: A, value: 'op://v/i/a'}]}]";
    let ended = namespace.run(&one_shot_pod(
        "session",
        "inject: app, mode: isolated, service-account-secret: op",
        spec,
    ));
    let log = namespace.log("session", "app");
    let mut seen: Vec<&str> = log.lines().collect();
    seen.sort_unstable();
    assert_eq!(seen, ["/op/bin/op-launch", "/op/secrets/..values"]);
    assert!(!names(&ended["spec"]["containers"][0]["volumeMounts"]).contains(&"op-fetch-work"));
}

#[test]
fn mode_run_has_a_temp_folder_under_a_read_only_root() {
    let namespace = restricted("temp-folder");
    namespace.assert_gets_secret(&pod_with_secret("locked", ""));
    assert_eq!(namespace.shown("locked", "app").env()["TMPDIR"], "/op/tmp");
}

#[test]
fn op_has_a_passwd_entry_for_any_uid() {
    let namespace = restricted("any-uid");
    let mut assigned = pod_with_secret("assigned", "mode: isolated");
    assigned["spec"]["securityContext"] =
        json!({"runAsUser": 1_000_700_000, "fsGroup": 1_000_700_000});
    assigned["spec"]["containers"][0]["securityContext"]["runAsUser"] = Value::Null;
    namespace.assert_gets_secret(&injected_with("inherit", &assigned));
    namespace.assert_gets_secret(&injected_with(
        "1234",
        &pod_with_secret("chosen", "mode: isolated"),
    ));
}

#[test]
fn inheriting_a_uid_that_the_pod_does_not_name_still_runs() {
    let namespace = restricted("no-uid");
    images::derive("app:1", "names-its-uid:1", &["--user=1000".into()]);
    for mode in ["run", "isolated"] {
        let mut pod = pod_with_secret(mode, &format!("mode: {mode}"));
        pod["spec"]["containers"][0]["image"] = format!("{REGISTRY}/names-its-uid:1").into();
        pod["spec"]["containers"][0]["securityContext"]["runAsUser"] = Value::Null;
        namespace.add("pods", &injected_with("inherit", &pod));
        until("the pod to end, or be stuck", || {
            let status = namespace.pod(mode)["status"].to_string();
            assert!(!status.contains("CreateContainerConfigError"), "{status}");
            status.contains("\"Succeeded\"") || status.contains("\"Failed\"")
        });
        namespace.await_success(mode);
        assert_eq!(namespace.shown(mode, "app").env()["A"], "v.i.a.s3cret");
    }
}

#[test]
fn a_hanging_fetch_says_so_and_does_not_hold_up_deletion() {
    let namespace = MAIN.namespace("hanging");
    let silent = Mock::start(NODE, None, |_| {
        std::thread::sleep(Duration::from_mins(10));
        Reply::status(200)
    });
    let mut pod = pod_with_secret(
        "hanging",
        &format!("mode: isolated, env.HTTPS_PROXY: 'http://{}'", silent.host),
    );
    pod["spec"]["terminationGracePeriodSeconds"] = 3600.into();
    // Keeps the pod, and with it the fetch's exit code, for the test to read.
    pod["metadata"]["finalizers"] = json!(["example.com/kept"]);
    namespace.add("pods", &pod);
    until("a line in the log", || {
        namespace
            .log("hanging", "op-fetch-app")
            .contains("still waiting for op")
    });
    api::delete(&namespace.path("pods/hanging"));
    let ended = namespace.await_end("hanging");
    assert_eq!(
        ended["status"]["initContainerStatuses"][1]["state"]["terminated"]["exitCode"],
        128 + 15
    );
}

#[test]
fn the_kubelets_restarts_of_a_failed_fetch_do_not_each_ask() {
    let namespace = MAIN.namespace("crashing");
    let proxy = Mock::start(NODE, None, |_| Reply::status(404));
    let mut pod = pod_with_secret(
        "crashing",
        &format!("mode: isolated, env.HTTPS_PROXY: 'http://{}'", proxy.host),
    );
    pod["spec"]["restartPolicy"] = "Always".into();
    pod["spec"]["containers"][0]["env"][0]["value"] = "op://v/mended/f".into();
    namespace.add("pods", &pod);
    let fetch = eventually("three restarts", || {
        let statuses = namespace.pod("crashing")["status"]["initContainerStatuses"].clone();
        items(&statuses)
            .get(1)
            .filter(|fetch| fetch["restartCount"].as_u64() >= Some(3))
            .cloned()
    });
    assert_mentions(
        &fetch.to_string(),
        &["cannot fetch variable A", "delete the pod"],
    );
    let calls = proxy.requests().len();
    assert!((1..=2).contains(&calls), "{calls}");
    api::delete(&namespace.path("pods/crashing"));
}

#[test]
fn what_a_secret_holds_stays_out_of_the_pods_status() {
    let namespace = MAIN.namespace("redacted");
    let data = json!({"WHOLE": "op://v/missing-PRIVATE/f", "PART": "missing-PRIVATE"});
    namespace.add(
        "secrets",
        &json!({"metadata": {"name": "own"}, "stringData": data}),
    );
    let from_secret = |name: &str| {
        format!("{{name: {name}, valueFrom: {{secretKeyRef: {{name: own, key: {name}}}}}}}")
    };
    let cases = [
        ("whole", "", format!("env: [{}]", from_secret("WHOLE"))),
        ("imported", "", "envFrom: [{secretRef: {name: own}}]".into()),
        (
            "part",
            "env.A: 'op://v/$(PART)/f'",
            format!("env: [{}]", from_secret("PART")),
        ),
        (
            "file",
            "file.a: 'op://v/$(PART)/f'",
            format!("env: [{}]", from_secret("PART")),
        ),
    ];
    for (name, settings, fields) in &cases {
        let settings =
            format!("inject: app, mode: isolated, service-account-secret: op, {settings}");
        namespace.add(
            "pods",
            &one_shot_pod(
                name,
                &settings,
                &format!("containers: [{{name: app, command: [/show], {fields}}}]"),
            ),
        );
    }
    for (name, ..) in cases {
        let status = namespace.await_end(name)["status"].to_string();
        assert!(
            status.contains("no such item") && !status.contains("PRIVATE"),
            "{status}"
        );
    }
}

#[test]
fn a_token_that_ends_in_a_line_break_is_trimmed_or_pointed_out() {
    let namespace = MAIN.namespace("line-break");
    api::patch(
        &namespace.path("secrets/op"),
        &json!({"stringData": {"token": "test-t0ken\n"}}),
    );
    namespace.add("pods", &pod_with_secret("run", ""));
    namespace.assert_gets_secret(&pod_with_secret("isolated", "mode: isolated"));
    namespace.await_end("run");
    let report = op_injector("check --name main -n line-break run", "").out;
    assert_mentions(&report, &["Secret \"op\"", "line break"]);
    assert!(!report.contains("t0ken"));
    assert!(
        !op_injector("check --name main -n line-break isolated", "")
            .ok()
            .contains("line break")
    );
}
