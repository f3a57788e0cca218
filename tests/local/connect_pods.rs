//! Which containers get `resolver: connect`, and what their pods then hold.

use std::fs;

use serde_json::{Value, json};

use crate::kubelet::Kubelet;
use crate::support::connect::Connect;
use crate::support::resolvers::account_with;
use crate::support::server::Server;
use crate::support::{assert_mentions, items, names, pod, yaml};
use crate::volume::{LOOPBACK, SHOW, Volume};

const CONNECT: &str = "connect-secret: c, connect-host: 'http://127.0.0.1:1'";
const BY_DEFAULT: [&str; 2] = ["--default=mode=isolated", "--default=resolver=connect"];

fn asking(settings: &str, fields: &str) -> Value {
    pod(
        &format!("inject: '*', {settings}"),
        &format!("containers: [{{name: app, command: [/app], {fields}}}]"),
    )
}

fn programs(pod: &Value) -> Vec<&str> {
    items(&pod["spec"]["initContainers"])
        .iter()
        .map(|helper| helper["command"][0].as_str().unwrap())
        .collect()
}

#[test]
fn a_default_leaves_alone_what_may_need_op() {
    let server = Server::start(&BY_DEFAULT);
    let (direct, with_op) = (
        &["/op-injector"][..],
        &["/op-launch", "/op/bin/op-launch"][..],
    );
    let imports = "envFrom: [{secretRef: {name: own}}]";
    for (settings, fields, expected) in [
        (CONNECT, "", direct),
        (CONNECT, imports, direct),
        (&format!("{CONNECT}, resolver: op"), "", with_op),
        (&format!("{CONNECT}, resolver: ''"), "", with_op),
        (&format!("{CONNECT}, mode: run"), "", &["cp"]),
        (&format!("{CONNECT}, mode: run, resolver: op"), "", &["cp"]),
        ("service-account-secret: op", "", with_op),
        (
            CONNECT,
            "env: [{name: OP_SERVICE_ACCOUNT_TOKEN, value: t}]",
            with_op,
        ),
        ("", imports, with_op),
        ("resolver: connect", imports, direct),
    ] {
        let answer = server.admit(&asking(settings, fields));
        assert_eq!(
            (programs(&answer.pod), &answer.denial),
            (expected.into(), &None),
            "{settings} {fields}"
        );
        assert!(
            !answer.warnings.concat().contains("resolver"),
            "{:?}",
            answer.warnings
        );
        let again = server.admit(&answer.pod);
        assert_eq!(
            (&*again.patch, again.warnings),
            ("", answer.warnings),
            "{settings} {fields}"
        );
    }
}

#[test]
fn a_copy_keeps_its_resolver_when_the_default_changes() {
    let servers = [Server::start(&BY_DEFAULT[..1]), Server::start(&BY_DEFAULT)];
    for (first, second) in [(0, 1), (1, 0)] {
        let answer = servers[second].admit(&servers[first].inject(&asking(CONNECT, "")));
        assert_eq!(
            (&*answer.patch, answer.warnings, answer.denial),
            ("", Vec::new(), None)
        );
    }
    let mut damaged = servers[0].inject(&asking(CONNECT, ""));
    damaged["spec"]["initContainers"]
        .as_array_mut()
        .unwrap()
        .pop();
    assert_eq!(
        programs(&servers[1].inject(&damaged)),
        ["/op-launch", "/op/bin/op-launch"]
    );
    for stored in [
        include_str!("../stored/pod-isolated-v1.yaml"),
        include_str!("../stored/pod-isolated-v2.yaml"),
    ] {
        assert_eq!(servers[1].admit(&yaml(stored)).patch, "");
    }
}

#[test]
fn what_is_sure_to_stop_the_fetch_gets_a_warning() {
    let server = Server::start(&BY_DEFAULT);
    let warnings =
        |settings: &str, fields: &str| server.admit(&asking(settings, fields)).warnings.concat();
    assert_mentions(
        &warnings(CONNECT, "resources: {limits: {memory: 6Mi}}"),
        &["under 8Mi", "init.resources"],
    );
    assert_eq!(warnings(CONNECT, "resources: {limits: {memory: 8Mi}}"), "");
    assert_mentions(
        &warnings("connect-secret: c, connect-host: 'connect:8080'", ""),
        &["connect-host", "no URL"],
    );
}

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
        Server::start(&["--init-ca-config-map=ca"])
            .admit(&yaml(&stored))
            .patch,
        ""
    );
}

#[test]
fn a_fetch_that_another_webhook_has_wrapped_is_still_known() {
    let server = Server::start(&BY_DEFAULT);
    for command in [
        json!(["/agent", "--", "/op-injector", "fetch"]),
        json!(["sh", "-c", "exec '/op-injector' 'fetch'"]),
    ] {
        let mut wrapped = server.inject(&asking(CONNECT, ""));
        wrapped["spec"]["initContainers"][0]["command"] = command;
        let answer = server.admit(&wrapped);
        assert_eq!((&*answer.patch, answer.denial), ("", None));
    }
}

#[test]
fn it_runs_as_the_app_unless_a_sidecar_could_then_read_the_token() {
    let server = Server::start(&BY_DEFAULT);
    for (of_pod, of_app, expected) in [
        (json!({}), "", 999),
        (json!({}), "securityContext: {runAsUser: 0}", 999),
        (json!({}), "securityContext: {runAsUser: 5}", 5),
        (
            json!({"securityContext": {"runAsUser": 1_000_700_000}}),
            "",
            1_000_700_000,
        ),
        (
            json!({"shareProcessNamespace": true}),
            "securityContext: {runAsUser: 5}",
            999,
        ),
        (
            json!({"hostPID": true}),
            "securityContext: {runAsUser: 5}",
            999,
        ),
    ] {
        let mut asked = asking(CONNECT, of_app);
        json_patch::merge(&mut asked["spec"], &of_pod);
        assert_eq!(
            server.inject(&asked)["spec"]["initContainers"][0]["securityContext"]["runAsUser"],
            expected
        );
    }
}

#[test]
fn the_fetch_supplies_op_launch_and_leaves_one_that_is_there() {
    let (volume, bin) = (Volume::new(), tempfile::tempdir().unwrap());
    let (path, flags) = (
        bin.path().join("op-launch"),
        ["--bin-dir", bin.path().to_str().unwrap()],
    );
    volume.fetch_from("", &[], &flags).ok();
    assert!(fs::read(&path).unwrap() == fs::read(env!("CARGO_BIN_EXE_op-launch")).unwrap());
    fs::write(&path, "another container's").unwrap();
    volume.fetch_from("", &[], &flags).ok();
    assert_eq!(fs::read_to_string(&path).unwrap(), "another container's");
}

#[test]
fn a_failure_names_the_container_and_hides_what_a_secret_supplied() {
    let connect = Connect::start(LOOPBACK, &account_with(&["op://v/PRIVATE-1/f"]));
    let server = Server::start(&BY_DEFAULT);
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
        let injected = server.inject(&pod(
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
