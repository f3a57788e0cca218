//! Tests the restarter's decisions, from JSON as the API server and 1Password send it. The cluster
//! tests cover the watches and the writes.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use op_core::settings::restarts::{AUTO_RESTART, LAST_RESTARTED, RECORD};
use op_onepassword::catalog::{Catalog, Listing, WantedItems};
use serde_json::{Value, json};

use crate::plan::RolloutAction;
use crate::record::RestartRecord;
use crate::survey::{ClusterSurvey, RestarterMemory};
use crate::usage::{Digest, Inventory, ObjectKey, PodDigest, WorkloadDigest};

/// The time at which each test starts.
const START: &str = "2026-01-02T03:04:05Z";
const LONG_AGO: &str = "2020-01-02T03:04:05Z";

/// A cluster of Deployments, one vault named `v`, and a restarter.
struct World {
    apps: BTreeMap<&'static str, TestApp>,
    /// The version of each item in the vault, by title. A title is one letter.
    items: BTreeMap<&'static str, u64>,
    is_vault_readable: bool,
    memory: RestarterMemory,
    concurrency: usize,
    now: SystemTime,
}

/// A Deployment and its only pod.
struct TestApp {
    deployment: Value,
    pod: Value,
}

/// The id of the vault or item that has this name.
fn id(letter: &str) -> String {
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
fn receipt(items: &[(&str, u64)]) -> String {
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
    fn new(name: &str, items: &[(&str, u64)]) -> Self {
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

    fn set_receipt(&mut self, text: &str) {
        let fetch = &mut self.pod["status"]["initContainerStatuses"][0];
        fetch["state"]["terminated"]["message"] = text.into();
    }
}

impl World {
    /// `uses` gives each app's name and the titles of its items. Every item starts at version 1.
    fn new(concurrency: usize, uses: &[(&'static str, &[&'static str])]) -> Self {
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

    fn edit_item(&mut self, title: &str) {
        *self.items.get_mut(title).unwrap() += 1;
    }

    fn app(&mut self, name: &str) -> &mut TestApp {
        self.apps.get_mut(name).unwrap()
    }

    /// Replaces the app's pod by a pod of the newest template, which holds `items` and is
    /// available.
    fn finish_rollout(&mut self, name: &str, items: &[(&str, u64)]) {
        self.start_unavailable_pod(name, items);
        self.app(name).deployment["status"]["availableReplicas"] = 1.into();
    }

    /// Like [`Self::finish_rollout`], but the Deployment does not count the new pod as available.
    fn start_unavailable_pod(&mut self, name: &str, items: &[(&str, u64)]) {
        let app = self.app(name);
        app.deployment["status"]["availableReplicas"] = 0.into();
        app.pod["metadata"]["annotations"] =
            app.deployment["spec"]["template"]["metadata"]["annotations"].clone();
        app.set_receipt(&receipt(items));
    }

    fn exceed_deadline(&mut self, name: &str) {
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

    fn survey(&mut self) -> ClusterSurvey {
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
    fn run_restarter(&mut self) -> Vec<String> {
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
    fn stuck(&mut self) -> String {
        let mut lines = Vec::new();
        for problem in self.survey().stuck {
            lines.push(format!("{}: {}", problem.key.name, problem.message));
        }
        lines.join("\n")
    }
}

const NONE: [&str; 0] = [];

#[test]
fn one_workload_goes_first_and_the_others_follow_a_few_at_a_time() {
    let mut world = World::new(
        2,
        &[
            ("a", &["x"]),
            ("b", &["x"]),
            ("c", &["x"]),
            ("d", &["x"]),
            ("e", &["y"]),
        ],
    );
    assert_eq!(world.run_restarter(), NONE);
    world.edit_item("x");
    assert_eq!(world.run_restarter(), ["a"]);
    world.finish_rollout("a", &[("x", 2)]);
    assert_eq!(world.run_restarter(), ["b", "c"]);
    world.finish_rollout("c", &[("x", 2)]);
    assert_eq!(world.run_restarter(), ["d"]);
}

#[test]
fn a_pod_that_has_only_just_become_ready_proves_nothing() {
    let mut world = World::new(3, &[("a", &["x"]), ("b", &["x"])]);
    world.edit_item("x");
    assert_eq!(world.run_restarter(), ["a"]);
    world.finish_rollout("a", &[("x", 2)]);
    world.app("a").pod["status"]["conditions"][0]["lastTransitionTime"] = START.into();
    world.now += Duration::from_secs(9);
    assert_eq!(world.run_restarter(), NONE);
    world.now += Duration::from_secs(1);
    assert_eq!(world.run_restarter(), ["b"]);
}

#[test]
fn a_rollout_stalls_if_it_is_not_ready_after_ten_minutes() {
    let mut world = World::new(3, &[("a", &["x"]), ("b", &["x"])]);
    world.edit_item("x");
    assert_eq!(world.run_restarter(), ["a"]);
    world.start_unavailable_pod("a", &[("x", 2)]);
    world.now += Duration::from_mins(10);
    assert_eq!(world.stuck(), "");
    world.now += Duration::from_secs(1);
    assert!(
        world
            .stuck()
            .contains("a: its rollout is not ready in time")
    );
    assert!(world.stuck().contains("b: it is held back"));
}

#[test]
fn a_stalled_rollout_holds_back_only_its_own_items_and_gets_their_next_edit_first() {
    let mut world = World::new(1, &[("a", &["x", "y"]), ("b", &["x"]), ("c", &["z"])]);
    world.app("a").deployment["status"]["availableReplicas"] = 0.into();
    world.edit_item("x");
    assert_eq!(
        world.run_restarter(),
        ["b"],
        "a workload that is unready anyway goes last"
    );
    world.start_unavailable_pod("b", &[("x", 2)]);
    world.edit_item("z");
    assert_eq!(world.run_restarter(), NONE);
    world.exceed_deadline("b");
    world.edit_item("y");
    assert_eq!(world.run_restarter(), ["c"]);
    assert!(
        world
            .stuck()
            .contains("a: it is held back, as the rollout of Deployment n/b for op://v/x")
    );

    world.finish_rollout("c", &[("z", 2)]);
    world.edit_item("x");
    assert_eq!(world.run_restarter(), ["b"]);
    world.app("b").deployment["metadata"]["annotations"][AUTO_RESTART] = "false".into();
    assert_eq!(world.run_restarter(), ["a"]);
}

#[test]
fn a_second_change_needs_no_rollout_if_the_new_pods_have_it() {
    for (fetched, expected) in [(3, &NONE[..]), (2, &["a"])] {
        let mut world = World::new(3, &[("a", &["x"])]);
        world.edit_item("x");
        world.run_restarter();
        world.edit_item("x");
        assert_eq!(
            world.run_restarter(),
            NONE,
            "only old pods are there so far"
        );
        world.start_unavailable_pod("a", &[("x", fetched)]);
        assert_eq!(world.run_restarter(), expected);
    }
}

#[test]
fn a_change_gets_one_rollout_even_if_both_annotations_are_taken_away() {
    let mut world = World::new(3, &[("a", &["x"])]);
    let original = world.app("a").deployment.clone();
    world.edit_item("x");
    assert_eq!(world.run_restarter(), ["a"]);
    world.app("a").deployment = original;
    assert_eq!(world.run_restarter(), NONE);
    assert!(world.stuck().contains("restart it yourself"));
    world.memory = RestarterMemory::default();
    assert_eq!(world.run_restarter(), NONE);
    world.edit_item("x");
    assert_eq!(world.run_restarter(), ["a"]);
}

#[test]
fn a_workload_is_left_alone_if_a_restart_would_do_nothing_or_could_not_start() {
    let mut world = World::new(
        3,
        &[
            ("gone", &["x", "y"]),
            ("paused", &["x"]),
            ("stranger", &["x"]),
        ],
    );
    world.app("paused").deployment["spec"]["paused"] = true.into();
    world.app("stranger").pod["metadata"]["labels"]["app"] = "other".into();
    world.edit_item("x");
    world.items.remove("y");
    assert_eq!(world.run_restarter(), NONE);
    let stuck = world.stuck();
    assert!(
        stuck.contains("would not find op://v/y")
            && stuck.contains("it is paused")
            && !stuck.contains("stranger"),
        "{stuck}"
    );
}

#[test]
fn the_stored_receipt_and_record_of_version_1_are_read() {
    let record = include_str!("../../../tests/stored/restarted-for-v1.json");
    assert!(RestartRecord::decode(Some(record)).covers(&id("x"), 7));
    assert_eq!(RestartRecord::decode(Some("{")), RestartRecord::default());
    let mut world = World::new(3, &[("a", &["x", "y", "z"])]);
    let app = world.app("a");
    app.deployment["metadata"]["annotations"][RECORD] = record.into();
    app.set_receipt(include_str!("../../../tests/stored/receipt-v1"));
    world.items = BTreeMap::from([("x", 7), ("y", 1), ("z", 9)]);
    assert_eq!(world.run_restarter(), NONE);
    world.edit_item("x");
    assert_eq!(world.run_restarter(), ["a"]);
}

#[test]
fn a_rollout_that_is_rolled_back_goes_on_holding_the_others_back() {
    let mut world = World::new(3, &[("a", &["x"]), ("b", &["x"])]);
    world.edit_item("x");
    assert_eq!(world.run_restarter(), ["a"]);
    world.app("a").deployment["spec"]["template"] = json!({});
    world.finish_rollout("a", &[("x", 1)]);
    assert_eq!(world.run_restarter(), NONE);
    assert!(world.stuck().contains("b: it is held back"));
    world.finish_rollout("a", &[("x", 2)]);
    assert_eq!(world.run_restarter(), ["b"]);
}

fn hide_the_vault(world: &mut World) {
    world.is_vault_readable = false;
}

fn hide_the_item(world: &mut World) {
    world.items.clear();
}

#[test]
fn a_rolled_back_rollout_stays_open_while_its_item_cannot_be_read() {
    for hide in [hide_the_vault, hide_the_item] {
        let mut world = World::new(3, &[("a", &["x"]), ("b", &["x"])]);
        world.edit_item("x");
        assert_eq!(world.run_restarter(), ["a"]);
        world.app("a").deployment["spec"]["template"] = json!({});
        world.finish_rollout("a", &[("x", 1)]);
        assert_eq!(world.run_restarter(), NONE);

        hide(&mut world);
        assert_eq!(world.run_restarter(), NONE);
        world.is_vault_readable = true;
        world.items = BTreeMap::from([("x", 2)]);
        assert_eq!(world.run_restarter(), NONE);
        world.finish_rollout("a", &[("x", 2), ("z", 1)]);
        assert_eq!(
            world.run_restarter(),
            ["b"],
            "a missing item that the rollout was not for does not keep the rollout open"
        );
    }
}

#[test]
fn a_workload_that_was_down_before_holds_nobody_back() {
    let mut world = World::new(3, &[("down", &["x"]), ("up", &["x"])]);
    world.start_unavailable_pod("down", &[("x", 1)]);
    world.app("down").pod["status"]["conditions"] = json!([]);
    world.edit_item("x");
    assert_eq!(world.run_restarter(), ["up"]);
    world.finish_rollout("up", &[("x", 2)]);
    assert_eq!(world.run_restarter(), ["down"]);
    world.start_unavailable_pod("down", &[("x", 2)]);
    world.exceed_deadline("down");
    world.edit_item("x");
    assert_eq!(world.run_restarter(), ["up"]);
}

#[test]
fn a_partition_is_named_as_the_cause() {
    let mut world = World::new(3, &[("a", &["x"])]);
    world.app("a").deployment["spec"]["updateStrategy"] =
        json!({"rollingUpdate": {"partition": 1}});
    world.edit_item("x");
    assert_eq!(world.run_restarter(), NONE);
    assert!(world.stuck().contains("partition"));
}

#[test]
fn a_rollback_is_recorded_under_its_stored_name() {
    let record = RestartRecord::default().restarted([("x", 7)].into_iter(), 9);
    assert_eq!(
        record.rolled_back().encode(),
        r#"{"version":1,"serial":2,"started":9,"items":{"x":7},"pending":["x"],"undone":true}"#
    );
}
