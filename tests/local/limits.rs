//! The limits on a review's contents. A pod that passes a limit is denied, and is told which limit.
//!
//! The limits on connections, time and memory are tested in process, in `op-runtime` and
//! `op-webhook`.

use serde_json::{Value, json};

use crate::support::server::{Server, review};
use crate::support::{assert_mentions, key, pod};

fn ordinary_pod() -> Value {
    pod("inject: '*'", "containers: [{name: app, command: [/app]}]")
}

fn pod_with_containers(count: usize) -> Value {
    let mut pod = ordinary_pod();
    pod["spec"]["containers"] = (0..count)
        .map(|index| json!({"name": format!("c{index}"), "command": ["x"]}))
        .collect();
    pod
}

fn isolated_pod_with_env(env: Value) -> Value {
    let mut pod = ordinary_pod();
    pod["metadata"]["annotations"][key("mode")] = "isolated".into();
    pod["spec"]["containers"][0]["env"] = env;
    pod
}

#[track_caller]
fn assert_denied(pod: &Value, parts: &[&str]) {
    assert_mentions(&Server::start(&[]).denial(pod), parts);
}

#[test]
fn deep_nesting_is_denied_under_the_reviews_uid() {
    // A `Value` this deep could overflow the stack, so the nesting is added to the text.
    let nested = format!("{}{}", "[".repeat(5000), "]".repeat(5000));
    let body = review(&ordinary_pod())
        .to_string()
        .replace("\"spec\":{", &format!("\"spec\":{{\"x\":{nested},"));
    let (status, answer) = Server::start(&[]).post("/inject", "application/json", body);
    assert_eq!(status, 200);
    assert_mentions(&answer, &["705ab4f5", "\"allowed\":false", "256 levels"]);
}

#[test]
fn too_many_values_are_denied() {
    let mut pod = ordinary_pod();
    pod["spec"]["containers"][0]["args"] = vec![""; 300_000].into();
    assert_denied(&pod, &["250,000 values"]);
}

#[test]
fn too_many_containers_are_denied() {
    assert_denied(&pod_with_containers(1001), &["1000 containers"]);
}

#[test]
fn settings_that_would_make_the_pod_too_large_are_denied() {
    let mut pod = pod_with_containers(100);
    for index in 0..400 {
        pod["metadata"]["annotations"][key(&format!("env.V{index}"))] = "value".into();
    }
    assert_denied(&pod, &["1.5 MiB", "scope settings"]);
}

#[test]
fn a_long_container_name_is_denied() {
    let mut pod = ordinary_pod();
    pod["spec"]["containers"][0]["name"] = "n".repeat(64).into();
    assert_denied(&pod, &["63 characters"]);
}

#[test]
fn too_many_uses_of_a_secret_are_denied() {
    let pod = isolated_pod_with_env(json!([
        {"name": "A", "value": "op://v/i/f"},
        {"name": "B", "value": "$(A)".repeat(40_000)},
    ]));
    assert_denied(&pod, &["$(VAR) too often"]);
}

#[test]
fn a_large_env_is_denied_only_in_a_mode_that_copies_it() {
    let env = (0..8)
        .map(|index| json!({"name": format!("V{index}"), "value": "[{,".repeat(35_000)}))
        .collect();
    let mut pod = isolated_pod_with_env(env);
    let server = Server::start(&[]);
    assert_mentions(&server.denial(&pod), &["1.5 MiB"]);

    pod["metadata"]["annotations"][key("mode")] = "run".into();
    server.inject(&pod);
}
