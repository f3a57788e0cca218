//! Whatever a round of the sidecar meets, the app keeps its last good files, and the next round can
//! succeed.

use std::fs;
use std::process::Command;

use crate::kubelet::Kubelet;
use crate::refresh::{FILES, account, file, started};
use crate::support::connect::Connect;
use crate::support::resolvers::Resolver;
use crate::support::running::Running;
use crate::support::{assert_mentions, pod, run, until, yaml};
use crate::volume::{LOOPBACK, SHOW};

fn connect() -> Resolver {
    Resolver::Connect(Connect::start(LOOPBACK, &account()))
}

fn fetched(resolver: &Resolver, settings: &str, spec: &str) -> Kubelet {
    let injected = resolver.inject(&pod(&format!("connect-secret: op, {settings}"), spec));
    let kubelet = Kubelet::new(&injected, [("op".into(), yaml("token: test-first"))]);
    kubelet.put("c", "config", "password = {{ op://v/db/password }}");
    kubelet.fetch("op-fetch-app", &[]).ok();
    kubelet
}

fn notifying(kubelet: &Kubelet, argv: &[&str]) -> Running {
    let mut command = Command::new(env!("CARGO_BIN_EXE_op-launch"));
    command.current_dir(kubelet.volume.path("app/current"));
    Running::start(
        command
            .args(["notify", "--dir", ".", "USR1", "--"])
            .args(argv),
    )
}

#[test]
fn the_signal_waits_until_the_app_has_set_its_handler() {
    let resolver = connect();
    let kubelet = started(&resolver, FILES, "");
    let script = r#"echo starting; until [ -e ../go ]; do sleep 0.1; done
        trap 'echo "got $(cat key)"' USR1; while :; do sleep 0.1; done"#;
    let app = notifying(&kubelet, &["sh", "-c", script]);
    app.await_log("starting", 1);
    resolver.store().state().edit("tls", &[("key", "key-2")]);
    kubelet.round("op-refresh", "app").ok();
    app.await_log("op-launch: files have changed", 1);
    assert_mentions(&app.log(), &["USR1 waits"]);

    fs::write(kubelet.volume.path("app/go"), "").unwrap();
    app.await_log("got key-2", 1);
}

#[test]
fn a_round_that_cannot_write_leaves_nothing_behind() {
    let resolver = connect();
    let kubelet = started(&resolver, FILES, "");
    let root = kubelet.volume.path("app/current");
    let entries = fs::read_dir(&root).unwrap().count();
    // An earlier round was killed halfway.
    fs::create_dir(root.join("..1")).unwrap();
    let long_key = "k".repeat(100_000);
    resolver.store().state().edit("tls", &[("key", &long_key)]);

    // A limit on the size of files stands in for a full volume.
    let round = kubelet.round_command("op-refresh", "app");
    let mut limited = Command::new("/bin/sh");
    limited
        .args(["-c", r#"trap '' XFSZ; ulimit -f 8; exec "$@""#, "sh"])
        .arg(round.get_program())
        .args(round.get_args())
        .env_clear()
        .envs(round.get_envs().map(|(name, value)| (name, value.unwrap())));
    assert_mentions(&run(&mut limited, "").failure(), &["cannot write in"]);
    assert_eq!(file(&kubelet, "key"), "key-1");
    assert_eq!(fs::read_dir(&root).unwrap().count(), entries);

    kubelet.round("op-refresh", "app").ok();
    assert_eq!(file(&kubelet, "key"), long_key);
}

#[test]
fn one_container_s_broken_reference_does_not_stop_another_s_files() {
    let resolver = connect();
    let kubelet = fetched(
        &resolver,
        "inject: '*', mode: files, refresh: 5s, \
         'app:file.key': op://v/tls/key, 'other:file.password': op://v/db/password",
        "containers: [{name: app}, {name: other}]",
    );
    let connect = resolver.store();
    connect.state().item("db")["title"] = "renamed".into();
    connect.state().edit("tls", &[("key", "key-2")]);
    let sidecar = kubelet.refresh("op-refresh");
    sidecar.await_log("the files stay as they are for", 1);
    assert_mentions(&sidecar.log(), &["stay as they are for other;"]);
    until("the other container's file", || {
        file(&kubelet, "key") == "key-2"
    });

    // The success of one container must not hide the failure of the other from `check`.
    connect.state().edit("tls", &[("key", "key-3")]);
    until("the next change", || file(&kubelet, "key") == "key-3");
    assert!(op_contract::pod_output::refresh_failure(&sidecar.log()).is_some());
    connect.state().item("renamed")["title"] = "db".into();
    until("the sidecar to work again", || {
        op_contract::pod_output::refresh_failure(&sidecar.log()).is_none()
    });
}

#[test]
fn the_file_of_a_removed_field_goes_when_the_fetch_runs_again() {
    let resolver = connect();
    let kubelet = fetched(
        &resolver,
        "inject: app, mode: files, files-from-item: op://v/whole",
        "containers: [{name: app}]",
    );
    assert_eq!(kubelet.file("app", "b"), "b");
    resolver.store().state().edit("whole", &[("b", "")]);
    kubelet.fetch("op-fetch-app", &[]).ok();
    assert_eq!(kubelet.file("app", "a"), "a");
    assert!(!kubelet.volume.path("app/b").exists());
}

#[test]
fn a_sidecar_that_finds_its_volume_empty_fetches_at_once() {
    let resolver = connect();
    let kubelet = fetched(
        &resolver,
        &format!("inject: app, mode: files, refresh: 1h, {FILES}"),
        "containers: [{name: app}]",
    );
    let volume = kubelet.volume.path("app");
    fs::remove_dir_all(&volume).unwrap();
    fs::create_dir(&volume).unwrap();
    let sidecar = kubelet.refresh("op-refresh");
    sidecar.await_log("every 3600 seconds", 1);
    assert_mentions(&sidecar.log(), &["are gone"]);
    sidecar.await_log("updated the files", 1);
    assert_eq!(file(&kubelet, "key"), "key-1");
}

#[test]
fn an_app_whose_volumes_are_empty_is_not_started() {
    let resolver = connect();
    let mount = tempfile::tempdir().unwrap();
    let spec = format!(
        "{{runtimeClassName: kata, containers: [{{name: app, command: ['{}'], \
         volumeMounts: [{{name: c, mountPath: '{}'}}]}}], \
         volumes: [{{name: c, configMap: {{name: c}}}}]}}",
        SHOW.display(),
        mount.path().display()
    );
    let kubelet = fetched(
        &resolver,
        "inject: app, mode: isolated, render-volumes: c",
        &spec,
    );
    assert_mentions(
        &kubelet.exec("app").failure(),
        &[mount.path().to_str().unwrap(), "is empty", "runtime"],
    );
    fs::write(mount.path().join("config"), "").unwrap();
    kubelet.exec("app").ok();

    fs::remove_file(kubelet.volume.path("app/..values")).unwrap();
    assert_mentions(&kubelet.exec("app").failure(), &["delete the pod"]);
}
