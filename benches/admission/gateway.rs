//! The gateway's figures: a burst of fetches, a cached fetch, the cache's memory, the quota, and
//! growth.

use std::net::Ipv4Addr;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::growth::{blocks_so_far, under_valgrind};
use crate::setup::image_program;
use crate::support::api_server::ApiServer;
use crate::support::connect::Connect;
use crate::support::gateway::{Gateway, UPSTREAMS, Upstream};
use crate::support::parallel::in_parallel;
use crate::support::token_reviews::pod_token;
use crate::support::{peak_megabytes, yaml};

const BURST_PODS: u16 = 1000;
const MAX_BURST_TIME: Duration = Duration::from_secs(10);
const MAX_CACHED_TIME: Duration = Duration::from_millis(5);
const MAX_MEGABYTES: f64 = 128.0;
const MAX_GROWTH: f64 = 12.0;

/// Returns what is over its budget.
pub fn print(rootfs: &Path) -> Vec<String> {
    let mut over_budget = Vec::new();
    println!("| Figure | Measured |\n|---|---|");
    let mut report = |figure: String, measured: String, is_within_budget: bool| {
        println!("| {figure} | {measured} |");
        if !is_within_budget {
            over_budget.push(format!("{figure}: {measured}"));
        }
    };
    for upstream in UPSTREAMS {
        for namespaces in [1, 50] {
            let time = burst(rootfs, upstream, namespaces);
            report(
                format!("{BURST_PODS} fetches at once ({upstream:?}, namespaces: {namespaces})"),
                format!("{time:.2?}"),
                time < MAX_BURST_TIME,
            );
        }
    }
    let [p50, p99] = cached_fetch(rootfs);
    report(
        "A cached fetch of 10 references".into(),
        format!("{p50:.2?} at p50, {p99:.2?} at p99"),
        p99 < MAX_CACHED_TIME,
    );
    let megabytes = memory_of_full_cache(rootfs);
    report(
        "Peak memory with 10,000 items of 2 KB".into(),
        format!("{megabytes:.0} MB"),
        megabytes < MAX_MEGABYTES,
    );
    let [cold, again] = requests_of_600_pods(rootfs);
    for (what, requests, most) in [("from cold", cold, 260), ("again", again, 20)] {
        let figure = format!("600 pods with 100 items in 5 vaults, on two replicas, {what}");
        report(figure, format!("{requests} requests"), requests <= most);
    }
    for (what, factor) in growth(rootfs) {
        let measured = format!("{factor:.1} times the work");
        report(
            format!("Ten times the {what}"),
            measured,
            factor <= MAX_GROWTH,
        );
    }
    over_budget
}

/// The vaults are `k8s-n0` and so on, the items `i0`, and the fields `f0`. A value has 200 bytes.
fn account(vaults: u16, items: u16, fields: u16) -> Value {
    let field = |index| json!({"label": format!("f{index}"), "value": "x".repeat(200)});
    let fields: Value = (0..fields).map(field).collect();
    let item = |index| json!({"title": format!("i{index}"), "fields": fields});
    let items: Value = (0..items).map(item).collect();
    let vault = |index| json!({"name": format!("k8s-n{index}"), "items": items});
    (0..vaults).map(vault).collect()
}

fn rule_for_own_vault() -> Value {
    yaml("{name: teams, namespaces: ['*'], vaults: ['k8s-{namespace}']}")
}

fn start(command: Command, upstream: Upstream, account: &Value, rules: &Value) -> Gateway {
    let store = Connect::start("127.0.0.1", account);
    Gateway::start_from(command, upstream, store, rules, None)
}

fn start_with_one_rule(rootfs: &Path, upstream: Upstream, account: &Value) -> Gateway {
    let rules = json!([rule_for_own_vault()]);
    start(image_program(rootfs), upstream, account, &rules)
}

/// The token and the request of a pod that asks for some fields of some items of its own vault.
fn fetch_of(namespace: u16, items: u16, fields: u16) -> (String, Value) {
    let mut references = Vec::new();
    for item in 0..items {
        references
            .extend((0..fields).map(|field| format!("op://k8s-n{namespace}/i{item}/f{field}")));
    }
    let token = pod_token(&format!("n{namespace}"), "default", "pod");
    (token, json!({"references": references}))
}

/// A refusal is cheap, and must not pass for a fast answer.
#[track_caller]
fn assert_served(answer: &str) {
    assert!(
        answer.contains("served") && !answer.contains("failed"),
        "{answer}"
    );
}

/// The cache is empty at first. Each pod has an address and a connection of its own.
fn burst(rootfs: &Path, upstream: Upstream, namespaces: u16) -> Duration {
    let gateway = start_with_one_rule(rootfs, upstream, &account(namespaces, 5, 2));
    let request_of = |pod: u16| {
        let [high, low] = (pod + 1).to_be_bytes();
        let client = gateway.async_client(Ipv4Addr::new(127, 1, high, low));
        let (token, request) = fetch_of(pod % namespaces, 5, 2);
        client.post(gateway.url()).bearer_auth(token).json(&request)
    };
    let requests: Vec<_> = (0..BURST_PODS).map(request_of).collect();
    let runtime = tokio::runtime::Runtime::new().expect("a runtime");
    let started = Instant::now();
    let answers = runtime.block_on(futures::future::try_join_all(
        requests
            .into_iter()
            .map(|request| async { request.send().await?.text().await }),
    ));
    let time = started.elapsed();
    for answer in answers.expect("every fetch is answered") {
        assert_served(&answer);
    }
    time
}

/// The time includes the double's `TokenReview`, so the gateway's own part is less.
fn cached_fetch(rootfs: &Path) -> [Duration; 2] {
    let gateway = start_with_one_rule(rootfs, Upstream::Connect, &account(1, 5, 2));
    let (token, request) = fetch_of(0, 5, 2);
    let time_one = |_| {
        let started = Instant::now();
        assert_served(&gateway.ask(&token, &request).1);
        started.elapsed()
    };
    let mut times: Vec<Duration> = (0..2000).map(time_one).collect();
    times.sort();
    [times[times.len() / 2], times[times.len() * 99 / 100]]
}

fn memory_of_full_cache(rootfs: &Path) -> f64 {
    let gateway = start_with_one_rule(rootfs, Upstream::Connect, &account(100, 100, 10));
    for namespace in 0..100 {
        let (token, request) = fetch_of(namespace, 100, 10);
        assert_served(&gateway.ask(&token, &request).1);
    }
    assert_eq!(gateway.metric("cached_items"), Some(10_000));
    peak_megabytes(gateway.process.id())
}

/// The pods start twice, in waves of 20 that are two seconds apart and go to both replicas.
fn requests_of_600_pods(rootfs: &Path) -> [u64; 2] {
    let store = Connect::start("127.0.0.1", &account(5, 20, 1));
    let (api_server, rules) = (Arc::new(ApiServer::start()), json!([rule_for_own_vault()]));
    let replicas = [(); 2].map(|()| {
        let mut command = image_program(rootfs);
        command.env("OP_INJECTOR_IDENTITY_FILE", "identity");
        Gateway::start_replica(
            command,
            Upstream::ServiceAccount,
            &store,
            &api_server,
            &rules,
        )
    });
    replicas.iter().for_each(Gateway::await_ready);
    let start_pod = |pod: usize| {
        // Two pods that ask for the same item at the same time go to different replicas.
        let (namespace, item) = (pod / 2 % 5, pod / 10 % 20);
        let token = pod_token(&format!("n{namespace}"), "default", "pod");
        let request = json!({"references": [format!("op://k8s-n{namespace}/i{item}/f0")]});
        assert_served(&replicas[pod % 2].ask(&token, &request).1);
    };
    let start_all = || {
        for first in (0..600).step_by(20) {
            in_parallel((first..first + 20).collect::<Vec<_>>(), start_pod);
            std::thread::sleep(Duration::from_secs(2));
        }
        store.state().used
    };
    let cold = start_all();
    [cold, start_all() - cold]
}

fn growth(rootfs: &Path) -> [(&'static str, f64); 3] {
    let with_rules = |count: u16| {
        // Each rule names the caller, and only the last one allows what it asks for.
        let other = |index| json!({"name": format!("r{index}"), "namespaces": ["*"], "vaults": [format!("v{index}-*")]});
        let rules = (1..count)
            .map(other)
            .chain([rule_for_own_vault()])
            .collect();
        let account = account(1, 20, 100);
        start(under_valgrind(rootfs), Upstream::Connect, &account, &rules)
    };
    let (few_rules, many_rules) = (with_rules(100), with_rules(1000));
    let (token, _) = fetch_of(0, 0, 0);
    let work = |gateway: &Gateway, request: &Value, expected: &str| {
        let blocks_of_one = |_| {
            let before = blocks_so_far(gateway.process.id());
            assert!(gateway.ask(&token, request).1.contains(expected));
            blocks_so_far(gateway.process.id()) - before
        };
        // The least of several is that of a request which has found everything in the cache.
        (0..5).map(blocks_of_one).fold(f64::MAX, f64::min)
    };
    let served = |gateway, items| work(gateway, &fetch_of(0, items, 100).1, "served");
    let missing = |count: u16| {
        let names: Value = (0..count)
            .map(|index| format!("op://k8s-n0/j{index}/f"))
            .collect();
        work(&few_rules, &json!({"references": names}), "no-such-item")
    };
    [
        (
            "rules, to 1,000",
            served(&many_rules, 20) / served(&few_rules, 20),
        ),
        (
            "references, to 2,000",
            served(&few_rules, 20) / served(&few_rules, 2),
        ),
        ("missing items, to 2,000", missing(2000) / missing(200)),
    ]
}
