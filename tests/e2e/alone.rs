//! Installs as the documentation gives them. They select every namespace, so no other test runs meanwhile.

use std::fs;
use std::sync::LazyLock;

use serde_json::json;

use crate::harness::install::helm;
use crate::harness::namespace::{Namespace, usual};
use crate::harness::{REGISTRY, api, images, kubectl, kubectl_with, op_injector, tool};
use crate::support::{PROJECT, assert_mentions, eventually, run, until};

fn await_check() {
    until("the install to pass its check", || op_injector("check", "").code == Some(0));
}

#[test]
fn the_readme_leads_to_a_pod_with_a_secret() {
    LazyLock::force(&images::PUSHED);
    assert_mentions(&op_injector("check", "").out, &["fault", "install the chart"]);
    let notes = run(
        tool("make").args([
            "deploy",
            &format!("IMAGE_REPOSITORY={REGISTRY}/op-injector"),
            "VERSION=dev",
            "NAMESPACE=readme",
        ]),
        "",
    )
    .ok();
    assert_mentions(&notes, &["op-injector check", "helm test"]);
    await_check();

    let readme = fs::read_to_string(format!("{PROJECT}/README.md")).unwrap();
    let steps: Vec<&str> = readme
        .lines()
        .skip_while(|line| !line.starts_with("kubectl create namespace"))
        .take_while(|line| *line != "```")
        .collect();
    let output =
        run(tool("bash").args(["-ec", &steps.join("\n")]).env("OP_SERVICE_ACCOUNT_TOKEN", "test-t0ken"), "").ok();
    assert_mentions(&output, &["the password has 29 characters"]);
    assert_mentions(&op_injector("check", "").ok(), &["comes back injected"]);
    run(helm(4).args(["test", "op-injector", "-n", "readme"]), "").ok();

    let leftover = json!({"metadata": {"name": "secrets-injector-webhook-config"}, "webhooks": [{
        "name": "secrets-injector.1password.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"service": {"name": "secrets-injector", "namespace": "default"}},
        "namespaceSelector": {"matchLabels": {"secrets-injection": "enabled"}},
        "rules": [{"operations": ["CREATE", "UPDATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}],
    }]});
    api::post(api::MUTATING, &leftover).unwrap();
    let found = eventually("the leftover to block pods", || {
        Some(op_injector("check", "")).filter(|ran| ran.out.contains("another webhook blocks pods"))
    });
    assert_mentions(
        &found.out,
        &["left over and blocks pods", "kubectl delete mutatingwebhookconfiguration secrets-injector-webhook-config"],
    );
    found.failure();
    run(helm(4).args(["test", "op-injector", "-n", "readme"]), "").failure();
    assert_mentions(&kubectl("logs -n readme op-injector-check").ok(), &["left over"]);
    assert!(
        !kubectl("get clusterroles,clusterrolebindings,roles,rolebindings -A -o name")
            .ok()
            .contains("op-injector-check")
    );
    kubectl("create deployment secrets-injector --image=busybox -- sleep 600").ok();
    until("the old injector to count as running", || {
        op_injector("check", "").out.contains("the old injector runs too")
    });
    kubectl("delete deployment secrets-injector").ok();
    kubectl("delete mutatingwebhookconfiguration secrets-injector-webhook-config").ok();
    run(helm(4).args(["uninstall", "op-injector", "-n", "readme"]), "").ok();
}

#[test]
fn the_kustomize_install_runs_injected_pods() {
    LazyLock::force(&images::PUSHED);
    let overlay = tempfile::tempdir().unwrap();
    run(tool("cp").args(["-r", "config"]).arg(overlay.path()), "").ok();
    let image = json!({"name": "localhost/op-injector", "newName": format!("{REGISTRY}/op-injector"), "newTag": "dev"});
    fs::write(
        overlay.path().join("kustomization.yaml"),
        json!({"resources": ["config"], "images": [image]}).to_string(),
    )
    .unwrap();
    let apply = format!("apply -k {}", overlay.path().display());
    kubectl(&apply).ok();
    await_check();
    kubectl(&apply).ok();

    let namespace = Namespace::with("kustomize", &json!({"labels": {"secrets-injection": "enabled"}}));
    namespace.assert_gets_secret(&usual("isolated", "mode: isolated"));
    kubectl("label namespace kube-system secrets-injection=enabled").ok();
    let in_system =
        kubectl_with("create -n kube-system --dry-run=server -o yaml -f -", &usual("system", "").to_string());
    assert!(!in_system.ok().contains("copy-op-bin"));
    kubectl(&format!("delete --wait=false -k {}", overlay.path().display())).ok();
}
