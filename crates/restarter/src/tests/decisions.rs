//! Which workloads are restarted, and in what order.

use std::collections::BTreeMap;
use std::time::Duration;

use op_core::settings::restarts::{AUTO_RESTART, RECORD};
use serde_json::json;

use super::NONE;
use super::world::{START, World, id};
use crate::memory::RestarterMemory;
use crate::record::{RestartRecord, StateAtRestart};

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
fn a_stalled_rollout_holds_back_only_its_own_items_until_it_opts_out() {
    let mut world = World::new(1, &[("a", &["x"]), ("b", &["x", "y"]), ("c", &["z"])]);
    world.edit_item("x");
    assert_eq!(world.run_restarter(), ["a"]);
    world.start_unavailable_pod("a", &[("x", 2)]);
    world.edit_item("z");
    assert_eq!(world.run_restarter(), NONE);
    world.exceed_deadline("a");
    world.edit_item("y");
    assert_eq!(world.run_restarter(), ["c"]);
    assert!(
        world
            .stuck()
            .contains("b: it is held back, as the rollout of Deployment n/a for op://v/x")
    );

    world.finish_rollout("c", &[("z", 2)]);
    assert_eq!(world.run_restarter(), NONE);
    world.app("a").deployment["metadata"]["annotations"][AUTO_RESTART] = "false".into();
    assert_eq!(world.run_restarter(), ["b"]);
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
    let record = include_str!("../../../../tests/stored/restarted-for-v1.json");
    assert!(RestartRecord::decode(Some(record)).covers(&id("x"), 7));
    assert_eq!(RestartRecord::decode(Some("{")), RestartRecord::default());
    let mut world = World::new(3, &[("a", &["x", "y", "z"])]);
    let app = world.app("a");
    app.deployment["metadata"]["annotations"][RECORD] = record.into();
    app.set_receipt(include_str!("../../../../tests/stored/receipt-v1"));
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
    for version in [2, 3] {
        world.edit_item("x");
        assert_eq!(world.run_restarter(), ["down", "up"]);
        world.finish_rollout("up", &[("x", version)]);
        world.start_unavailable_pod("down", &[("x", version)]);
        world.wait(11);
        assert_eq!(
            (world.run_restarter().len(), world.stuck()),
            (0, String::new())
        );
    }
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
    let state = StateAtRestart::Ready { ready_pods: 3 };
    let record = RestartRecord::default().restarted(&[("x", 7)], state, 9);
    assert_eq!(
        record.failed(&[]).encode(),
        concat!(
            r#"{"version":2,"serial":2,"started":9,"items":{"x":7},"pending":["x"],"#,
            r#""trying":["x"],"turn":9,"readyPods":3,"undone":true}"#
        )
    );
}

#[test]
fn the_stored_record_of_version_2_is_read_whole() {
    let stored = include_str!("../../../../tests/stored/restarted-for-v2.json");
    assert_eq!(RestartRecord::decode(Some(stored)).encode(), stored.trim());
}
