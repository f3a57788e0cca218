//! A small cluster for the tests, made from JSON as the API server and 1Password send it.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use op_core::settings::restarts::{AUTO_RESTART, LAST_RESTARTED, RECORD};
use op_onepassword::catalog::{Catalog, Listing, WantedItems};
use serde_json::{Value, json};

use crate::plan::RolloutAction;
use crate::survey::{ClusterSurvey, RestarterMemory};
use crate::usage::{Digest, Inventory, ObjectKey, PodDigest, WorkloadDigest};

/// The time at which each test starts.
pub const START: &str = "2026-01-02T03:04:05Z";
const LONG_AGO: &str = "2020-01-02T03:04:05Z";

/// A cluster of Deployments, one vault named `v`, and a restarter.
pub struct World {
    apps: BTreeMap<&'static str, TestApp>,
    /// The version of each item in the vault, by title. A title is one letter.
    pub items: BTreeMap<&'static str, u64>,
    pub is_vault_readable: bool,
    pub memory: RestarterMemory,
    concurrency: usize,
    pub now: SystemTime,
}

/// A Deployment and its only pod.
pub struct TestApp {
    pub deployment: Value,
    pub pod: Value,
}

/// The id of the vault or item that has this name.
pub fn id(letter: &str) -> String {
    letter.repeat(26)
}

fn key(kind: &str, name: &str) -> ObjectKey {
    ObjectKey {
        namespace: "n".into(),
        kind: kind.into(),
        name: name.into(),
    }
}

/// A receipt for these titles and versions.
pub fn receipt(items: &[(&str, u64)]) -> String {
    let count = items.len();
    let mut lines = vec![format!(
        "op-injector receipt 1: fetched {LONG_AGO}, items: {count}\n"
    )];
    for (title, version) in items {
        lines.push(format!(
            "op://v/{title}\t{}/{}\t{version}\n",
            id("v"),
            id(title)
        ));
    }
    lines.concat()
}

impl TestApp {
    /// An app that has opted in to restarts, and whose pod is ready and holds `items`.
    pub fn new(name: &str, items: &[(&str, u64)]) -> Self {
        let deployment = json!({
            "metadata": {"uid": name, "annotations": {AUTO_RESTART: "true"}},
            "spec": {"replicas": 1, "selector": {"matchLabels": {"app": name}}},
            "status": {"replicas": 1, "updatedReplicas": 1, "availableReplicas": 1},
        });
        let owner = json!({"kind": "ReplicaSet", "name": format!("{name}-h"), "controller": true});
        let pod = json!({
            "metadata": {
                "labels": {"app": name, "pod-template-hash": "h"},
                "ownerReferences": [owner],
            },
            "spec": {
                "initContainers": [{"name": "op-fetch-app", "command": ["/op-injector", "fetch"]}],
                "containers": [{"name": "app"}],
            },
            "status": {
                "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": LONG_AGO}],
                "initContainerStatuses": [{
                    "name": "op-fetch-app",
                    "state": {"terminated": {"exitCode": 0, "message": receipt(items)}},
                }],
            },
        });
        Self { deployment, pod }
    }

    pub fn set_receipt(&mut self, text: &str) {
        let fetch = &mut self.pod["status"]["initContainerStatuses"][0];
        fetch["state"]["terminated"]["message"] = text.into();
    }
}

impl World {
    /// `uses` gives each app's name and the titles of its items. Every item starts at version 1.
    pub fn new(concurrency: usize, uses: &[(&'static str, &[&'static str])]) -> Self {
        let mut apps = BTreeMap::new();
        let mut items = BTreeMap::new();
        for &(name, titles) in uses {
            let held: Vec<_> = titles.iter().map(|title| (*title, 1)).collect();
            apps.insert(name, TestApp::new(name, &held));
            items.extend(held);
        }
        Self {
            apps,
            items,
            is_vault_readable: true,
            memory: RestarterMemory::default(),
            concurrency,
            now: humantime::parse_rfc3339(START).unwrap(),
        }
    }

    pub fn edit_item(&mut self, title: &str) {
        *self.items.get_mut(title).unwrap() += 1;
    }

    pub fn app(&mut self, name: &str) -> &mut TestApp {
        self.apps.get_mut(name).unwrap()
    }

    /// Replaces the app's pod by a pod of the newest template, which holds `items` and is
    /// available.
    pub fn finish_rollout(&mut self, name: &str, items: &[(&str, u64)]) {
        self.start_unavailable_pod(name, items);
        self.app(name).deployment["status"]["availableReplicas"] = 1.into();
    }

    /// Like [`Self::finish_rollout`], but the Deployment does not count the new pod as available.
    pub fn start_unavailable_pod(&mut self, name: &str, items: &[(&str, u64)]) {
        let app = self.app(name);
        app.deployment["status"]["availableReplicas"] = 0.into();
        app.pod["metadata"]["annotations"] =
            app.deployment["spec"]["template"]["metadata"]["annotations"].clone();
        app.set_receipt(&receipt(items));
    }

    pub fn exceed_deadline(&mut self, name: &str) {
        self.app(name).deployment["status"]["conditions"] =
            json!([{"reason": "ProgressDeadlineExceeded"}]);
    }

    fn inventory(&self) -> Inventory {
        let mut inventory = Inventory::default();
        for (name, app) in &self.apps {
            let workload = WorkloadDigest::of(&app.deployment.to_string(), "Deployment").unwrap();
            let pod = PodDigest::of(&app.pod.to_string(), "Pod").unwrap();
            inventory
                .workloads
                .insert(key("Deployment", name), workload);
            inventory.pods.insert(key("Pod", name), pod);
        }
        inventory
    }

    fn catalog(&self) -> Catalog {
        let vaults = json!([{"id": id("v"), "name": "v"}]);
        let items: Value = self
            .items
            .iter()
            .map(|(title, version)| json!({"id": id(title), "title": title, "version": version}))
            .collect();
        let mut wanted = WantedItems::default();
        for title in ["x", "y", "z"] {
            wanted.insert(title);
        }
        let listing = Listing::new(wanted, serde_json::from_value(items).unwrap(), self.now);
        let mut catalog = Catalog::new(serde_json::from_value(vaults).unwrap());
        catalog.add_listing(&id("v"), listing.into());
        if !self.is_vault_readable {
            catalog.add_failure(&id("v"), "it answers 403".into());
        }
        catalog
    }

    pub fn survey(&mut self) -> ClusterSurvey {
        let may_restart = true;
        ClusterSurvey::new(
            &self.inventory(),
            &self.catalog(),
            &mut self.memory,
            self.concurrency,
            may_restart,
            self.now,
        )
    }

    /// Applies the restarter's patches until it plans no more. Returns the apps that it restarted.
    pub fn run_restarter(&mut self) -> Vec<String> {
        let mut restarted = Vec::new();
        for _pass in 0..100 {
            let patches = self.survey().patches;
            if patches.is_empty() {
                return restarted;
            }
            for patch in patches {
                let deployment = &mut self.app(&patch.key.name).deployment;
                deployment["metadata"]["annotations"][RECORD] = patch.record.encode().into();
                if patch.action == RolloutAction::Restart {
                    deployment["spec"]["template"]["metadata"]["annotations"][LAST_RESTARTED] =
                        patch.record.serial.to_string().into();
                    deployment["status"]["availableReplicas"] = 0.into();
                    restarted.push(patch.key.name);
                }
            }
        }
        panic!("the restarter does not stop patching");
    }

    /// A line for each app that is stuck.
    pub fn stuck(&mut self) -> String {
        let mut lines = Vec::new();
        for problem in self.survey().stuck {
            lines.push(format!("{}: {}", problem.key.name, problem.message));
        }
        lines.join("\n")
    }
}
