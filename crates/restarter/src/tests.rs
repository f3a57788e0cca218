//! The decisions, from objects and lists as their servers give them. The cluster tests cover the rest.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::plan::Action;
use super::record::Record;
use super::survey::{Memory, Survey};
use crate::usage::{Digest, Inventory, Key, PodUse, Workload};
use op_core::settings::restarts::{AUTO_RESTART, LAST_RESTARTED, RECORD};
use op_onepassword::catalog::Catalog;

const LONG_AGO: &str = "2020-01-02T03:04:05Z";

/// Deployments of one pod each, and one vault. An item's title is a letter.
struct World {
    deployments: Vec<(&'static str, Value, Value)>,
    items: Vec<(&'static str, u64)>,
    is_vault_readable: bool,
    memory: Memory,
    concurrency: usize,
}

fn id(letter: &str) -> String {
    letter.repeat(26)
}

fn receipt(items: &[(&str, u64)]) -> String {
    let lines = items
        .iter()
        .map(|(title, version)| format!("op://v/{title}\t{}/{}\t{version}\n", id("v"), id(title)));
    format!(
        "op-injector receipt 1: fetched {LONG_AGO}, items: {}\n{}",
        items.len(),
        lines.collect::<Vec<_>>().concat()
    )
}

impl World {
    /// Each Deployment holds version 1 of its items.
    fn new(concurrency: usize, uses: &[(&'static str, &[&'static str])]) -> Self {
        let mut this = Self {
            deployments: Vec::new(),
            items: Vec::new(),
            is_vault_readable: true,
            memory: Memory::default(),
            concurrency,
        };
        for (name, titles) in uses {
            let held: Vec<_> = titles.iter().map(|title| (*title, 1)).collect();
            let deployment = json!({
                "metadata": {"uid": name, "annotations": {AUTO_RESTART: "true"}},
                "spec": {"replicas": 1, "selector": {"matchLabels": {"app": name}}},
                "status": {"replicas": 1, "updatedReplicas": 1, "availableReplicas": 1},
            });
            let pod = json!({
                "metadata": {
                    "labels": {"app": name, "pod-template-hash": "h"},
                    "ownerReferences": [{"kind": "ReplicaSet", "name": format!("{name}-h"), "controller": true}],
                },
                "spec": {"initContainers": [{"name": "op-fetch-app", "command": ["/op-injector", "fetch"]}], "containers": [{"name": "app"}]},
                "status": {
                    "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": LONG_AGO}],
                    "initContainerStatuses": [{"name": "op-fetch-app", "state": {"terminated": {"exitCode": 0, "message": receipt(&held)}}}],
                },
            });
            this.deployments.push((name, deployment, pod));
            this.items.extend(held);
        }
        this.items.sort_unstable();
        this.items.dedup();
        this
    }

    fn change(&mut self, title: &str) {
        self.items
            .iter_mut()
            .find(|(own, _)| *own == title)
            .unwrap()
            .1 += 1;
    }

    fn get(&mut self, name: &str) -> (&mut Value, &mut Value) {
        let (_, deployment, pod) = self
            .deployments
            .iter_mut()
            .find(|(own, ..)| *own == name)
            .unwrap();
        (deployment, pod)
    }

    /// Replaces its pod by one of the newest template, which holds `items`.
    fn roll(&mut self, name: &str, items: &[(&str, u64)], is_ready: bool) {
        let (deployment, pod) = self.get(name);
        deployment["status"]["availableReplicas"] = u8::from(is_ready).into();
        pod["metadata"]["annotations"] =
            deployment["spec"]["template"]["metadata"]["annotations"].clone();
        pod["status"]["initContainerStatuses"][0]["state"]["terminated"]["message"] =
            receipt(items).into();
    }

    fn survey(&mut self) -> Survey {
        let mut inventory = Inventory::default();
        for (name, deployment, pod) in &self.deployments {
            let key = |kind: &str| Key {
                namespace: "n".into(),
                kind: kind.into(),
                name: (*name).into(),
            };
            inventory.workloads.insert(
                key("Deployment"),
                Workload::of(&deployment.to_string(), "Deployment").unwrap(),
            );
            inventory
                .pods
                .insert(key("Pod"), PodUse::of(&pod.to_string(), "Pod").unwrap());
        }
        let listed = self
            .items
            .iter()
            .map(|(title, version)| json!({"id": id(title), "title": title, "version": version}));
        let mut catalog =
            Catalog::new(serde_json::from_value(json!([{"id": id("v"), "name": "v"}])).unwrap());
        let listing = serde_json::from_value(listed.collect()).unwrap();
        catalog.add(
            &id("v"),
            if self.is_vault_readable {
                Ok(listing)
            } else {
                Err("it answers 403".into())
            },
        );
        Survey::of(
            &inventory,
            &catalog,
            &mut self.memory,
            self.concurrency,
            true,
        )
    }

    /// Takes steps until there is none, and gives the names of those that were restarted.
    fn restarted(&mut self) -> Vec<String> {
        let (mut names, steps) = (Vec::new(), self.survey().steps);
        for step in &steps {
            let (deployment, _) = self.get(&step.key.name);
            deployment["metadata"]["annotations"][RECORD] = step.record.encode().into();
            if matches!(step.action, Action::Restart) {
                deployment["spec"]["template"]["metadata"]["annotations"][LAST_RESTARTED] =
                    step.record.serial.to_string().into();
                deployment["status"]["availableReplicas"] = 0.into();
                names.push(step.key.name.clone());
            }
        }
        if !steps.is_empty() {
            names.extend(self.restarted());
        }
        names
    }

    fn stall(&mut self, name: &str) {
        self.get(name).0["status"]["conditions"] = json!([{"reason": "ProgressDeadlineExceeded"}]);
    }

    fn stuck(&mut self) -> String {
        self.survey()
            .stuck
            .iter()
            .map(|(key, _, message)| format!("{}: {message}", key.name))
            .collect::<Vec<_>>()
            .join("\n")
    }
}

const NONE: [&str; 0] = [];

#[test]
fn one_goes_first_and_then_a_few_at_a_time() {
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
    assert_eq!(world.restarted(), NONE);
    world.change("x");
    assert_eq!(world.restarted(), ["a"]);
    world.roll("a", &[("x", 2)], true);
    assert_eq!(world.restarted(), ["b", "c"]);
    world.roll("c", &[("x", 2)], true);
    assert_eq!(world.restarted(), ["d"]);
}

#[test]
fn a_pod_that_has_only_just_become_ready_proves_nothing() {
    let mut world = World::new(3, &[("a", &["x"]), ("b", &["x"])]);
    world.change("x");
    assert_eq!(world.restarted(), ["a"]);
    world.roll("a", &[("x", 2)], true);
    let soon = humantime::format_rfc3339_seconds(SystemTime::now() + Duration::from_mins(5));
    world.get("a").1["status"]["conditions"][0]["lastTransitionTime"] = soon.to_string().into();
    assert_eq!(world.restarted(), NONE);
}

#[test]
fn a_stalled_rollout_holds_back_its_items_but_frees_its_turn_and_tries_the_next_change_first() {
    let mut world = World::new(1, &[("a", &["x", "y"]), ("b", &["x"]), ("c", &["z"])]);
    world.get("a").0["status"]["availableReplicas"] = 0.into();
    world.change("x");
    assert_eq!(
        world.restarted(),
        ["b"],
        "one that is unready anyway goes last"
    );
    world.roll("b", &[("x", 2)], false);
    world.change("z");
    assert_eq!(world.restarted(), NONE);
    world.stall("b");
    world.change("y");
    assert_eq!(world.restarted(), ["c"]);
    assert!(
        world
            .stuck()
            .contains("a: it is held back, as the rollout of Deployment n/b for op://v/x")
    );

    world.roll("c", &[("z", 2)], true);
    world.change("x");
    assert_eq!(world.restarted(), ["b"]);
    world.get("b").0["metadata"]["annotations"][AUTO_RESTART] = "false".into();
    assert_eq!(world.restarted(), ["a"]);
}

#[test]
fn a_second_change_needs_no_rollout_if_the_new_pods_have_it() {
    for (fetched, expected) in [(3, &NONE[..]), (2, &["a"])] {
        let mut world = World::new(3, &[("a", &["x"])]);
        world.change("x");
        world.restarted();
        world.change("x");
        assert_eq!(world.restarted(), NONE, "only old pods are there so far");
        world.roll("a", &[("x", fetched)], false);
        assert_eq!(world.restarted(), expected);
    }
}

#[test]
fn a_change_gets_one_rollout_even_if_both_annotations_are_taken_away() {
    let mut world = World::new(3, &[("a", &["x"])]);
    let original = world.get("a").0.clone();
    world.change("x");
    assert_eq!(world.restarted(), ["a"]);
    *world.get("a").0 = original;
    assert_eq!(world.restarted(), NONE);
    assert!(world.stuck().contains("restart it yourself"));
    world.memory = Memory::default();
    assert_eq!(world.restarted(), NONE);
    world.change("x");
    assert_eq!(world.restarted(), ["a"]);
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
    world.get("paused").0["spec"]["paused"] = true.into();
    world.get("stranger").1["metadata"]["labels"]["app"] = "other".into();
    world.change("x");
    world.items.pop();
    assert_eq!(world.restarted(), NONE);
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
    assert!(
        Record::read(Some(record)).covers(&id("x"), 7)
            && Record::read(Some("{")) == Record::default()
    );
    let mut world = World::new(3, &[("a", &["x", "y", "z"])]);
    let (deployment, pod) = world.get("a");
    deployment["metadata"]["annotations"][RECORD] = record.into();
    pod["status"]["initContainerStatuses"][0]["state"]["terminated"]["message"] =
        include_str!("../../../tests/stored/receipt-v1").into();
    world.items = vec![("x", 7), ("y", 1), ("z", 9)];
    assert_eq!(world.restarted(), NONE);
    world.change("x");
    assert_eq!(world.restarted(), ["a"]);
}

#[test]
fn a_rollout_that_is_undone_goes_on_holding_the_others_back() {
    let mut world = World::new(3, &[("a", &["x"]), ("b", &["x"])]);
    world.change("x");
    assert_eq!(world.restarted(), ["a"]);
    world.get("a").0["spec"]["template"] = json!({});
    world.roll("a", &[("x", 1)], true);
    assert_eq!(world.restarted(), NONE);
    assert!(world.stuck().contains("b: it is held back"));
    world.roll("a", &[("x", 2)], true);
    assert_eq!(world.restarted(), ["b"]);
}

#[test]
fn an_undone_rollout_does_not_count_as_ready_while_its_item_is_out_of_sight() {
    let hide_the_vault: fn(&mut World) = |world| world.is_vault_readable = false;
    let hide_the_item: fn(&mut World) = |world| world.items.clear();
    for hide in [hide_the_vault, hide_the_item] {
        let mut world = World::new(3, &[("a", &["x"]), ("b", &["x"])]);
        world.change("x");
        assert_eq!(world.restarted(), ["a"]);
        world.get("a").0["spec"]["template"] = json!({});
        world.roll("a", &[("x", 1)], true);
        assert_eq!(world.restarted(), NONE);

        hide(&mut world);
        assert_eq!(world.restarted(), NONE);
        (world.is_vault_readable, world.items) = (true, vec![("x", 2)]);
        assert_eq!(world.restarted(), NONE);
        world.roll("a", &[("x", 2), ("z", 1)], true);
        assert_eq!(
            world.restarted(),
            ["b"],
            "doubt about another item is no hindrance"
        );
    }
}

#[test]
fn a_workload_that_was_down_before_holds_nobody_back() {
    let mut world = World::new(3, &[("down", &["x"]), ("up", &["x"])]);
    world.roll("down", &[("x", 1)], false);
    world.get("down").1["status"]["conditions"] = json!([]);
    world.change("x");
    assert_eq!(world.restarted(), ["up"]);
    world.roll("up", &[("x", 2)], true);
    assert_eq!(world.restarted(), ["down"]);
    world.roll("down", &[("x", 2)], false);
    world.stall("down");
    world.change("x");
    assert_eq!(world.restarted(), ["up"]);
}

#[test]
fn a_partition_is_named_as_the_cause() {
    let mut world = World::new(3, &[("a", &["x"])]);
    world.get("a").0["spec"]["updateStrategy"] = json!({"rollingUpdate": {"partition": 1}});
    world.change("x");
    assert_eq!(world.restarted(), NONE);
    assert!(world.stuck().contains("partition"));
}
