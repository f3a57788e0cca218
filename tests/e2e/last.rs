//! A test that stops the API server. `run` starts it after all other tests.

use std::time::Duration;

use serde_json::json;

use crate::harness::gateway::GatewayInstall;
use crate::harness::namespace::one_shot_pod;
use crate::harness::outage::pod_with;
use crate::harness::signal;
use crate::support::gateway::Upstream;
use crate::support::resolvers::account_with;
use crate::support::{items, until};

/// The tests run in the cluster's own namespace of processes, which has no other API server.
fn api_server_pid() -> u32 {
    let mut processes = std::fs::read_dir("/proc").unwrap().flatten();
    let server = processes.find(|process| {
        let name = std::fs::read_to_string(process.path().join("comm"));
        name.is_ok_and(|name| name == "kube-apiserver\n")
    });
    server
        .unwrap()
        .file_name()
        .to_str()
        .unwrap()
        .parse()
        .unwrap()
}

#[test]
fn sidecars_keep_their_files_and_all_recovers_after_a_minute_without_the_api_server() {
    let rules = "[{name: apps, namespaces: [apiless-apps], vaults: [v]}]";
    let account = account_with(&["op://v/i/a", "op://v/file/a"]);
    let gateway = GatewayInstall::new("apiless", Upstream::Connect, &account, rules);
    let namespace = gateway.namespace("apiless-apps");
    let settings = "inject: app, mode: files, refresh: 5s, file.a: op://v/file/a";
    let script = "while sleep 1; do cat /op/secrets/a; echo; done";
    let spec = format!("containers: [{{name: app, command: [sh, -c, '{script}']}}]");
    namespace.add("pods", &one_shot_pod("reader", settings, &spec));
    namespace.await_ready("reader");

    let pid = api_server_pid();
    signal(pid, "STOP");
    std::thread::sleep(Duration::from_secs(30));
    gateway.store.state().edit("file", &[("a", "later")]);
    std::thread::sleep(Duration::from_secs(30));
    signal(pid, "CONT");

    until("the new value", || {
        namespace.log("reader", "app").ends_with("later\n")
    });
    let log = namespace.log("reader", "app");
    let mut values: Vec<&str> = log.lines().collect();
    assert!(values.iter().filter(|value| **value != "later").count() >= 50);
    values.dedup();
    assert_eq!(values, ["v.file.a.s3cret", "later"]);

    gateway.install.await_webhook();
    namespace.assert_gets_secret(&pod_with("afterwards", "op://v/i/a"));
    for pod in [&gateway.await_pair()[..], &[namespace.pod("reader")]].concat() {
        let lists = ["initContainerStatuses", "containerStatuses"].map(|list| &pod["status"][list]);
        for status in lists
            .into_iter()
            .filter(|list| list.is_array())
            .flat_map(items)
        {
            assert_eq!(status["restartCount"], json!(0), "{status}");
        }
    }
}
