//! Pods that start through the gateway while 1Password is down.

use serde_json::{Value, json};

use crate::harness::gateway::GatewayInstall;
use crate::harness::namespace::{Namespace, pod_with_secret};
use crate::harness::op_injector;
use crate::support::gateway::{Gateway, Upstream};
use crate::support::resolvers::{Resolver, account_with};
use crate::support::{assert_mentions, until};

const RULES: &str = "[{name: apps, namespaces: ['*-apps'], vaults: [v]}]";

fn pod_with(name: &str, reference: &str) -> Value {
    let mut pod = Resolver::InstalledGateway("").adapt(&pod_with_secret(name, ""));
    pod["spec"]["containers"][0]["env"] = json!([{"name": "A", "value": reference}]);
    pod
}

fn await_waiting(namespace: &Namespace, pod: &str) {
    until(&format!("pod {pod} to wait"), || {
        namespace
            .log(pod, "op-fetch-app")
            .contains("waiting for up to 15m")
    });
    namespace.await_running_fetch(pod);
}

/// Each replica has a cache of its own, so this gateway has one replica.
fn assert_pods_outlast_an_outage(name: &'static str, upstream: Upstream) {
    let account = account_with(&["op://v/i/a", "op://v/other/a"]);
    let gateway = GatewayInstall::prepare(name, "injector: {replicas: 1}", upstream, &account)
        .with_replicas(1);
    gateway.upgrade(RULES);
    let namespace = gateway.namespace(&format!("{name}-apps"));
    namespace.assert_gets_secret(&pod_with("before", "op://v/i/a"));

    gateway.store.state().outage = Some(503);
    Gateway::await_freshness();
    namespace.assert_gets_secret(&pod_with("cached", "op://v/i/a"));
    let audited = gateway.audit_of(&namespace.name).pop().unwrap();
    assert_eq!(audited["references"][0]["stale"], true, "{audited}");

    namespace.add("pods", &pod_with("waiting", "op://v/other/a"));
    await_waiting(&namespace, "waiting");
    let report = op_injector(
        &format!("check --name {name} -n {} waiting", namespace.name),
        "",
    );
    assert_mentions(&report.out, &["has waited for", "cannot read 1Password"]);
    let report = op_injector(&format!("check --name {name}"), "");
    assert_mentions(&report.out, &["so do not restart it"]);

    gateway.store.state().outage = None;
    namespace.await_success("waiting");
    assert_eq!(
        namespace.shown("waiting", "app").env()["A"],
        "v.other.a.s3cret"
    );
}

#[test]
fn pods_outlast_an_outage_of_connect() {
    assert_pods_outlast_an_outage("connect-down", Upstream::Connect);
}

#[test]
fn pods_outlast_an_outage_of_a_service_account() {
    assert_pods_outlast_an_outage("op-down", Upstream::ServiceAccount);
}
