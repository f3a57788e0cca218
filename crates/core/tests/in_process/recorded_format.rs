//! A pod records its format and back end in each fetch spec.

use serde_json::{Value, json};

use crate::support::in_process::TestInjector;
use crate::support::{items, list, pod, yaml};

const SPEC_VARIABLE: &str = "OP_LAUNCH_SPEC_0";
const ONE_APP: &str = "containers: [{name: app, command: [/app]}]";
const WITH_CONNECT: &str = "inject: '*', mode: isolated, connect-secret: c, connect-host: http://c";

/// Each helper that has a fetch spec, as its name, its recorded format and its recorded back end.
fn recorded(pod: &Value) -> Value {
    let mut records = Vec::new();
    for helper in items(&pod["spec"]["initContainers"]) {
        for entry in items(&helper["env"]) {
            if entry["name"] == SPEC_VARIABLE {
                let spec: Value = serde_json::from_str(entry["value"].as_str().unwrap()).unwrap();
                records.push(json!([helper["name"], spec["podFormat"], spec["backend"]]));
            }
        }
    }
    records.into()
}

#[test]
fn each_fetch_records_the_format_and_its_own_back_end() {
    let settings = format!("{WITH_CONNECT}, 'b:resolver': connect");
    let spec = "containers: [{name: a, command: [/a]}, {name: b, command: [/b]}]";
    let injected = TestInjector::new(&[]).inject(&pod(&settings, spec));
    assert_eq!(
        recorded(&injected),
        json!([["op-fetch-a", 2, "op"], ["op-fetch-b", 2, "connect"]])
    );
}

#[test]
fn the_sidecar_records_the_same_as_its_fetch() {
    for backend in ["op", "connect"] {
        let settings =
            format!("{WITH_CONNECT}, resolver: {backend}, file.x: op://v/i/f, refresh: 5m");
        let injected = TestInjector::new(&[]).inject(&pod(&settings, ONE_APP));
        assert_eq!(
            recorded(&injected),
            json!([["op-fetch-app", 2, backend], ["op-refresh", 2, backend]])
        );
    }
}

#[test]
fn a_fetch_that_recorded_nothing_stays_so_when_its_spec_is_rewritten() {
    let mut stored = yaml(include_str!(
        "../../../../tests/stored/pod-isolated-v2.yaml"
    ));
    list(&mut stored, "/spec/containers/0/env").push(json!({"name": "NEW", "value": "$(URL)"}));
    let repaired = TestInjector::new(&[]).inject(&stored);
    assert_ne!(
        repaired["spec"]["initContainers"],
        stored["spec"]["initContainers"]
    );
    assert_eq!(recorded(&repaired), json!([["op-fetch-app", null, null]]));
}

#[test]
fn a_fetch_that_lost_its_spec_gets_a_spec_with_the_record() {
    let injector = TestInjector::new(&[]);
    let mut damaged = injector.inject(&pod(WITH_CONNECT, ONE_APP));
    list(&mut damaged, "/spec/initContainers/1/env").retain(|entry| entry["name"] != SPEC_VARIABLE);
    assert_eq!(recorded(&damaged), json!([]));
    assert_eq!(
        recorded(&injector.inject(&damaged)),
        json!([["op-fetch-app", 2, "op"]])
    );
}

#[test]
fn a_pod_of_a_later_release_is_denied() {
    let injector = TestInjector::new(&[]);
    let injected = injector.inject(&pod(WITH_CONNECT, ONE_APP)).to_string();
    for (ours, theirs) in [
        (r#"\"podFormat\":2"#, r#"\"podFormat\":3"#),
        (r#"\"backend\":\"op\""#, r#"\"backend\":\"other\""#),
        (r#"{\"version\":1"#, r#"{\"version\":99"#),
        (
            r#"\"podFormat\":2,\"backend\":\"op\",\"containers\""#,
            r#"\"podFormat\":3,\"renamed\""#,
        ),
    ] {
        assert!(injected.contains(ours), "{injected}");
        let later = serde_json::from_str(&injected.replace(ours, theirs)).unwrap();
        assert_eq!(
            injector.denial(&later),
            "a later release has injected the pod, in a format that this one does not know; \
             create the pod from its original manifest",
            "{theirs}"
        );
    }
}
