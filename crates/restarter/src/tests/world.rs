//! A small cluster for the tests, made from JSON as the API server and 1Password send it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use op_core::settings::restarts::{AUTO_RESTART, LAST_RESTARTED, RECORD};
use op_onepassword::catalog::{Catalog, Listing, WantedItems};
use serde_json::{Value, json};

use crate::memory::{PatchOutcome, RestarterMemory};
use crate::plan::RolloutAction;
use crate::survey::{ClusterSurvey, SurveyInput};
use crate::time::unix_seconds;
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
    /// The namespace in which the API server refuses every patch.
    pub frozen_namespace: Option<&'static str>,
    pub unwatched_namespaces: BTreeSet<String>,
    pub memory: RestarterMemory,
    concurrency: usize,
    pub now: SystemTime,
}

/// A Deployment and its newest pod.
pub struct TestApp {
    pub deployment: Value,
    pub pod: Value,
    pub older_pods: Vec<Value>,
}

/// The id of the vault or item that has this name.
pub fn id(letter: &str) -> String {
    letter.repeat(26)
}

/// An app's name may start with its namespace, as in `dev/a`. The default is `n`.
fn key(kind: &str, app: &str) -> ObjectKey {
    let (namespace, name) = app.split_once('/').unwrap_or(("n", app));
    ObjectKey {
        namespace: namespace.into(),
        kind: kind.into(),
        name: name.into(),
    }
}

fn app_name(key: &ObjectKey) -> String {
    let name = format!("{}/{}", key.namespace, key.name);
    name.trim_start_matches("n/").into()
}

fn timestamp(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time).to_string()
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
    pub fn new(app: &str, items: &[(&str, u64)]) -> Self {
        let name = key("Deployment", app).name;
        let deployment = json!({
            "metadata": {"uid": app, "annotations": {AUTO_RESTART: "true"}},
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
        Self {
            deployment,
            pod,
            older_pods: Vec::new(),
        }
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
            frozen_namespace: None,
            unwatched_namespaces: BTreeSet::new(),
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

    pub fn wait(&mut self, minutes: u64) {
        self.now += Duration::from_mins(minutes);
    }

    /// Replaces the app's pods by a pod of the newest template, which holds `items` and has been
    /// ready for a minute.
    pub fn finish_rollout(&mut self, name: &str, items: &[(&str, u64)]) {
        self.start_unavailable_pod(name, items);
        self.make_pod_ready(name);
        let app = self.app(name);
        app.older_pods.clear();
        app.deployment["status"] =
            json!({"replicas": 1, "updatedReplicas": 1, "availableReplicas": 1});
    }

    /// Replaces the app's newest pod by a pod of the newest template, which holds `items` and is not
    /// ready.
    pub fn start_unavailable_pod(&mut self, name: &str, items: &[(&str, u64)]) {
        let now = self.now;
        let app = self.app(name);
        app.deployment["status"]["availableReplicas"] = 0.into();
        app.deployment["status"]["updatedReplicas"] = 1.into();
        app.pod["metadata"]["creationTimestamp"] = timestamp(now).into();
        app.pod["metadata"]["annotations"] =
            app.deployment["spec"]["template"]["metadata"]["annotations"].clone();
        app.pod["status"]["conditions"] = json!([]);
        app.set_receipt(&receipt(items).replace(LONG_AGO, &timestamp(now)));
    }

    /// Like [`Self::start_unavailable_pod`], but the app's earlier pods go on running.
    pub fn add_unavailable_pod(&mut self, name: &str, items: &[(&str, u64)]) {
        let app = self.app(name);
        app.older_pods.push(app.pod.clone());
        app.deployment["status"]["replicas"] = (app.older_pods.len() + 1).into();
        self.start_unavailable_pod(name, items);
    }

    /// Has the app's newest pod be ready since a minute ago.
    pub fn make_pod_ready(&mut self, name: &str) {
        let since = timestamp(self.now - Duration::from_mins(1));
        self.app(name).pod["status"]["conditions"] =
            json!([{"type": "Ready", "status": "True", "lastTransitionTime": since}]);
    }

    /// The current version of each of these items.
    pub fn current(&self, titles: &[&'static str]) -> Vec<(&'static str, u64)> {
        titles
            .iter()
            .map(|title| (*title, self.items[title]))
            .collect()
    }

    pub fn exceed_deadline(&mut self, name: &str) {
        self.app(name).deployment["status"]["conditions"] =
            json!([{"reason": "ProgressDeadlineExceeded"}]);
    }

    fn inventory(&self) -> Inventory {
        let mut inventory = Inventory::default();
        for (name, app) in &self.apps {
            let workload = WorkloadDigest::of(&app.deployment.to_string(), "Deployment").unwrap();
            inventory
                .workloads
                .insert(key("Deployment", name), workload);
            for (index, pod) in app.older_pods.iter().chain([&app.pod]).enumerate() {
                let Some(digest) = PodDigest::of(&pod.to_string(), "Pod") else {
                    continue;
                };
                inventory
                    .pods
                    .insert(key("Pod", &format!("{name}-{index}")), digest);
            }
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
        for title in ["w", "x", "y", "z"] {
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
        let input = SurveyInput {
            inventory: &self.inventory(),
            catalog: &self.catalog(),
            unwatched_namespaces: &self.unwatched_namespaces,
            concurrency: self.concurrency,
            may_restart: true,
            now: unix_seconds(self.now),
        };
        ClusterSurvey::new(&input, &mut self.memory)
    }

    /// Applies the restarter's patches until it plans no more. Returns the apps that it restarted.
    pub fn run_restarter(&mut self) -> Vec<String> {
        let mut restarted = Vec::new();
        for _pass in 0..100 {
            let patches = self.survey().patches;
            if patches.is_empty() {
                return restarted;
            }
            let now = unix_seconds(self.now);
            for patch in patches {
                if self.frozen_namespace == Some(&patch.key.namespace) {
                    let refusal = PatchOutcome::Refused("there is a change freeze".into());
                    patch.note_outcome(refusal, &mut self.memory, now);
                    continue;
                }
                patch.note_outcome(PatchOutcome::Applied, &mut self.memory, now);
                let deployment = &mut self.app(&app_name(&patch.key)).deployment;
                deployment["metadata"]["annotations"][RECORD] = patch.record.encode().into();
                if patch.action == RolloutAction::Restart {
                    deployment["spec"]["template"]["metadata"]["annotations"][LAST_RESTARTED] =
                        patch.record.serial.to_string().into();
                    deployment["status"]["availableReplicas"] = 0.into();
                    deployment["status"]["updatedReplicas"] = 0.into();
                    restarted.push(app_name(&patch.key));
                }
            }
        }
        panic!("the restarter does not stop patching");
    }

    /// A line for each app that is stuck.
    pub fn stuck(&mut self) -> String {
        let mut lines = Vec::new();
        for problem in self.survey().stuck {
            lines.push(format!("{}: {}", app_name(&problem.key), problem.message));
        }
        lines.join("\n")
    }
}
