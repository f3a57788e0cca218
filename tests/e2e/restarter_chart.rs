//! The restarter as the chart installs it: its rights, its policy, and what `check` and
//! `kubectl apply` say of it.

use serde_json::{Value, json};

use crate::harness::install::{Install, MAIN};
use crate::harness::namespace::pod_with_secret;
use crate::harness::rotation::{RotationFixture, vault, workload_with_secret};
use crate::harness::{NODE, REGISTRY, api, kubectl, kubectl_with_input, op_injector, service};
use crate::support::connect::Connect;
use crate::support::{assert_mentions, eventually, key, until, yaml};

/// Waits until a row of `check` about the restarter mentions `text`, and returns that row.
fn await_check(install: &Install, text: &str) -> Value {
    eventually(&format!("check to say {text:?}"), || {
        let report = yaml(&op_injector(&format!("check -o json --name {}", install.name), "").out);
        let is_it = |line: &&Value| {
            line["check"] == "restarter" && line["message"].as_str().unwrap().contains(text)
        };
        Some(json!([
            report["checks"].as_array()?.iter().find(is_it)?["status"],
            report["ok"]
        ]))
    })
}

fn warning(namespace: &str, workload: &Value) -> String {
    let applied = kubectl_with_input(
        &format!("apply -n {namespace} --dry-run=server -f -"),
        &workload.to_string(),
    );
    assert_eq!(applied.code, Some(0), "{}", applied.err);
    applied.err
}

fn assert_changes_only_its_own_annotations(user: &str, path: &str) {
    let patch = |change: Value| api::dry_run_patch_as(user, path, &change);
    let on_template = |part: &str, change: Value| json!({"spec": {"template": {part: change}}});
    patch(json!({"metadata": {"annotations": {"op-injector.internal/restarted-for": "{}"}}}))
        .unwrap();
    patch(on_template(
        "metadata",
        json!({"annotations": {key("last-restarted"): "now"}}),
    ))
    .unwrap();
    for annotation in ["autopilot.gke.io/warden-version", "example.com/edited"] {
        patch(json!({"metadata": {"annotations": {annotation: "1"}}})).unwrap();
    }
    let of_kubectl = json!({"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}});
    patch(on_template("metadata", of_kubectl)).unwrap();
    for change in [
        json!({"metadata": {"annotations": {"example.org/edited": "1"}}}),
        on_template(
            "spec",
            json!({"containers": [{"name": "app", "image": format!("{REGISTRY}/other")}]}),
        ),
        on_template("spec", json!({"serviceAccountName": "other"})),
        on_template("metadata", json!({"annotations": {key("env.A"): "b"}})),
        on_template("metadata", json!({"annotations": {key("inject"): null}})),
        on_template("metadata", json!({"labels": {"a": "b"}})),
        json!({"spec": {"minReadySeconds": 5}}),
        json!({"metadata": {"labels": {"a": "b"}}}),
        json!({"metadata": {"annotations": {key("auto-restart"): null}}}),
    ] {
        assert_mentions(
            &patch(change).unwrap_err(),
            &[
                "may change only its own annotations",
                "another webhook",
                "allowedAnnotations",
            ],
        );
    }
}

#[test]
fn it_has_only_the_rights_that_it_needs_and_check_reports_its_faults() {
    let install = Install::prepare("restarting", "injector: {replicas: 1}");
    let fixture = RotationFixture::with(
        install.namespace("restarting-apps"),
        &json!([vault("v", &["x"])]),
    );
    let own = Connect::start(NODE, &json!([vault("v", &["x"])]));
    let connect_host = service::expose_connect(&fixture.namespace, "connect", &own);
    let values = json!({"enabled": true, "connectHost": connect_host, "connectSecret": "op", "interval": "1s",
        "namespaces": ["restarting-apps", "restarting-gone"], "allowedAnnotations": ["example.com/"]});
    let doomed = install.namespace("restarting-gone");
    install.upgrade(&["--set-json", &format!("restarter={values}")]);
    let kinds = ["Deployment", "StatefulSet", "DaemonSet"];
    fixture.start(&kinds.map(|kind| workload_with_secret(kind, &kind.to_lowercase(), "v/x", "")));
    assert_eq!(
        await_check(&install, "with auto-restart: 3, stale: 0"),
        json!(["ok", true])
    );

    let user = "system:serviceaccount:restarting:restarting-restarter";
    for kind in kinds.map(str::to_lowercase) {
        assert_changes_only_its_own_annotations(user, &fixture.path(&format!("{kind}s/{kind}")));
    }
    let webhook = "system:serviceaccount:restarting:restarting";
    // A misspelt account would have no rights at all, and would pass the checks below.
    for who in [user, webhook] {
        kubectl(&format!("auth can-i list namespaces --as={who}")).ok();
    }
    for (who, right) in [
        (user, "get secrets -n restarting-apps"),
        (user, "delete pods -n restarting-apps"),
        (user, "patch deployments -n default"),
        (user, "list pods -n default"),
        (webhook, "patch deployments -n restarting-apps"),
        (webhook, "list pods -n restarting-apps"),
    ] {
        assert_eq!(
            kubectl(&format!("auth can-i {right} --as={who}")).out,
            "no\n",
            "{who} may {right}"
        );
    }

    let pod = pod_with_secret("real", "").to_string();
    let created = kubectl_with_input(&format!("create -n restarting-apps --as={user} -f -"), &pod);
    assert_mentions(&created.failure(), &["only in a dry run"]);

    // A watch that is open outlives its Role, but a new restarter is refused.
    kubectl(&format!("delete namespace {}", doomed.name)).ok();
    kubectl("delete pods -n restarting -l app=restarting-restarter").ok();
    assert_eq!(
        await_check(&install, "\"restarting-gone\" does not exist"),
        json!(["warning", true])
    );
    fixture.change("x", "2");
    own.state().edit("x", &[]);
    for kind in kinds {
        fixture.await_value(&kind.to_lowercase(), "2");
    }
    let holder =
        kubectl("get lease -n restarting restarting-restarter -o jsonpath={.spec.holderIdentity}");
    assert!(holder.ok().starts_with("restarting-restarter-"));

    let mut asking = workload_with_secret(
        "Deployment",
        "asking",
        "v/x",
        "mode: isolated, service-account-secret: op",
    );
    assert_eq!(warning("restarting-apps", &asking), "");
    for namespace in [
        install.namespace("restarting-unwatched"),
        MAIN.namespace("restarting-none"),
    ] {
        assert_mentions(
            &warning(&namespace.name, &asking),
            &["auto-restart has no effect"],
        );
    }
    asking["metadata"]["annotations"][key("item-path")] = "vaults/v/items/x".into();
    assert_eq!(warning("restarting-none", &asking), "");

    own.state().account[0]["outOfScope"] = true.into();
    assert_eq!(
        await_check(&install, "cannot read vault \"v\""),
        json!(["fault", false])
    );
    for (namespace, is_concerned) in [("restarting-apps", true), ("restarting-unwatched", false)] {
        let ran = op_injector(&format!("check --name restarting -n {namespace}"), "");
        assert_eq!(ran.out.contains("vault \"v\""), is_concerned, "{ran:?}");
        assert_eq!(ran.code != Some(0), is_concerned, "{ran:?}");
    }
    own.state().outage = Some(401);
    assert_eq!(
        await_check(&install, "its poll fails"),
        json!(["fault", false])
    );
    kubectl("scale -n restarting deployment/restarting-restarter --replicas=0").ok();
    assert_eq!(
        await_check(&install, "it is not running"),
        json!(["fault", false])
    );
    install.uninstall();
}

#[test]
fn with_a_service_account_it_runs_op_and_leaves_half_of_the_quota() {
    let account = Connect::start(NODE, &json!([vault("by-account", &["x"])]));
    account.state().daily_limit = 10_000_000;
    let proxy = json!([{"name": "HTTPS_PROXY", "value": account.url}]);
    // A restarter that watched every namespace would interfere with the other tests' rollouts.
    let restarter = json!({"enabled": true, "serviceAccountSecret": "op", "interval": "2s", "customEnvVars": proxy,
        "namespaces": ["by-account-apps"]});
    let install = Install::prepare("by-account", "injector: {replicas: 1}");
    let fixture = RotationFixture {
        namespace: install.namespace("by-account-apps"),
        connect: account,
    };
    install.upgrade(&["--set-json", &format!("restarter={restarter}")]);
    let settings = format!(
        "mode: isolated, service-account-secret: op, env.HTTPS_PROXY: '{}'",
        fixture.connect.url
    );
    fixture.start(&[workload_with_secret(
        "Deployment",
        "a",
        "by-account/x",
        &settings,
    )]);

    fixture.connect.state().used = 5_000_000;
    assert_eq!(
        await_check(&install, "half are kept for pods"),
        json!(["fault", false])
    );
    fixture.change("x", "2");
    fixture.connect.await_requests("service-account", 3);
    assert_eq!(
        (fixture.rollouts("a"), fixture.connect.state().used),
        (0, 5_000_000)
    );

    fixture.connect.state().used = 0;
    fixture.await_value("a", "2");
    let metrics = "/api/v1/namespaces/by-account/services/by-account-restarter:admin/proxy/metrics";
    until("the rollout to be ready", || {
        api::text(metrics)
            .unwrap()
            .contains("rollouts_total{outcome=\"ready\"} 1")
    });
    assert_eq!(fixture.rollouts("a"), 1);
    install.uninstall();
}
