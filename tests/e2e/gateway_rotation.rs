//! The restarter and the commands, which have no token and ask the gateway for versions.

use serde_json::json;

use crate::harness::gateway::{GatewayInstall, replica_pid};
use crate::harness::outage::{Outage, add_waiting_pod};
use crate::harness::rotation::{RotationFixture, vault, workload_with_secret};
use crate::harness::{api, kubeconfig_of_tenant, kubectl, op_injector, signal};
use crate::support::gateway::Upstream;
use crate::support::{Ran, assert_mentions, eventually, key, until};

fn rule_for(name: &str, items: &str) -> String {
    format!("[{{name: apps, namespaces: [{name}-apps], vaults: [v], items: {items}}}]")
}

/// The Deployment `web` holds the item `x`, and is restarted when it changes.
fn start(name: &'static str, upstream: Upstream) -> (GatewayInstall, RotationFixture) {
    let values = format!(
        "injector: {{replicas: 1}}\nrestarter: {{enabled: true, interval: 2s, namespaces: [{name}-apps]}}"
    );
    let account = json!([vault("v", &["x", "y"])]);
    let gateway = GatewayInstall::prepare(name, &values, upstream, &account);
    let fixture = RotationFixture {
        namespace: gateway.namespace(&format!("{name}-apps")),
        connect: gateway.store.clone(),
    };
    gateway.upgrade(&rule_for(name, "['*']"));
    fixture.start(&[workload_with_secret("Deployment", "web", "v/x", "")]);
    (gateway, fixture)
}

#[test]
fn workloads_are_rotated_and_listed_with_one_token_in_the_cluster() {
    let (gateway, fixture) = start("onetoken", Upstream::ServiceAccount);
    let restarter = api::get("/apis/apps/v1/namespaces/onetoken/deployments/onetoken-restarter");
    assert!(!restarter["spec"].to_string().contains("secretName"));
    let mut manual = workload_with_secret("Deployment", "manual", "v/y", "");
    manual["metadata"]["annotations"][key("auto-restart")] = "false".into();
    fixture.start(&[manual]);

    fixture.change("x", "2");
    fixture.change("y", "2");
    fixture.await_value("web", "2");
    assert_eq!(fixture.rollouts("web"), 1);
    assert_a_developer_can_list_with_the_viewers_role();

    // No pod fetches now, so only the restarter's poll can fill the empty cache.
    gateway.kill(&gateway.await_pair());
    until("both items to be cached again", || {
        let report = op_injector("check --name onetoken -n onetoken-apps", "").out;
        report.contains("could start again; items in use, all cached: 2")
    });

    gateway.upgrade(&rule_for("onetoken", "['y']"));
    until("the new rule", || {
        let report = op_injector("check --name onetoken -n onetoken-apps", "").out;
        report.contains("refused or missing: 1 of 2, such as op://v/x")
    });
    fixture.change("x", "3");
    fixture.await_stuck("web", "no rule of the gateway allows it");
    assert_eq!(fixture.rollouts("web"), 1);
}

fn assert_a_developer_can_list_with_the_viewers_role() {
    let kubeconfig = kubeconfig_of_tenant("onetoken-apps");
    let list = |flags: &str| -> Ran {
        let path = kubeconfig.path().display();
        let command = format!("list -n onetoken-apps --stale --kubeconfig {path} {flags}");
        op_injector(command.trim(), "")
    };
    let named = "--gateway onetoken/onetoken-gateway";
    assert_mentions(&list("").failure(), &["--gateway NAMESPACE/NAME"]);
    let role = "onetoken-gateway-viewer";
    assert_mentions(&list(named).failure(), &[&format!("onetoken/{role}")]);
    kubectl(&format!(
        "create -n onetoken rolebinding viewer --role={role} --user=onetoken-apps-developer"
    ))
    .ok();
    let stale = eventually("the role to apply", || {
        Some(list(named)).filter(|ran| ran.out.contains("manual"))
    });
    assert!(
        stale.code == Some(1) && !stale.out.contains("web"),
        "{stale:?}"
    );
    until("a fresh check", || {
        list(&format!("{named} --item op://v/x")).code == Some(0)
    });
}

#[test]
fn a_replica_that_missed_an_edit_gives_no_pod_the_version_that_the_restarter_has_replaced() {
    let (gateway, fixture) = start("floors", Upstream::Connect);
    let [leader, follower] = gateway.restart_for_freezing();
    until("the copy", || gateway.status(&follower)["cachedItems"] == 1);
    signal(replica_pid(&follower), "STOP");
    fixture.change("x", "2");
    // A poll that the frozen replica had taken would hang for two minutes.
    kubectl("delete pods -n floors -l app=floors-restarter").ok();
    fixture.await_value("web", "2");
    let lease = &gateway.lease_path();
    api::delete(lease);
    until("the Lease to be restored with its floor", || {
        api::text(lease).is_ok_and(|text| text.contains("floors-1") && text.contains("renewTime"))
    });

    let outage = Outage::Status(503);
    outage.begin(&gateway.store);
    gateway.kill(&[leader]);
    signal(replica_pid(&follower), "CONT");
    for pod in gateway.await_pair() {
        until("the old copy", || gateway.status(&pod)["cachedItems"] == 1);
    }
    add_waiting_pod(&fixture.namespace, "late", "op://v/x/f");
    outage.end(&gateway.store);
    fixture.namespace.await_success("late");
    assert_eq!(fixture.namespace.shown("late", "app").env()["A"], "2");

    // Helm takes the restored Lease back, and removes it in the end.
    gateway
        .install
        .helm("upgrade", &[&gateway.helm_flag("[]"), "--force-conflicts"])
        .ok();
    gateway.install.uninstall();
    until("the replicas to go", || gateway.pods().is_empty());
    assert!(api::text(lease).is_err());
}
