//! The restarter does no harm where a restart would fail, and a fault stops only its own part.

use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::install::MAIN;
use crate::harness::rotation::{
    APP, Restarter, RotationFixture, vault, workload, workload_with_secret,
};
use crate::harness::{NODE, api};
use crate::support::connect::{Connect, id_of};
use crate::support::mock::Reply;
use crate::support::{assert_mentions, key, until};

fn deployment(name: &str, item: &str) -> Value {
    workload_with_secret("Deployment", name, item, "")
}

/// A Deployment that has the item `x` in a variable, and the given settings for its files.
fn with_files(name: &str, settings: &str) -> Value {
    let spec = format!("containers: [{{{APP}, env: [{{name: A, value: 'op://v/x/f'}}]}}]");
    workload(
        "Deployment",
        name,
        &format!("inject: app, refresh: 1h, {settings}"),
        &spec,
    )
}

#[test]
fn nothing_is_restarted_whose_new_pods_would_not_be_injected() {
    let fixture = RotationFixture::new("restart-opted-out");
    fixture.start(&[deployment("a", "v/x")]);
    fixture
        .namespace
        .change(&json!({"labels": {"secrets-injection": "disabled"}}));
    let restarter = fixture.restarter();
    restarter.await_polls();
    fixture.change("x", "2");
    restarter.await_polls();
    assert_eq!(fixture.rollouts("a"), 0);
    fixture.await_stuck("a", "a new pod would not be injected");

    drop(restarter);
    fixture
        .namespace
        .change(&json!({"labels": {"secrets-injection": "enabled"}}));
    let _restarter = fixture.restarter();
    fixture.await_value("a", "2");
}

#[test]
fn a_workload_that_an_operator_owns_is_restarted_as_kubectl_does_it() {
    let fixture = RotationFixture::new("restart-owned");
    let owner = fixture
        .namespace
        .add("configmaps", &json!({"metadata": {"name": "operator"}}));
    let mut owned = workload_with_secret("StatefulSet", "owned", "v/x", "");
    owned["metadata"]["ownerReferences"] = json!([{
        "apiVersion": "v1", "kind": "ConfigMap", "name": "operator",
        "uid": owner["metadata"]["uid"], "controller": true,
    }]);
    fixture.start(&[owned]);
    let _restarter = fixture.restarter();
    fixture.change("x", "2");
    fixture.await_value("owned", "2");

    let template = &api::get(&fixture.path("statefulsets/owned"))["spec"]["template"];
    let annotations = &template["metadata"]["annotations"];
    assert!(annotations["kubectl.kubernetes.io/restartedAt"].is_string());
    assert!(annotations[key("last-restarted")].is_null());
}

#[test]
fn a_vault_that_fails_stops_no_restart_for_another_vault() {
    let account = json!([vault("v", &["x"]), vault("w", &["y"])]);
    let fixture = RotationFixture::with(MAIN.namespace("restart-one-vault"), &account);
    fixture.start(&[deployment("a", "v/x"), deployment("b", "w/y")]);
    let own = Connect::with_faults(NODE, None, &account, |request| {
        request
            .path
            .contains(&id_of("w"))
            .then(|| Reply::status(500))
    });
    fixture.change("x", "2");
    own.state().edit("x", &[]);
    let restarter = Restarter::start(&own, &["--namespaces", &fixture.namespace.name]);
    restarter.process.await_log("poll", 1);
    assert_mentions(&restarter.process.log(), &["polling works"]);
    fixture.await_value("a", "2");
    assert_mentions(&restarter.get("status"), &["cannot read vault", "500"]);
}

#[test]
fn a_vault_that_is_replaced_by_another_of_its_name_makes_its_items_outdated() {
    let fixture = RotationFixture::new("restart-new-vault");
    fixture.start(&[deployment("a", "v/x")]);
    {
        let mut state = fixture.connect.state();
        state.account[0]["id"] = id_of("new").into();
        state.item("x")["vault"]["id"] = id_of("new").into();
    }
    let listed = fixture.list(&["--stale"]);
    assert!(
        listed.code == Some(1) && listed.out.contains("deployment/a"),
        "{listed:?}"
    );
}

#[test]
fn a_workload_is_held_while_the_item_of_a_refreshed_file_is_gone() {
    let account = json!([vault("v", &["x"]), vault("w", &["y"])]);
    let fixture = RotationFixture::with(MAIN.namespace("restart-refreshed"), &account);
    fixture.start(&[with_files("a", "file.f: op://w/y/f")]);
    fixture.connect.state().item("y")["title"] = "gone".into();
    fixture.change("x", "2");
    fixture.restarter().await_polls();
    assert_eq!(fixture.rollouts("a"), 0);
    fixture.await_stuck("a", "would not find op://w/y");
}

#[test]
fn a_refreshed_item_past_the_cut_of_a_receipt_restarts_nothing() {
    let titles: Vec<String> = (0..60)
        .map(|index| format!("a-long-title-{index:02}"))
        .collect();
    let settings: Vec<String> = titles
        .iter()
        .map(|title| format!("file.{title}: op://v/{title}/f"))
        .collect();
    let titles: Vec<&str> = titles.iter().map(String::as_str).chain(["x"]).collect();
    let fixture =
        RotationFixture::with(MAIN.namespace("restart-cut"), &json!([vault("v", &titles)]));
    fixture.start(&[with_files("a", &settings.join(", "))]);
    assert_mentions(&fixture.list(&[]).ok(), &["(partial)"]);

    let restarter = fixture.restarter();
    restarter.await_polls();
    fixture.change("a-long-title-59", "2");
    restarter.await_idle();
    assert_eq!(fixture.rollouts("a"), 0);

    // The sidecar's report is not cut as the receipt is.
    let listed = fixture.list(&["--stale", "--item", "op://v/a-long-title-59"]);
    assert!(listed.out.contains("deployment/a"), "{listed:?}");
}

#[test]
fn a_bad_edit_between_two_polls_reaches_only_one_workload() {
    let (fixture, names) = (
        RotationFixture::new("restart-between-polls"),
        ["a", "b", "c"],
    );
    fixture.start(&names.map(|name| deployment(name, "v/x")));
    // A workload counts as ready after ten seconds.
    std::thread::sleep(Duration::from_secs(11));
    fixture.change("x", "2");
    let flags = ["--namespaces", &fixture.namespace.name, "--interval=1h"];
    let restarter = Restarter::start(&fixture.connect, &flags);
    fixture.await_value("a", "2");
    fixture.change("x", "bad");
    restarter.process.await_log("restarting", 2);
    until("the next pass to show the rollout", || {
        restarter.stale("rolling") > 0
    });
    assert_eq!(names.map(|name| fixture.rollouts(name)), [1, 1, 0]);
}

#[test]
fn a_full_quota_stops_a_restart_only_if_it_would_refuse_the_replacement_too() {
    let fixture = RotationFixture::new("restart-quota");
    let mut recreated = deployment("a", "v/x");
    recreated["spec"]["strategy"] = json!({"type": "Recreate"});
    fixture.start(&[recreated]);
    let quota = json!({"metadata": {"name": "q"}, "spec": {"hard": {"pods": "0"}}});
    fixture.namespace.add("resourcequotas", &quota);
    let path = fixture.namespace.path("resourcequotas/q");
    let await_limit = |pods: &str| {
        until("the quota's status", || {
            api::get(&path)["status"]["hard"]["pods"] == pods
        });
    };
    await_limit("0");
    fixture.change("x", "2");
    let restarter = fixture.restarter();
    restarter.await_idle();
    assert_eq!(fixture.rollouts("a"), 0);
    fixture.await_stuck("a", "exceeded quota");
    drop(restarter);

    api::patch(&path, &json!({"spec": {"hard": {"pods": "1"}}}));
    await_limit("1");
    let _restarter = fixture.restarter();
    fixture.await_value("a", "2");
}
