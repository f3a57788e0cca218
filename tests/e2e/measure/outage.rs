//! How long pods take to start in each kind of outage and after it, and a whole outage of ten minutes.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harness::api;
use crate::harness::gateway::GatewayInstall;
use crate::harness::namespace::Namespace;
use crate::harness::outage::{Outage, add_waiting_pod, pod_with};
use crate::harness::rotation::{RotationFixture, vault, workload};
use crate::support::gateway::{UPSTREAMS, Upstream};
use crate::support::resolvers::account_with;
use crate::support::{items, until};

const RULES: &str = "[{name: apps, namespaces: ['*-apps'], vaults: [v]}]";
const CHART_DEFAULTS: &str = "injector: {shutdownDelaySeconds: null}";
const LONG_OUTAGE: Duration = Duration::from_mins(10);
const MAX_TIME_AFTER_RETURN: Duration = Duration::from_secs(15);

/// The time until the app has printed its secret.
fn time_to_start(namespace: &Namespace, pod: &str, since: Instant) -> Duration {
    while !namespace.log(pod, "app").contains("env") {
        assert!(since.elapsed() < Duration::from_mins(2), "{pod}");
        std::thread::sleep(Duration::from_millis(100));
    }
    since.elapsed()
}

fn time_cached_pod(namespace: &Namespace, name: &str) -> Duration {
    let created = Instant::now();
    namespace.add("pods", &pod_with(name, "op://v/i/a"));
    time_to_start(namespace, name, created)
}

#[test]
#[ignore = "it is a benchmark"]
fn starts_in_each_outage() {
    let others = (0..5).map(|number| format!("op://v/i{number}/a"));
    let account = account_with(&others.chain(["op://v/i/a".into()]).collect::<Vec<_>>());
    println!("| Upstream | Outage | First cached pod | Next | Waiting pod, after the end |");
    for (upstream, name) in UPSTREAMS.into_iter().zip(["timed-connect", "timed-op"]) {
        let gateway = GatewayInstall::new(name, upstream, &account, RULES);
        let namespace = gateway.namespace(&format!("{name}-apps"));
        let [_, normal] = ["cold", "warm"].map(|pod| time_cached_pod(&namespace, pod));
        println!("| {upstream:?} | None | | {normal:.1?} | |");
        let mut outages = vec![Outage::Unreachable, Outage::Hang];
        outages.extend([503, 429].map(Outage::Status));
        outages.extend((upstream == Upstream::ServiceAccount).then_some(Outage::SpentQuota));
        for (number, outage) in outages.into_iter().enumerate() {
            outage.begin(&gateway.store);
            let [first, next] = ["first", "next"]
                .map(|pod| time_cached_pod(&namespace, &format!("{pod}-{number}")));
            let waiting = format!("waiting-{number}");
            add_waiting_pod(&namespace, &waiting, &format!("op://v/i{number}/a"));
            std::thread::sleep(Duration::from_secs(12));
            outage.end(&gateway.store);
            let after = time_to_start(&namespace, &waiting, Instant::now());
            println!("| {upstream:?} | {outage:?} | {first:.1?} | {next:.1?} | {after:.1?} |");
            assert!(after < MAX_TIME_AFTER_RETURN);
        }
    }
}

fn assert_no_start_has_failed(pods: &[Value]) {
    for pod in pods {
        let status = &pod["status"];
        for list in ["initContainerStatuses", "containerStatuses"] {
            let containers = items(&status[list]);
            assert!(containers.iter().all(|own| own["restartCount"] == 0));
        }
        assert_eq!(status["phase"], "Running");
    }
}

#[test]
#[ignore = "it takes eleven minutes"]
fn a_deployment_grows_and_the_gateway_is_upgraded_in_an_outage_of_ten_minutes() {
    let account = json!([vault("v", &["x"])]);
    let mut gateway = GatewayInstall::prepare("long", CHART_DEFAULTS, Upstream::Connect, &account);
    gateway.upgrade(RULES);
    let fixture = RotationFixture {
        namespace: gateway.namespace("long-apps"),
        connect: gateway.store.clone(),
    };
    let spec = r#"containers: [{name: app, command: [sh, -c, 'echo "$A"; exec sleep 9999'],
        env: [{name: A, value: 'op://v/x/f'}]}]"#;
    let mut web = workload("Deployment", "web", "inject: app", spec);
    web["spec"]["replicas"] = 2.into();
    fixture.start(&[web]);
    let scale_to = |count: usize| {
        let started = Instant::now();
        let change = json!({"spec": {"replicas": count}});
        api::patch(&fixture.path("deployments/web"), &change);
        until("the pods", || fixture.pods("web").len() == count);
        fixture.await_value("web", "1");
        assert_no_start_has_failed(&fixture.pods("web"));
        started.elapsed()
    };
    println!("From 2 to 20 pods, with no outage: {:.1?}", scale_to(20));
    scale_to(2);

    let began = Instant::now();
    Outage::Unreachable.begin(&gateway.store);
    std::thread::sleep(LONG_OUTAGE / 2);
    gateway.set("maxStale", "23h");
    std::thread::scope(|scope| {
        scope.spawn(|| gateway.upgrade(RULES));
        println!("The same during the upgrade: {:.1?}", scale_to(20));
    });
    for pod in gateway.await_pair() {
        assert!(pod["spec"].to_string().contains("23h"));
    }
    scale_to(2);
    std::thread::sleep(LONG_OUTAGE.saturating_sub(began.elapsed()));
    println!("The same from the new replicas: {:.1?}", scale_to(20));
    Outage::Unreachable.end(&gateway.store);
}
