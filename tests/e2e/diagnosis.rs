//! `op-injector check`, on installs and pods that are broken on purpose.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::harness::install::{Install, MAIN};
use crate::harness::namespace::{Namespace, one_shot_pod, pod_with_secret};
use crate::harness::{api, kubeconfig_of, kubectl, kubectl_with_input, op_injector};
use crate::support::certificates::Ca;
use crate::support::{assert_mentions, eventually, items, key, until};

/// The names of the checks that found a fault.
fn faults(arguments: &str) -> Vec<String> {
    let ran = op_injector(&format!("check -o json {arguments}"), "");
    let report: Value = serde_json::from_str(&ran.out).unwrap();
    let faults: Vec<String> = items(&report["checks"])
        .iter()
        .filter(|check| check["status"] == "fault")
        .map(|check| check["check"].as_str().unwrap().into())
        .collect();
    assert_eq!(
        (ran.code == Some(0), &report["ok"]),
        (faults.is_empty(), &json!(faults.is_empty()))
    );
    faults
}

#[test]
fn check_finds_each_fault_of_an_install() {
    LazyLock::force(&MAIN);
    let install = Install::new(
        "broken",
        "{tls: {mode: helm}, injector: {replicas: 1, shutdownDelaySeconds: 0}, webhook: {objectSelector: {matchLabels: {team: a}}}}",
    );
    let expect = |expected: &[&str]| {
        until(&format!("the faults {expected:?}"), || {
            faults("--name broken") == expected
        });
    };
    expect(&[]);
    assert_mentions(
        &op_injector("check --name broken", "").ok(),
        &["warning", "injected nothing", "has not opted in"],
    );
    install.namespace("broken-apps");
    assert_mentions(
        &op_injector("check --name broken", "").ok(),
        &["\"broken-apps\" comes back injected"],
    );
    assert_eq!(faults("--name absent"), ["installed"]);
    assert_mentions(
        &op_injector("check", "").out,
        &["several installs", MAIN.name, "--name"],
    );

    let good = install.bundle();
    install.set_bundle(&Ca::new("stranger").pem());
    expect(&["trust"]);
    install.set_bundle("");
    expect(&["bundle", "trust"]);
    let stored: Value = serde_json::from_str(include_str!("../stored/ca-secret-v1.json")).unwrap();
    install.set_bundle(stored["authorities"][0]["certificate"].as_str().unwrap());
    expect(&["bundle", "trust"]);
    install.set_bundle(&good);

    let condition = |expression: &str| json!({"webhooks": [{"name": "inject.op-injector.internal", "matchConditions": [{"name": "own", "expression": expression}]}]});
    api::patch(&install.configuration(), &condition("false"));
    expect(&["dry-run"]);
    api::patch(&install.configuration(), &condition("true"));
    install.scale(0);
    expect(&["ready", "dry-run"]);
    kubectl("delete -n broken service broken").ok();
    expect(&["ready", "ready", "dry-run"]);
    install.uninstall();
}

#[test]
fn check_explains_a_namespace_and_a_pod() {
    let namespace = Namespace::with(
        "explained",
        &json!({"labels": {"install": MAIN.name}, "annotations": {key("version"): "2-beta"}}),
    );
    let explain =
        |rest: &str| op_injector(format!("check --name main -n explained {rest}").trim(), "");
    namespace.add("pods", &pod_with_secret("too-early", ""));
    assert_eq!(faults("--name main -n explained")[0], "namespace");
    assert_mentions(&explain("").out, &["has not opted in"]);
    assert_eq!(faults("--name main -n absent"), ["namespace"]);
    assert_mentions(
        &op_injector("check --name main -n default", "").out,
        &["webhook.namespaceSelector"],
    );

    namespace.change(&json!({"labels": {"secrets-injection": "enabled"}}));
    assert_mentions(
        &explain("too-early").out,
        &["was not injected", "create it again"],
    );
    namespace.run(&pod_with_secret(
        "fine",
        "app:masking: 'false', env.B: PRIVATE",
    ));
    let report = explain("fine").ok();
    assert_mentions(
        &report,
        &[
            "\"app\" is injected in mode run",
            "version is \"2-beta\", from namespace annotation",
            "masking is \"false\", from annotation \"app.operator.1password.io/masking\"",
            "env.FROM_CHART comes from cluster default",
        ],
    );
    assert!(!report.contains("PRIVATE"));

    // A user who may read only the webhook configuration and this namespace's pods.
    kubectl("create clusterrole see-webhooks --verb=get --resource=mutatingwebhookconfigurations")
        .ok();
    kubectl("create clusterrolebinding see-webhooks --clusterrole=see-webhooks --user=tenant").ok();
    kubectl("create -n explained role see-pods --verb=get --resource=pods").ok();
    kubectl("create -n explained rolebinding see-pods --role=see-pods --user=tenant").ok();
    let file = kubeconfig_of("tenant");
    let as_tenant = eventually("the rights to apply", || {
        Some(explain(&format!("fine --kubeconfig {}", file.path().display())).out)
            .filter(|report| report.contains("is injected in mode run"))
    });
    assert!(
        as_tenant.contains("read Deployment main/main") && !as_tenant.contains("fault"),
        "{as_tenant}"
    );

    let mut skipped = pod_with_secret("skipped", "");
    skipped["metadata"]["labels"] = json!({"skip": "true"});
    kubectl_with_input("create -n explained -f -", &skipped.to_string()).ok();
    assert_mentions(&explain("skipped").out, &["webhook.objectSelector"]);
    namespace.add(
        "pods",
        &one_shot_pod(
            "misspelt",
            "injetc: app",
            "containers: [{name: app, command: [/show]}]",
        ),
    );
    assert_mentions(
        &explain("misspelt").out,
        &["names no container", "did you mean \"inject\"?"],
    );
    namespace.change(&json!({"annotations": {key("mode"): "secure"}}));
    assert!(faults("--name main -n explained").contains(&"default".into()));
}
