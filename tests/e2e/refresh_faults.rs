//! What only a real kubelet shows about the sidecar's faults: limits on memory, PID 1, and logs.

use serde_json::{Value, json};

use crate::harness::install::MAIN;
use crate::harness::namespace::one_shot_pod;
use crate::harness::rotation::RotationFixture;
use crate::harness::{api, op_injector};
use crate::support::{assert_mentions, eventually, items, until, yaml};

fn add_pod(fixture: &RotationFixture, name: &str, settings: &str, script: &str, fields: &str) {
    let spec = format!("containers: [{{name: app, {fields}}}]");
    let mut pod = one_shot_pod(name, &format!("inject: app, {settings}"), &spec);
    pod["spec"]["containers"][0]["command"] = json!(["sh", "-c", script]);
    fixture.namespace.add("pods", &pod);
}

fn check(fixture: &RotationFixture, pod: &str) -> String {
    let arguments = format!("check --name main -n {} {pod}", fixture.namespace.name);
    op_injector(&arguments, "").out
}

#[test]
fn list_waits_until_a_renewed_item_is_in_every_pod_s_files() {
    let fixture = RotationFixture::new("refresh-list");
    for (name, settings) in [
        ("by-connect", "refresh: 5s"),
        ("by-op", "refresh: 5s, resolver: op"),
        ("slow", "refresh: 1h"),
    ] {
        let settings = format!("file.f: op://v/x/f, {settings}");
        add_pod(&fixture, name, &settings, "exec sleep 9999", "");
    }
    for name in ["by-connect", "by-op", "slow"] {
        fixture.namespace.await_ready(name);
    }
    let list = || fixture.list(&["--stale", "--item", "op://v/x"]);
    assert_eq!(list().code, Some(0));

    fixture.change("x", "2");
    assert_eq!(list().code, Some(1));
    let last = eventually("two of the pods to be current", || {
        Some(list()).filter(|listed| !listed.out.contains("pod/by-"))
    });
    assert!(
        last.code == Some(1) && last.out.contains("pod/slow"),
        "{last:?}"
    );
    assert_mentions(
        &check(&fixture, "by-connect"),
        &["holds op://v/x in version 2"],
    );

    api::delete(&fixture.namespace.path("pods/slow"));
    until("the script to go on", || list().code == Some(0));
    for name in ["by-connect", "by-op"] {
        api::delete(&fixture.namespace.path(&format!("pods/{name}")));
    }
}

#[test]
fn pid_1_gets_a_signal_that_came_before_its_handler_and_a_dead_watcher_shows() {
    let fixture = RotationFixture::new("refresh-handler");
    let script = r#"until [ "$(cat /op/secrets/f)" = 2 ]; do sleep 1; done; sleep 3
        trap 'echo reloaded; killall op-launch' USR1; while :; do sleep 1; done"#;
    let settings = "file.f: op://v/x/f, refresh: 5s, refresh-signal: USR1";
    add_pod(&fixture, "late", settings, script, "");
    fixture.namespace.await_ready("late");
    until("the sidecar to see the watcher", || {
        fixture
            .namespace
            .log("late", "op-refresh")
            .contains(r#""hasWatcher":true"#)
    });

    fixture.change("x", "2");
    until("the signal", || {
        fixture.namespace.log("late", "app").contains("reloaded")
    });
    until("check to miss the watcher", || {
        check(&fixture, "late").contains("sends its refresh-signal has ended")
    });
    api::delete(&fixture.namespace.path("pods/late"));
}

#[test]
fn a_round_that_would_not_fit_fails_by_itself_and_the_next_one_succeeds() {
    const FILES: [&str; 5] = ["a", "b", "c", "d", "e"];
    let files: Value = FILES
        .iter()
        .map(|name| json!({"name": name, "hex": "31"}))
        .collect();
    let account = json!([{"name": "v", "items": [{"title": "x", "files": files}]}]);
    let fixture = RotationFixture::with(MAIN.namespace("refresh-memory"), &account);
    let script = "while :; do head -c 1 /op/secrets/a; echo; sleep 1; done";
    let settings = "files-from-item: op://v/x, refresh: 5s";
    add_pod(
        &fixture,
        "large",
        settings,
        script,
        "resources: {requests: {memory: 16Mi}}",
    );
    fixture.namespace.await_ready("large");
    let app_holds = |text: &str| fixture.namespace.log("large", "app").lines().last() == Some(text);
    let write = |names: &[&str], digit: &str, bytes: usize| {
        let content = digit.repeat(bytes);
        let contents: Vec<_> = names.iter().map(|name| (*name, &*content)).collect();
        fixture.connect.state().edit("x", &contents);
    };

    write(&FILES, "2", 8 << 20);
    let log = eventually("a failed round", || {
        let log = fixture.namespace.log("large", "op-refresh");
        log.contains("the files stay as they are").then_some(log)
    });
    assert!(!log.contains("SIGKILL"), "{log}");
    assert_mentions(&log, &["refresh.resources.limits.memory"]);
    assert!(app_holds("1"));

    write(&FILES, "3", 1);
    until("the next change", || app_holds("3"));
    // From their second change on, the old files count against the sidecar's limit too.
    for digit in ["4", "5"] {
        write(&FILES[..2], digit, 8 << 20);
        until("two files of 8 MiB", || app_holds(digit));
    }
    let helpers = &fixture.namespace.pod("large")["status"]["initContainerStatuses"];
    assert!(
        items(helpers)
            .iter()
            .all(|helper| helper["restartCount"] == 0)
    );
    api::delete(&fixture.namespace.path("pods/large"));
}

#[test]
fn an_app_reads_its_own_token_whose_mode_stays_private() {
    let namespace = MAIN.namespace("own-token");
    let spec = "securityContext: {runAsUser: 1000},
        containers: [{name: app, command: [sh, -c, 'stat -Lc \"%u %a\" /cloud/token; wc -c </cloud/token'],
            env: [{name: A, value: 'op://v/i/a'}], volumeMounts: [{name: cloud, mountPath: /cloud}]}]";
    let settings = "inject: app, mode: isolated, service-account-secret: op";
    let mut pod = one_shot_pod("app", settings, spec);
    pod["spec"]["volumes"] = yaml(
        "[{name: cloud, projected: {defaultMode: 256, sources: [{serviceAccountToken: {path: token}}]}}]",
    );
    namespace.run(&pod);
    assert_eq!(namespace.log("app", "app").lines().next(), Some("1000 600"));
}
