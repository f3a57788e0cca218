//! Rule 4: a workload that is due gets its rollout, whatever the others do.

use std::time::Duration;

use op_core::settings::restarts::RECORD;
use serde_json::json;

use super::NONE;
use super::world::World;
use crate::time::unix_seconds;

#[test]
fn rollouts_that_never_become_ready_do_not_keep_the_slots_by_being_edited() {
    let mut world = World::new(
        3,
        &[
            ("a", &["w"]),
            ("b", &["x"]),
            ("c", &["y"]),
            ("other", &["z"]),
        ],
    );
    for round in 0..=5 {
        for title in ["w", "x", "y"] {
            world.edit_item(title);
        }
        for name in world.run_restarter() {
            let title = match &*name {
                "a" => "w",
                "b" => "x",
                "c" => "y",
                _ => return,
            };
            world.start_unavailable_pod(&name, &world.current(&[title]));
        }
        if round == 0 {
            world.edit_item("z");
        }
        world.wait(4);
    }
    panic!("the other workload has waited for 20 minutes");
}

#[test]
fn workloads_that_share_an_item_that_changes_all_the_time_take_turns() {
    let names = ["a", "b", "c", "d", "e"];
    let mut world = World::new(3, &names.map(|name| (name, &["x"][..])));
    let mut restarted = Vec::new();
    for _ in 0..10 {
        world.edit_item("x");
        for name in world.run_restarter() {
            world.finish_rollout(&name, &world.current(&["x"]));
            restarted.push(name);
        }
        world.now += Duration::from_secs(10);
    }
    assert_eq!(restarted, [names, names].concat());
}

#[test]
fn a_namespace_with_many_failing_rollouts_delays_another_by_one_turn_at_most() {
    let mut world = World::new(
        2,
        &[
            ("dev/a", &["w"]),
            ("dev/b", &["x"]),
            ("dev/c", &["y"]),
            ("dev/d", &["y"]),
            ("prod/a", &["z"]),
        ],
    );
    for title in ["w", "x", "y"] {
        world.edit_item(title);
    }
    assert_eq!(world.run_restarter(), ["dev/a", "dev/b"]);
    world.edit_item("z");
    world.finish_rollout("dev/a", &[("w", 2)]);
    assert_eq!(world.run_restarter(), ["prod/a"]);
}

#[test]
fn a_workload_that_needs_two_busy_items_is_not_passed_over_for_ever() {
    let mut world = World::new(3, &[("a", &["x"]), ("b", &["y"]), ("both", &["x", "y"])]);
    world.edit_item("x");
    world.edit_item("y");
    assert_eq!(world.run_restarter(), ["a", "b"]);
    world.finish_rollout("a", &[("x", 2)]);
    world.edit_item("x");
    assert_eq!(world.run_restarter(), NONE);
    world.finish_rollout("b", &[("y", 2)]);
    world.edit_item("y");
    assert_eq!(world.run_restarter(), ["both"]);
}

#[test]
fn the_first_in_line_is_not_passed_over_for_ever_because_its_namespace_is_busy() {
    let mut world = World::new(
        2,
        &[
            ("a/first", &["x"]),
            ("a/other", &["w"]),
            ("b/1", &["x"]),
            ("b/2", &["x"]),
        ],
    );
    world.edit_item("w");
    assert_eq!(world.run_restarter(), ["a/other"]);
    world.edit_item("x");
    world.finish_rollout("b/1", &world.current(&["x"]));
    // Whenever the namespace has no rollout, the first in line awaits the proof of a new edit.
    for _ in 0..8 {
        let [restarted] = world.run_restarter().try_into().unwrap();
        if restarted == "a/first" {
            return;
        }
        world.wait(5);
        world.edit_item("x");
        world.edit_item("w");
        world.finish_rollout("a/other", &[("w", 1)]);
        assert_eq!(world.run_restarter(), ["a/other"]);
        world.finish_rollout(&restarted, &world.current(&["x"]));
    }
    panic!("the first in line has waited for 40 minutes");
}

#[test]
fn a_workload_that_is_down_is_restarted_ever_less_often() {
    let mut world = World::new(3, &[("a", &["x"])]);
    let mut minutes_of_restarts = Vec::new();
    for minute in 0..40 {
        world.edit_item("x");
        if world.run_restarter() == ["a"] {
            world.start_unavailable_pod("a", &world.current(&["x"]));
            minutes_of_restarts.push(minute);
        }
        world.wait(1);
    }
    // The rollout of minute 8 is the last of its turn, and has its ten minutes.
    assert_eq!(minutes_of_restarts, [0, 1, 2, 4, 8, 19, 29, 39]);
}

#[test]
fn a_change_freeze_in_one_namespace_delays_no_other_and_stays_reported() {
    let frozen: Vec<&'static str> = (0..40).map(|index| &*format!("a/{index}").leak()).collect();
    let names = frozen.into_iter().chain(["b/app"]);
    let uses: Vec<_> = names.map(|name| (name, &["x"][..])).collect();
    let mut world = World::new(1, &uses);
    world.frozen_namespace = Some("a");
    for version in [2, 3] {
        world.edit_item("x");
        assert_eq!(world.run_restarter(), ["b/app"]);
        world.finish_rollout("b/app", &[("x", version)]);
        world.wait(5);
        assert_eq!(world.stuck().matches("change freeze").count(), 40);
    }
    world.frozen_namespace = None;
    assert_eq!(world.run_restarter(), ["a/0"]);
}

#[test]
fn a_namespace_that_cannot_be_watched_is_left_alone_and_stops_no_other() {
    let mut world = World::new(3, &[("a/app", &["x"]), ("b/app", &["x"])]);
    world.unwatched_namespaces.insert("a".into());
    world.edit_item("x");
    assert_eq!(world.run_restarter(), ["b/app"]);
}

#[test]
fn a_long_wait_is_reported() {
    let mut world = World::new(3, &[("a/app", &["x"])]);
    world.unwatched_namespaces.insert("a".into());
    world.edit_item("x");
    for (minutes, wait, reports) in [(0, 0, 0), (30, 1800, 0), (1, 1860, 1)] {
        world.wait(minutes);
        let survey = world.survey();
        assert_eq!((survey.longest_wait, survey.delayed.len()), (wait, reports));
    }
}

#[test]
fn a_record_that_its_owner_keeps_rewriting_cannot_keep_the_slots() {
    let mut world = World::new(1, &[("a/forger", &["x"]), ("b/app", &["y"])]);
    world.start_unavailable_pod("a/forger", &[("x", 1)]);
    world.edit_item("y");
    for minute in 1..=22 {
        let now = unix_seconds(world.now);
        let record = json!({"serial": minute, "started": now, "turn": now, "pending": ["x"]});
        let annotations = &mut world.app("a/forger").deployment["metadata"]["annotations"];
        annotations[RECORD] = record.to_string().into();
        assert_eq!(world.run_restarter() == ["b/app"], minute == 22, "{minute}");
        world.wait(1);
    }
}
