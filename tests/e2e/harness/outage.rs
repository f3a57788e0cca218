//! The ways in which the double of 1Password can be down, and pods that meet them.

use std::process::Command;

use serde_json::{Value, json};

use super::namespace::{Namespace, pod_with_secret};
use crate::support::connect::Connect;
use crate::support::gateway::Gateway;
use crate::support::resolvers::Resolver;
use crate::support::{run, until};

#[derive(Clone, Copy, Debug)]
pub enum Outage {
    Unreachable,
    Hang,
    Status(u16),
    SpentQuota,
}

impl Outage {
    /// Returns once nothing that was read before counts as fresh.
    pub fn begin(self, store: &Connect) {
        match self {
            Self::Unreachable | Self::Hang => self.change_firewall("--insert", store),
            Self::Status(status) => store.state().outage = Some(status),
            Self::SpentQuota => {
                let mut state = store.state();
                state.used = state.daily_limit;
            }
        }
        Gateway::await_freshness();
    }

    pub fn end(self, store: &Connect) {
        match self {
            Self::Unreachable | Self::Hang => self.change_firewall("--delete", store),
            Self::Status(_) => store.state().outage = None,
            Self::SpentQuota => store.state().used = 0,
        }
    }

    /// The tests run in the cluster's own network namespace, so the rule reaches nothing else.
    fn change_firewall(self, verb: &str, store: &Connect) {
        let (_, port) = store.url.rsplit_once(':').unwrap();
        let mut command = Command::new("iptables");
        command.args(["--wait", verb, "INPUT", "-p", "tcp", "--dport", port, "-j"]);
        match self {
            Self::Unreachable => command.args(["REJECT", "--reject-with", "tcp-reset"]),
            _ => command.arg("DROP"),
        };
        run(&mut command, "").ok();
    }
}

/// A pod with no setting but `inject`, which prints `reference` as its variable `A`.
pub fn pod_with(name: &str, reference: &str) -> Value {
    let mut pod = Resolver::InstalledGateway("").adapt(&pod_with_secret(name, ""));
    pod["spec"]["containers"][0]["env"] = json!([{"name": "A", "value": reference}]);
    pod
}

/// Creates such a pod, and returns once its fetch waits.
pub fn add_waiting_pod(namespace: &Namespace, name: &str, reference: &str) {
    namespace.add("pods", &pod_with(name, reference));
    until(&format!("pod {name} to wait"), || {
        let log = namespace.log(name, "op-fetch-app");
        log.contains("waiting for up to 15m")
    });
    namespace.await_running_fetch(name);
}

/// Creates such a pod, which must fail, and returns its fetch's log.
#[track_caller]
pub fn failure_of_pod(namespace: &Namespace, name: &str, reference: &str) -> String {
    namespace.add("pods", &pod_with(name, reference));
    assert_eq!(namespace.await_end(name)["status"]["phase"], "Failed");
    namespace.log(name, "op-fetch-app")
}
