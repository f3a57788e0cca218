//! Pods that start through the gateway's two replicas while 1Password is down.

use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::gateway::{GatewayInstall, replica_pid};
use crate::harness::namespace::{Namespace, one_shot_pod};
use crate::harness::outage::{Outage, add_waiting_pod, failure_of_pod, pod_with};
use crate::harness::{api, op_injector, signal};
use crate::support::gateway::Upstream;
use crate::support::resolvers::account_with;
use crate::support::{assert_mentions, until};

const CACHED: &str = "op://v/i/a";
const RULES: &str = "[{name: apps, namespaces: ['*-apps'], vaults: [v]}]";

/// A gateway whose replicas both have [`CACHED`], and a namespace that may read it. The items `i0`
/// to `i4` are not cached.
fn start(name: &'static str, upstream: Upstream) -> (GatewayInstall, Namespace) {
    let others = (0..5).map(|number| format!("op://v/i{number}/a"));
    let references: Vec<String> = others.chain([CACHED.into()]).collect();
    // An old replica must outlast the moment in which the other takes its Lease.
    let values = "injector: {replicas: 1, shutdownDelaySeconds: 5}";
    let gateway = GatewayInstall::prepare(name, values, upstream, &account_with(&references));
    gateway.upgrade(RULES);
    let namespace = gateway.namespace(&format!("{name}-apps"));
    namespace.assert_gets_secret(&pod_with("before", CACHED));
    await_cached_items(&gateway, 1);
    (gateway, namespace)
}

fn await_cached_items(gateway: &GatewayInstall, count: usize) {
    for pod in gateway.await_pair() {
        until("the replica's copy", || {
            gateway.status(&pod)["cachedItems"] == count
        });
    }
}

fn check(gateway: &GatewayInstall, arguments: &str) -> String {
    let command = format!("check --name {} {arguments}", gateway.install.name);
    op_injector(command.trim(), "").out
}

fn assert_pods_outlast(gateway: &GatewayInstall, namespace: &Namespace, outages: &[Outage]) {
    for (number, outage) in outages.iter().enumerate() {
        let [cached, waiting] = ["cached", "waiting"].map(|name| format!("{name}-{number}"));
        outage.begin(&gateway.store);
        namespace.add("pods", &pod_with(&cached, CACHED));
        add_waiting_pod(namespace, &waiting, &format!("op://v/i{number}/a"));
        namespace.await_success(&cached);
        assert_eq!(namespace.shown(&cached, "app").env()["A"], "v.i.a.s3cret");
        let audit = gateway.audit_of(&namespace.name);
        let is_its_answer =
            |line: &&Value| line["pod"] == cached && line["references"][0]["decision"] == "allowed";
        let audited = audit.iter().find(is_its_answer).unwrap();
        assert_eq!(audited["references"][0]["stale"], true, "{outage:?}");
        if number == 0 {
            let report = check(gateway, &format!("-n {} {waiting}", namespace.name));
            assert_mentions(&report, &["has waited for", "do not stop all replicas"]);
        }

        outage.end(&gateway.store);
        namespace.await_success(&waiting);
        let value = format!("v.i{number}.a.s3cret");
        assert_eq!(namespace.shown(&waiting, "app").env()["A"], value);
    }
}

#[test]
fn pods_outlast_each_outage_of_connect() {
    let (gateway, namespace) = start("connect-down", Upstream::Connect);
    let statuses = [503, 429].map(Outage::Status);
    let outages = [statuses, [Outage::Unreachable, Outage::Hang]].concat();
    assert_pods_outlast(&gateway, &namespace, &outages);
}

#[test]
fn pods_outlast_each_outage_of_a_service_account() {
    let (gateway, namespace) = start("op-down", Upstream::ServiceAccount);
    let statuses = [503, 429].map(Outage::Status);
    let others = [Outage::Unreachable, Outage::Hang, Outage::SpentQuota];
    assert_pods_outlast(&gateway, &namespace, &[&statuses[..], &others].concat());
}

/// Starts pods one after another while `disrupt` runs, and one more after it. Each must get its
/// secret, with a fetch that has not failed.
fn assert_pods_start_during(namespace: &Namespace, step: &str, disrupt: impl FnOnce() + Send) {
    std::thread::scope(|scope| {
        let disruption = scope.spawn(disrupt);
        for number in 0.. {
            let is_last = disruption.is_finished();
            namespace.assert_gets_secret(&pod_with(&format!("{step}-{number}"), CACHED));
            if is_last {
                break;
            }
            std::thread::sleep(Duration::from_secs(4));
        }
    });
}

#[test]
fn the_cache_outlasts_restarts_upgrades_and_lost_replicas_in_an_outage() {
    let (mut gateway, namespace) = start("handover", Upstream::Connect);
    Outage::Status(503).begin(&gateway.store);
    let names = |gateway: &GatewayInstall| {
        let pair = gateway.await_pair();
        pair.map(|pod| pod["metadata"]["name"].clone())
    };
    let first = names(&gateway);
    gateway.set("maxStale", "23h");
    assert_pods_start_during(&namespace, "upgrade", || {
        gateway.upgrade(RULES);
        gateway.await_pair();
    });
    let upgraded = names(&gateway);
    assert_pods_start_during(&namespace, "restart", || {
        gateway.restart_for_freezing();
    });
    for (old, new) in [(&first, &upgraded), (&upgraded, &names(&gateway))] {
        assert!(!new.iter().any(|name| old.contains(name)));
    }

    for (index, role) in ["leader", "follower"].into_iter().enumerate() {
        let pod = gateway.await_pair()[index].clone();
        assert_pods_start_during(&namespace, &format!("killed-{role}"), || {
            gateway.kill(&[pod]);
        });
        let pid = replica_pid(&gateway.await_pair()[index]);
        signal(pid, "STOP");
        namespace.assert_gets_secret(&pod_with(&format!("frozen-{role}"), CACHED));
        signal(pid, "CONT");
    }
    await_cached_items(&gateway, 1);
}

#[test]
fn rules_deletions_a_revoked_token_and_max_stale_end_serving_on_both_replicas() {
    let (mut gateway, namespace) = start("ending", Upstream::Connect);
    let outage = Outage::Status(503);
    namespace.run(&pod_with("second-item", "op://v/i0/a"));
    await_cached_items(&gateway, 2);

    outage.begin(&gateway.store);
    gateway.upgrade("[{name: apps, namespaces: [ending-apps], vaults: [v], items: [i]}]");
    until("the new rule", || {
        gateway.logs().matches("new rules are in force").count() == 4
    });
    let log = failure_of_pod(&namespace, "refused", "op://v/i0/a");
    assert_mentions(&log, &["no rule allows it"]);
    namespace.assert_gets_secret(&pod_with("allowed", CACHED));

    gateway.upgrade(RULES);
    gateway.store.state().item("i0")["state"] = "ARCHIVED".into();
    outage.end(&gateway.store);
    await_cached_items(&gateway, 1);
    let log = failure_of_pod(&namespace, "deleted", "op://v/i0/a");
    assert_mentions(&log, &["no such item"]);

    let revocation = Outage::Status(401);
    revocation.begin(&gateway.store);
    let log = failure_of_pod(&namespace, "revoked", CACHED);
    assert_mentions(&log, &["refuses the token"]);
    await_cached_items(&gateway, 0);
    revocation.end(&gateway.store);

    gateway.set("maxStale", "4s");
    gateway.upgrade(RULES);
    gateway.await_pair();
    namespace.assert_gets_secret(&pod_with("again", CACHED));
    outage.begin(&gateway.store);
    add_waiting_pod(&namespace, "too-old", CACHED);
    assert_eq!(gateway.status(&gateway.await_pair()[0])["cachedItems"], 1);
}

/// The leader saves its budget at each renewal. The first renewal may have begun before this call.
fn await_saved_budget(gateway: &GatewayInstall) {
    let renewed_at = || api::get(&gateway.lease_path())["spec"]["renewTime"].take();
    for _ in 0..2 {
        let before = renewed_at();
        until("a renewal", || renewed_at() != before);
    }
}

#[test]
fn crash_loops_and_missing_names_leave_the_other_teams_their_quota() {
    let own_items = (0..40).map(|number| format!("op://v/i{number}/a"));
    let mut references: Vec<String> = own_items.collect();
    let account = account_with(&[&references[..], &[CACHED.into()]].concat());
    let values = "injector: {replicas: 1}";
    let gateway = GatewayInstall::prepare("looping", values, Upstream::ServiceAccount, &account);
    // The items cost 80 requests at each cold start, and their namespace's share is about 100.
    gateway.store.state().daily_limit = 400;
    gateway.upgrade(RULES);
    let [greedy, quiet] = ["greedy-apps", "quiet-apps"].map(|name| gateway.namespace(name));

    let pod_asking_for = |name: &str, references: &[String]| {
        let variable = |(index, value)| json!({"name": format!("V{index}"), "value": value});
        let spec = "containers: [{name: app, command: [/show]}]";
        let mut pod = one_shot_pod(name, "inject: app", spec);
        pod["spec"]["containers"][0]["env"] = references.iter().enumerate().map(variable).collect();
        pod
    };
    references.push("op://v/i0/no-such-field".into());
    let mut looping = pod_asking_for("looping", &references);
    looping["spec"]["restartPolicy"] = "Always".into();
    greedy.add("pods", &looping);
    let missing: Vec<String> = (0..1000).map(|n| format!("op://v/no-{n}/a")).collect();
    greedy.add("pods", &pod_asking_for("missing", &missing));
    assert_eq!(greedy.await_end("missing")["status"]["phase"], "Failed");
    until("the pod to loop", || {
        let status = &greedy.pod("looping")["status"]["initContainerStatuses"][0];
        status["restartCount"].as_u64() >= Some(1)
    });
    api::delete(&greedy.path("pods/looping"));

    for round in 0..2 {
        await_saved_budget(&gateway);
        gateway.kill(&gateway.await_pair());
        let name = format!("after-crash-{round}");
        greedy.add("pods", &pod_asking_for(&name, &references[..40]));
        until("the share to be spent", || {
            let log = greedy.log(&name, "op-fetch-app");
            log.contains("has used its share of the quota")
        });
    }
    let used = gateway.store.state().used;
    assert!(used <= 140, "{used}");
    quiet.assert_gets_secret(&pod_with("quiet", CACHED));
}
