//! Rules 1 to 3 and 6: what proves a change, and what holds workloads back.

use op_core::settings::restarts::RECORD;
use serde_json::json;

use super::NONE;
use super::world::{World, id, receipt};
use crate::memory::RestarterMemory;

#[test]
fn a_workload_that_crashes_for_its_own_reason_holds_back_no_later_change() {
    let mut world = World::new(3, &[("dev/a", &["x"]), ("prod/a", &["x"])]);
    world.edit_item("x");
    assert_eq!(world.run_restarter(), ["dev/a"]);
    world.add_unavailable_pod("dev/a", &[("x", 2)]);
    world.wait(11);
    assert!(world.stuck().contains("prod/a: it is held back"));

    world.edit_item("x");
    assert_eq!(world.run_restarter(), ["prod/a", "dev/a"]);
}

#[test]
fn a_workload_whose_own_deployment_has_failed_holds_nobody_back() {
    let mut world = World::new(1, &[("dev/a", &["x"]), ("prod/a", &["x"])]);
    world.add_unavailable_pod("dev/a", &[("x", 1)]);
    let pod = &mut world.app("dev/a").pod["metadata"];
    pod["labels"]["pod-template-hash"] = "new".into();
    pod["ownerReferences"][0]["name"] = "a-new".into();
    world.edit_item("x");
    assert_eq!(world.run_restarter(), ["dev/a"]);
    world.start_unavailable_pod("dev/a", &[("x", 2)]);
    world.wait(2);
    assert_eq!(world.run_restarter(), ["prod/a"]);
}

#[test]
fn a_workload_that_is_down_proves_nothing() {
    let names = ["a", "b", "c", "down"];
    let mut world = World::new(3, &names.map(|name| (name, &["x"][..])));
    // The three healthy workloads are paused, so that the one that is down gets the change first.
    for name in ["a", "b", "c"] {
        world.app(name).deployment["spec"]["paused"] = true.into();
    }
    world.start_unavailable_pod("down", &[("x", 1)]);
    world.edit_item("x");
    assert_eq!(world.run_restarter(), ["down"]);
    world.start_unavailable_pod("down", &[("x", 2)]);
    for name in ["a", "b", "c"] {
        world.app(name).deployment["spec"]["paused"] = false.into();
    }
    assert_eq!(world.run_restarter(), ["a"]);
}

#[test]
fn a_slow_rollout_that_makes_progress_is_not_stuck_and_proves_its_change() {
    let mut world = World::new(1, &[("a", &["x"]), ("b", &["x"])]);
    world.edit_item("x");
    assert_eq!(world.run_restarter(), ["a"]);
    let mut minutes_of_restarts = Vec::new();
    for minute in (4..=40).step_by(4) {
        world.add_unavailable_pod("a", &[("x", 2)]);
        world.wait(4);
        world.make_pod_ready("a");
        if world.run_restarter() == ["b"] {
            world.finish_rollout("b", &[("x", 2)]);
            minutes_of_restarts.push(minute);
        }
        assert_eq!(world.stuck(), "", "after {minute} minutes");
    }
    assert_eq!(minutes_of_restarts, [12]);
}

#[test]
fn a_pod_that_never_finds_a_node_keeps_no_rollout_open() {
    let mut world = World::new(3, &[("a", &["x"]), ("b", &["x"])]);
    world.edit_item("x");
    assert_eq!(world.run_restarter(), ["a"]);
    world.finish_rollout("a", &[("x", 2)]);
    world.add_unavailable_pod("a", &[]);
    let app = world.app("a");
    app.pod["status"] = json!({"conditions": [{"type": "PodScheduled", "status": "False"}]});
    app.deployment["spec"]["replicas"] = 2.into();
    app.deployment["status"] = json!({"replicas": 2, "updatedReplicas": 2, "availableReplicas": 1});
    assert_eq!(world.run_restarter(), ["b"]);
    world.finish_rollout("b", &[("x", 2)]);
    world.wait(60);
    assert_eq!(world.stuck(), "");
}

#[test]
fn a_rollout_whose_pods_cannot_be_placed_or_created_holds_nobody_back() {
    for lacks_a_node in [true, false] {
        let mut world = World::new(3, &[("a", &["x"]), ("b", &["x"])]);
        world.edit_item("x");
        assert_eq!(world.run_restarter(), ["a"]);
        if lacks_a_node {
            world.add_unavailable_pod("a", &[]);
            world.app("a").pod["status"] =
                json!({"conditions": [{"type": "PodScheduled", "status": "False"}]});
        } else {
            world.app("a").deployment["status"]["conditions"] = json!([{"reason": "FailedCreate"}]);
        }
        world.wait(11);
        assert_eq!(world.run_restarter(), ["b"]);
        assert!(
            world
                .stuck()
                .contains("a: its rollout is not ready in time")
        );
    }
}

#[test]
fn a_bad_edit_that_the_first_rollout_has_fetched_by_chance_stops_there() {
    let mut world = World::new(3, &[("a", &["x"]), ("b", &["x"])]);
    world.edit_item("x");
    assert_eq!(world.run_restarter(), ["a"]);
    world.add_unavailable_pod("a", &[("x", 3)]);
    world.wait(60);
    world.edit_item("x");
    assert_eq!(world.run_restarter(), NONE);
    assert!(world.stuck().contains("b: it is held back"));
}

#[test]
fn a_restart_for_another_item_does_not_release_a_bad_change() {
    let mut world = World::new(3, &[("a", &["x", "y"]), ("b", &["x"])]);
    world.edit_item("x");
    assert_eq!(world.run_restarter(), ["a"]);
    world.add_unavailable_pod("a", &[("x", 2), ("y", 1)]);
    world.wait(11);
    world.edit_item("y");
    assert_eq!(world.run_restarter(), ["a"]);
    world.start_unavailable_pod("a", &[("x", 2), ("y", 2)]);
    world.wait(11);
    assert_eq!(world.run_restarter(), NONE);
}

#[test]
fn a_workload_is_not_restarted_while_one_of_its_vaults_cannot_be_read() {
    let mut world = World::new(3, &[("a", &["x"])]);
    let two_items = receipt(&[("x", 1), ("y", 1)]);
    world
        .app("a")
        .set_receipt(&two_items.replace("op://v/y", "op://gone/y"));
    world.edit_item("x");
    assert_eq!(world.run_restarter(), NONE);
    assert!(world.stuck().contains("vault \"gone\""));
}

#[test]
fn a_rollout_that_release_0_2_0_has_begun_is_carried_on() {
    for is_good in [true, false] {
        let mut world = World::new(3, &[("a", &["x"]), ("b", &["x"])]);
        world.edit_item("x");
        assert_eq!(world.run_restarter(), ["a"]);
        let record = json!({"version": 1, "serial": 1, "started": 1_767_323_045,
            "items": {id("x"): 2}, "pending": [id("x")]});
        world.app("a").deployment["metadata"]["annotations"][RECORD] = record.to_string().into();
        world.memory = RestarterMemory::default();
        world.add_unavailable_pod("a", &[("x", 2)]);
        assert_eq!(world.run_restarter(), NONE);

        world.wait(11);
        if is_good {
            world.finish_rollout("a", &[("x", 2)]);
            assert_eq!(world.run_restarter(), ["b"]);
        } else {
            assert_eq!(world.run_restarter(), NONE);
            assert!(world.stuck().contains("b: it is held back"));
        }
    }
}

/// Two workloads, of which `a` has had the rollout for a change of `x` that breaks it.
fn world_with_a_broken_workload() -> World {
    let mut world = World::new(3, &[("a", &["x"]), ("b", &["x"])]);
    world.edit_item("x");
    assert_eq!(world.run_restarter(), ["a"]);
    world.add_unavailable_pod("a", &[("x", 2)]);
    world.wait(11);
    assert_eq!(world.run_restarter(), NONE);
    world
}

#[test]
fn a_pod_that_is_added_after_an_undo_does_not_release_the_bad_change() {
    let mut world = world_with_a_broken_workload();
    world.app("a").deployment["spec"]["template"] = json!({});
    world.finish_rollout("a", &[("x", 1)]);
    assert_eq!(world.run_restarter(), NONE);

    world.add_unavailable_pod("a", &[("x", 2)]);
    let deployment = &mut world.app("a").deployment;
    deployment["spec"]["replicas"] = 2.into();
    deployment["status"] = json!({"replicas": 2, "updatedReplicas": 2, "availableReplicas": 1});
    assert_eq!(world.run_restarter(), NONE);
}

#[test]
fn a_broken_workload_that_is_scaled_to_zero_holds_the_others_back_until_the_next_change() {
    let mut world = world_with_a_broken_workload();
    let app = world.app("a");
    app.older_pods.clear();
    app.pod["status"]["phase"] = "Succeeded".into();
    app.deployment["spec"]["replicas"] = 0.into();
    app.deployment["status"] = json!({});
    assert_eq!(world.run_restarter(), NONE);
    assert!(world.stuck().starts_with("b: it is held back"));

    world.edit_item("x");
    assert_eq!(world.run_restarter(), ["b"]);
    assert_eq!(world.stuck(), "");
}

#[test]
fn a_rollout_that_stalls_with_no_failing_pod_holds_nobody_back() {
    // That is what a DaemonSet does if the old pod of a dead node never ends.
    let mut world = World::new(3, &[("a", &["x"]), ("b", &["x"])]);
    world.edit_item("x");
    assert_eq!(world.run_restarter(), ["a"]);
    world.wait(11);
    assert_eq!(world.run_restarter(), ["b"]);
}

#[test]
fn a_stalled_workload_that_still_serves_takes_its_turn_like_any_other() {
    let mut world = world_with_a_broken_workload();
    world.make_pod_ready("a");
    world.add_unavailable_pod("a", &[("x", 2)]);
    world.wait(11);
    world.edit_item("x");
    assert_eq!(world.run_restarter(), ["b"]);
}

#[test]
fn an_undo_does_not_release_a_bad_edit_that_the_rollout_has_fetched_by_chance() {
    let mut world = World::new(3, &[("a", &["x"]), ("b", &["x"])]);
    world.edit_item("x");
    assert_eq!(world.run_restarter(), ["a"]);
    world.edit_item("x");
    world.add_unavailable_pod("a", &[("x", 3)]);
    world.wait(11);
    assert_eq!(world.run_restarter(), NONE);
    world.app("a").deployment["spec"]["template"] = json!({});
    world.finish_rollout("a", &[("x", 1)]);
    assert_eq!(world.run_restarter(), NONE);
}

#[test]
fn a_restarter_whose_poll_is_older_than_a_rollout_does_not_close_it_after_an_undo() {
    let mut world = World::new(3, &[("a", &["x"]), ("b", &["x"])]);
    world.edit_item("x");
    assert_eq!(world.run_restarter(), ["a"]);
    world.app("a").deployment["spec"]["template"] = json!({});
    world.finish_rollout("a", &[("x", 1)]);

    world.items.insert("x", 1);
    assert_eq!(world.run_restarter(), NONE);
    world.items.insert("x", 2);
    assert_eq!(world.run_restarter(), NONE);
}

#[test]
fn an_undo_while_the_item_is_gone_does_not_release_the_change() {
    let mut world = World::new(3, &[("a", &["x"]), ("b", &["x"])]);
    world.edit_item("x");
    assert_eq!(world.run_restarter(), ["a"]);
    world.items.remove("x");
    world.app("a").deployment["spec"]["template"] = json!({});
    world.finish_rollout("a", &[("x", 1)]);
    assert_eq!(world.run_restarter(), NONE);
    assert_eq!(
        world.survey().counts_by_state.get("rolling").unwrap_or(&0),
        &0
    );

    world.items.insert("x", 2);
    assert_eq!(world.run_restarter(), NONE);
}

#[test]
fn an_edit_of_another_item_does_not_bring_a_bad_change_back_to_a_workload_that_was_undone() {
    let mut world = World::new(3, &[("a", &["x"]), ("b", &["x", "y"])]);
    world.start_unavailable_pod("b", &[("x", 1), ("y", 1)]);
    world.edit_item("x");
    assert_eq!(world.run_restarter(), ["a", "b"]);
    world.add_unavailable_pod("a", &[("x", 2)]);
    world.wait(11);
    world.app("b").deployment["spec"]["template"] = json!({});
    world.finish_rollout("b", &[("x", 1), ("y", 1)]);
    world.edit_item("y");
    assert_eq!(world.run_restarter(), NONE);
}

#[test]
fn a_workload_that_has_recovered_holds_nobody_back_although_its_other_item_is_gone() {
    let mut world = World::new(3, &[("a", &["x", "y"]), ("b", &["x"])]);
    world.edit_item("x");
    world.edit_item("y");
    assert_eq!(world.run_restarter(), ["a"]);
    world.start_unavailable_pod("a", &[("x", 2), ("y", 2)]);
    world.wait(11);
    assert_eq!(world.run_restarter(), NONE);

    world.items.remove("y");
    world.finish_rollout("a", &[("x", 2), ("y", 2)]);
    assert_eq!(world.run_restarter(), ["b"]);
}
