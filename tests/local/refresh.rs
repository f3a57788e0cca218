//! `refresh` and `refresh-signal`, with the sidecar and the app as processes.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use op_contract::receipt::Receipt;
use serde_json::{Value, json};

use crate::kubelet::Kubelet;
use crate::support::connect::Connect;
use crate::support::in_process::TestInjector;
use crate::support::mock::Reply;
use crate::support::parallel::in_parallel;
use crate::support::resolvers::{Resolver, all_with_account, gateways};
use crate::support::running::Running;
use crate::support::token_reviews::pod_token;
use crate::support::{assert_mentions, pod, run, until, without_records, yaml};
use crate::volume::{LOOPBACK, SHOW};

pub const FILES: &str = "file.crt: op://v/tls/crt, file.key: op://v/tls/key";

pub fn account() -> Value {
    yaml(
        "[{name: v, items: [
          {title: tls, fields: [{label: crt, value: crt-1}, {label: key, value: key-1}]},
          {title: db, fields: [{label: password, value: first}]},
          {title: whole, fields: [{label: a, value: a}, {label: b, value: b}]},
          {title: token, fields: [{label: f, value: TOKEN}]}]}]",
    )
}

/// A pod with refreshed files, whose fetch has run.
pub fn started(resolver: &Resolver, settings: &str, fields: &str) -> Kubelet {
    let settings = format!(
        "inject: app, mode: isolated, connect-secret: op, refresh: 5s, render-volumes: c, {settings}"
    );
    let spec = format!(
        "{{containers: [{{name: app, command: ['{}'], volumeMounts: [{{name: c, mountPath: /c}}], {fields}}}], \
         volumes: [{{name: c, configMap: {{name: c}}}}]}}",
        SHOW.display()
    );
    let injected = resolver.inject(&pod(&settings, &spec));
    let kubelet = Kubelet::new(&injected, [("op".into(), yaml("token: test-first"))]);
    kubelet.put("c", "config", "password = {{ op://v/db/password }}");
    kubelet.fetch("op-fetch-app", &[]).ok();
    kubelet
}

pub fn file(kubelet: &Kubelet, name: &str) -> String {
    kubelet.file("app", &format!("current/{name}"))
}

/// The inode changes whenever the file is written anew.
fn inode(kubelet: &Kubelet, path: &str) -> u64 {
    fs::metadata(kubelet.volume.path(path)).unwrap().ino()
}

#[test]
fn only_what_has_changed_is_written_and_variables_stay() {
    in_parallel(all_with_account(&account()), |resolver| {
        let connect = resolver.store();
        let settings = format!(
            "{FILES}, files-from-item: op://v/whole, template.t: 'x{{{{ op://v/tls/key }}}}'"
        );
        let kubelet = started(
            &resolver,
            &settings,
            "env: [{name: A, value: 'op://v/db/password'}]",
        );
        let round = || {
            resolver.await_edits();
            kubelet.round("op-refresh", "app")
        };
        let receipt = Receipt::decode(&kubelet.receipt()).unwrap();
        let marks: Vec<_> = receipt
            .entries
            .iter()
            .map(|entry| (&*entry.name.item, entry.is_refreshed))
            .collect();
        assert_eq!(marks, [("db", false), ("tls", true), ("whole", true)]);
        let paths = [
            "app/current/crt",
            "..volumes/copy/app/c/config",
            "app/current/..changed",
            "app/current/..values",
        ];
        let unchanged = |before: [u64; 4]| {
            paths
                .into_iter()
                .zip(before)
                .map(|(path, was)| inode(&kubelet, path) == was)
                .collect::<Vec<_>>()
        };

        // The item gets a new version with the same values.
        let before = paths.map(|path| inode(&kubelet, path));
        connect.state().edit("tls", &[]);
        assert_eq!(round().err, "");
        assert_eq!(unchanged(before), [true; 4]);

        connect.state().edit("db", &[("password", "second")]);
        assert_eq!(round().err, "op-refresh: updated the files\n");
        assert_eq!(unchanged(before), [true, false, false, true]);
        assert_eq!(
            kubelet.copy("app", "c/config").unwrap(),
            b"password = second"
        );

        connect
            .state()
            .edit("tls", &[("crt", "crt-2"), ("key", "key-2")]);
        connect.state().edit("whole", &[("b", "")]);
        kubelet.put("c", "added", "op://v/tls/crt");
        round().ok();
        assert_eq!(
            ["crt", "..data/key", "t", "a"].map(|name| file(&kubelet, name)),
            ["crt-2", "key-2", "xkey-2", "a"]
        );
        assert!(fs::symlink_metadata(kubelet.volume.path("app/current/b")).is_err());
        assert_eq!(kubelet.copy("app", "c/added").unwrap(), b"crt-2");
        assert_eq!(inode(&kubelet, paths[3]), before[3]);
    });
}

#[test]
fn a_pair_is_not_mixed_when_its_item_changes_between_two_calls() {
    // From the first round on, the key is one renewal ahead of the certificate, until the second
    // reading.
    let reads = AtomicUsize::new(0);
    let connect = Connect::with_faults(LOOPBACK, None, &account(), move |request| {
        let field = request.header("names").strip_prefix("v/tls/")?;
        Some(Reply::ok(format!(
            "{field}-{}",
            [1, 1, 1, 2].get(reads.fetch_add(1, Relaxed)).unwrap_or(&2)
        )))
    });
    let resolver = Resolver::OpThroughConnect(connect);
    let kubelet = started(&resolver, FILES, "");
    kubelet.round("op-refresh", "app").ok();
    assert_eq!(
        [file(&kubelet, "crt"), file(&kubelet, "key")],
        ["crt-2", "key-2"]
    );
}

#[test]
fn a_round_that_was_killed_halfway_is_completed() {
    let resolver = Resolver::Connect(Connect::start(LOOPBACK, &account()));
    let kubelet = started(&resolver, FILES, "");
    let (mark, root) = (
        file(&kubelet, "..changed"),
        kubelet.volume.path("app/current"),
    );
    fs::remove_file(root.join("key")).unwrap();
    fs::create_dir(root.join("..1")).unwrap();
    symlink("..1", root.join("..data_tmp")).unwrap();
    kubelet.round("op-refresh", "app").ok();
    assert!(
        file(&kubelet, "key") == "key-1"
            && !root.join("..1").exists()
            && file(&kubelet, "..changed") != mark
    );
}

#[test]
fn a_rotated_token_is_used() {
    for resolver in [Resolver::OpThroughConnect, Resolver::Connect] {
        let resolver = resolver(Connect::start(LOOPBACK, &account()));
        let kubelet = started(&resolver, "file.who: op://v/token/f", "");
        assert_eq!(file(&kubelet, "who"), "first");
        let folder = kubelet.volume.path("..volumes/token/app");
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("token"), "test-second\n").unwrap();
        kubelet.round("op-refresh", "app").ok();
        assert_eq!(file(&kubelet, "who"), "second");
    }
}

#[test]
fn a_sidecar_outlives_its_first_token_for_the_gateway() {
    let [gateway, _] = gateways(&account());
    let kubelet = started(&gateway, FILES, "");
    kubelet.set_pod_token("expired.shop.default.test");
    let sidecar = kubelet.refresh("op-refresh");
    sidecar.await_log("token has expired", 1);
    assert_eq!(file(&kubelet, "crt"), "crt-1");

    gateway.store().state().edit("tls", &[("crt", "crt-2")]);
    kubelet.set_pod_token(&pod_token("shop", "default", "test"));
    until("the new value", || file(&kubelet, "crt") == "crt-2");
}

#[test]
fn the_sidecar_outlasts_a_failure_with_the_last_good_files_and_leaves_no_process() {
    let resolver = Resolver::OpThroughConnect(Connect::start(LOOPBACK, &account()));
    let connect = resolver.store();
    let kubelet = started(&resolver, FILES, "");
    connect.state().edit("tls", &[("crt", "crt-2")]);
    connect.state().item("db")["title"] = "renamed".into();
    let mut sidecar = kubelet.refresh("op-refresh");
    sidecar.await_log("the files stay as they are", 1);
    assert_mentions(
        &without_records(&sidecar.log()),
        &["volume \"c\"", "no such item"],
    );
    assert!(
        ["in 9 seconds", "in 10 seconds"]
            .iter()
            .any(|pause| sidecar.log().contains(pause))
    );
    assert_eq!(file(&kubelet, "crt"), "crt-1");

    connect.state().item("renamed")["title"] = "db".into();
    sidecar.await_log("working again", 1);
    assert_eq!(file(&kubelet, "crt"), "crt-2");
    let children = run(
        Command::new("pgrep").args(["-P", &sidecar.pid().to_string()]),
        "",
    );
    // Status 1 says that the search worked, and found nothing.
    assert_eq!((children.code, &*children.out), (Some(1), ""));
    assert!(sidecar.terminate().success());
}

#[test]
fn a_service_account_that_admission_cannot_see_is_asked_hourly() {
    let asked = pod(
        &format!("inject: app, mode: files, refresh: 5s, {FILES}"),
        "containers: [{name: app, envFrom: [{secretRef: {name: s}}]}]",
    );
    let kubelet = Kubelet::new(
        &TestInjector::new(&[]).inject(&asked),
        [("s".into(), json!({"OP_SERVICE_ACCOUNT_TOKEN": "test-t"}))],
    );
    kubelet
        .refresh("op-refresh")
        .await_log("every 3600 seconds", 1);
}

#[test]
fn the_app_keeps_its_process_and_is_signalled_once_for_each_change() {
    let resolver = Resolver::Connect(Connect::start(LOOPBACK, &account()));
    let connect = resolver.store();
    let kubelet = started(&resolver, FILES, "");
    let folder = kubelet.volume.path("app/current");
    let script = r#"trap 'echo "got $(cat key)"' USR1; echo "pid $$"; while :; do sleep 0.1; done"#;
    let mut command = Command::new(env!("CARGO_BIN_EXE_op-launch"));
    let app = Running::start(
        command
            .current_dir(&folder)
            .args(["notify", "--dir", ".", "USR1", "--", "sh", "-c", script]),
    );
    app.await_log(&format!("pid {}\n", app.pid()), 1);
    for key in ["key-2", "key-3"] {
        kubelet.round("op-refresh", "app").ok();
        connect.state().edit("tls", &[("key", key)]);
        kubelet.round("op-refresh", "app").ok();
        app.await_log(&format!("got {key}"), 1);
    }
    assert_eq!(app.log().matches("got ").count(), 2);

    let watcher = run(
        Command::new("pgrep").args(["-P", &app.pid().to_string(), "op-launch"]),
        "",
    )
    .ok();
    drop(app);
    until("the watcher to end", || {
        fs::read_link(format!("/proc/{}/exe", watcher.trim())).is_err()
    });
}

#[test]
fn a_stored_pod_is_refreshed() {
    let connect = Connect::start(LOOPBACK, &account());
    let stored = yaml(
        &include_str!("../stored/pod-refreshed-v2.yaml")
            .replace("http://connect:8080", &connect.url),
    );
    let kubelet = Kubelet::new(&stored, [("op".into(), yaml("token: test-first"))]);
    kubelet.put("c", "key", "op://v/tls/key");
    kubelet.fetch("op-fetch-app", &[]).ok();
    assert_eq!(file(&kubelet, "crt"), "crt-1");
    connect
        .state()
        .edit("tls", &[("crt", "crt-2"), ("key", "key-2")]);
    kubelet.round("op-refresh", "app").ok();
    assert_eq!(file(&kubelet, "crt"), "crt-2");
    assert_eq!(kubelet.copy("app", "c/key").unwrap(), b"key-2");
    assert_eq!(TestInjector::new(&[]).admit(&stored).patch, "");
}

#[test]
fn the_files_never_go_back_to_an_older_version() {
    let resolver = Resolver::Connect(Connect::start(LOOPBACK, &account()));
    let connect = resolver.store();
    let lagging = connect.state().account.clone();
    connect.state().edit("tls", &[("key", "key-2")]);
    let kubelet = started(&resolver, FILES, "");
    for current in ["key-2", "key-3"] {
        let up_to_date = std::mem::replace(&mut connect.state().account, lagging.clone());
        let message = kubelet.round("op-refresh", "app").failure();
        assert_mentions(&message, &["an older version"]);
        assert_eq!(file(&kubelet, "key"), current);

        connect.state().account = up_to_date;
        connect.state().edit("tls", &[("key", "key-3")]);
        kubelet.round("op-refresh", "app").ok();
    }

    // An item that is made again under its old title counts from 1.
    let mut state = connect.state();
    let item = state.edit("tls", &[("key", "remade")]);
    (item["id"], item["version"]) = ("b".repeat(26).into(), 1.into());
    drop(state);
    kubelet.round("op-refresh", "app").ok();
    assert_eq!(file(&kubelet, "key"), "remade");
}
