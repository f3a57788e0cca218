//! Which containers get `resolver: connect`, and what their pods then hold.

use serde_json::{Value, json};

use crate::support::in_process::TestInjector;
use crate::support::{assert_mentions, items, pod, yaml};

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
    let injector = TestInjector::new(&BY_DEFAULT);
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
        let answer = injector.admit(&asking(settings, fields));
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
        let again = injector.admit(&answer.pod);
        assert_eq!(
            (&*again.patch, again.warnings),
            ("", answer.warnings),
            "{settings} {fields}"
        );
    }
}

#[test]
fn a_copy_keeps_its_resolver_when_the_default_changes() {
    let injectors = [
        TestInjector::new(&BY_DEFAULT[..1]),
        TestInjector::new(&BY_DEFAULT),
    ];
    for (first, second) in [(0, 1), (1, 0)] {
        let answer = injectors[second].admit(&injectors[first].inject(&asking(CONNECT, "")));
        assert_eq!(
            (&*answer.patch, answer.warnings, answer.denial),
            ("", Vec::new(), None)
        );
    }
    let mut damaged = injectors[0].inject(&asking(CONNECT, ""));
    damaged["spec"]["initContainers"]
        .as_array_mut()
        .unwrap()
        .pop();
    assert_eq!(
        programs(&injectors[1].inject(&damaged)),
        ["/op-launch", "/op/bin/op-launch"]
    );
    for stored in [
        include_str!("../../../../tests/stored/pod-isolated-v1.yaml"),
        include_str!("../../../../tests/stored/pod-isolated-v2.yaml"),
        include_str!("../../../../tests/stored/pod-recorded-v2.yaml"),
    ] {
        assert_eq!(injectors[1].admit(&yaml(stored)).patch, "");
    }
}

#[test]
fn what_is_sure_to_stop_the_fetch_gets_a_warning() {
    let injector = TestInjector::new(&BY_DEFAULT);
    let warnings =
        |settings: &str, fields: &str| injector.admit(&asking(settings, fields)).warnings.concat();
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

#[test]
fn a_fetch_that_another_webhook_has_wrapped_is_still_known() {
    let injector = TestInjector::new(&BY_DEFAULT);
    for command in [
        json!(["/agent", "--", "/op-injector", "fetch"]),
        json!(["sh", "-c", "exec '/op-injector' 'fetch'"]),
    ] {
        let mut wrapped = injector.inject(&asking(CONNECT, ""));
        wrapped["spec"]["initContainers"][0]["command"] = command;
        let answer = injector.admit(&wrapped);
        assert_eq!((&*answer.patch, answer.denial), ("", None));
    }
}

#[test]
fn it_runs_as_the_app_unless_a_sidecar_could_then_read_the_token() {
    let injector = TestInjector::new(&BY_DEFAULT);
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
            injector.inject(&asked)["spec"]["initContainers"][0]["securityContext"]["runAsUser"],
            expected
        );
    }
}
