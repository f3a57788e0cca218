//! The restarter and `list`, with real rollouts, while things go wrong.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::{Value, json};

use crate::harness::install::MAIN;
use crate::harness::rotation::{
    APP, Restarter, RotationFixture, vault, workload, workload_with_secret,
};
use crate::harness::{NODE, api};
use crate::support::connect::{Connect, id_of};
use crate::support::mock::{Mock, Reply};
use crate::support::{assert_mentions, items, key, until, yaml};

fn deployment(name: &str, item: &str) -> Value {
    workload_with_secret("Deployment", name, item, "")
}

/// Keeps pods between their fetch and their start.
struct Gate {
    is_open: Arc<AtomicBool>,
    mock: Mock,
}

impl Gate {
    fn closed() -> Self {
        let is_open = Arc::new(AtomicBool::new(false));
        let own = is_open.clone();
        Self {
            is_open,
            mock: Mock::start(NODE, None, move |_| {
                Reply::status(if own.load(Relaxed) { 200 } else { 503 })
            }),
        }
    }

    fn set(&self, is_open: bool) {
        self.is_open.store(is_open, Relaxed);
    }

    fn deployment(&self, name: &str, settings: &str) -> Value {
        let wait = format!(
            "until wget -qO- http://{}/{name}/$HOSTNAME; do sleep 1; done",
            self.mock.host
        );
        let spec = format!(
            "initContainers: [{{name: gate, command: [sh, -c, '{wait}']}}], containers: [{{{APP}, env: [{{name: A, value: 'op://v/x/f'}}]}}]"
        );
        workload(
            "Deployment",
            name,
            &format!("inject: app, injector-init-first: 'true', {settings}"),
            &spec,
        )
    }

    fn await_pods(&self, count: usize) {
        until("pods to reach the gate", || {
            let paths = self.mock.requests().into_iter().map(|request| request.path);
            paths.collect::<std::collections::BTreeSet<_>>().len() >= count
        });
    }
}

#[test]
fn each_kind_and_mode_rolls_once_for_a_change_and_the_others_not_at_all() {
    let fixture = RotationFixture::new("restart-kinds");
    fixture
        .namespace
        .change(&json!({"annotations": {key("auto-restart"): "true"}}));
    fixture.namespace.add(
        "configmaps",
        &json!({"metadata": {"name": "c"}, "data": {"A": "op://v/x/f"}}),
    );
    let spec = format!("containers: [{{{APP}, envFrom: [{{configMapRef: {{name: c}}}}]}}]");
    let mut imported = workload("Deployment", "imported", "inject: app", &spec);
    imported["metadata"]["annotations"] = Value::Null;
    let mut masked = workload_with_secret("DaemonSet", "run", "v/x", "mode: run, masking: 'false'");
    masked["spec"]["template"]["spec"]["containers"][0]["startupProbe"] = Value::Null;
    fixture.start(&[
        imported,
        masked,
        workload_with_secret("StatefulSet", "by-op", "v/x", "resolver: op"),
        workload_with_secret("Deployment", "opted-out", "v/x", "auto-restart: 'false'"),
        deployment("other-item", "v/y"),
    ]);
    let rollouts = || {
        ["imported", "run", "by-op", "opted-out", "other-item"].map(|name| fixture.rollouts(name))
    };
    let restarter = fixture.restarter();
    restarter.await_polls();
    assert_eq!(rollouts(), [0; 5]);
    let listed = yaml(&fixture.list(&["--item", "op://v/x", "-o", "json"]).ok());
    let row = |row: &Value| {
        format!(
            "{} {} {} {}",
            row["name"], row["modes"], row["tokenSecrets"], row["autoRestart"]
        )
        .replace('"', "")
    };
    assert_eq!(
        items(&listed["workloads"])
            .iter()
            .map(row)
            .collect::<Vec<_>>(),
        [
            "run [run] [op] true",
            "imported [isolated] [op] true",
            "opted-out [isolated] [op] false",
            "by-op [isolated] [op] true"
        ]
    );

    fixture.change("x", "2");
    for name in ["imported", "run", "by-op"] {
        fixture.await_value(name, "2");
    }
    restarter.await_idle();
    assert_eq!(rollouts(), [1, 1, 1, 0, 0]);
    assert_eq!(
        ["manual", "stuck"].map(|state| restarter.stale(state)),
        [1, 0]
    );
    assert_eq!(
        fixture.events("by-op", "ItemChanged"),
        ["restarting, as op://v/x changed in 1Password"]
    );

    let paths: Vec<String> = fixture
        .connect
        .requests()
        .into_iter()
        .filter(|request| request.header("authorization").ends_with("restarter"))
        .map(|request| request.path)
        .collect();
    let lists = [
        "/v1/vaults".into(),
        format!("/v1/vaults/{}/items", id_of("v")),
    ];
    assert!(
        lists.iter().all(|list| paths.contains(list)),
        "it reads both lists"
    );
    assert!(
        paths.iter().all(|path| lists.contains(path)),
        "it reads no item"
    );
}

#[test]
fn a_change_waits_out_an_outage_and_a_missing_item() {
    let fixture = RotationFixture::new("restart-outages");
    fixture.start(&[deployment("a", "v/x")]);
    let restarter = fixture.restarter();
    restarter.await_polls();
    let faults = || yaml(&restarter.get("status"))["faults"].to_string();
    for (status, cause) in [(429, "429"), (401, "token"), (503, "503")] {
        fixture.connect.state().outage = Some(status);
        fixture.change("x", "2");
        until(&format!("a fault that says {cause:?}"), || {
            faults().contains(cause)
        });
        assert_eq!(
            (restarter.get("readyz"), fixture.rollouts("a")),
            ("ok\n".into(), 0)
        );
    }
    assert!(
        restarter.metric("last_good_poll_age_seconds") > 2
            && !restarter.process.log().contains("test-restarter")
    );
    fixture.connect.state().outage = None;
    fixture.await_value("a", "2");
    restarter.await_idle();
    assert_eq!((fixture.rollouts("a"), faults()), (1, "[]".into()));

    fixture.connect.state().item("x")["title"] = "gone".into();
    restarter.await_polls();
    assert_eq!(fixture.rollouts("a"), 1);
    until("an Event", || {
        fixture
            .events("a", "ItemMissing")
            .concat()
            .contains("would not find op://v/x")
    });
    assert_mentions(
        &fixture.list(&["--stale"]).err,
        &["op://v/x is not checked", "deployment/a"],
    );
    assert_mentions(
        &fixture.list(&["--stale", "--item", "op://v/x"]).failure(),
        &["cannot tell"],
    );

    // The item is made again under its title, so it has another id and a lower version.
    let again = json!({"title": "x", "id": id_of("again"), "version": 1, "tags": ["operator.1password.io:ignore-secret"]});
    json_patch::merge(fixture.connect.state().edit("gone", &[("f", "3")]), &again);
    restarter.await_polls();
    assert_eq!((fixture.rollouts("a"), restarter.stale("manual")), (1, 1));
    fixture.connect.state().item("x")["tags"] = json!([]);
    fixture.await_value("a", "3");
    restarter.await_idle();
    assert_eq!(fixture.rollouts("a"), 2);
}

#[test]
fn list_waits_for_an_item_under_any_name_and_not_for_a_misspelt_one() {
    let fixture = RotationFixture::new("list-names");
    let reader = "containers: [{name: app, command: [sh, -c, 'echo 1; exec sleep 9999']}]";
    let refreshed = workload(
        "Deployment",
        "refreshed",
        "inject: app, file.f: op://v/x/f, refresh: 1h",
        reader,
    );
    fixture.start(&[
        deployment("by-id", &format!("{}/{}", id_of("v"), id_of("x"))),
        refreshed,
    ]);
    fixture.change("x", "2");
    for item in ["op://v/x", "op://v"] {
        let stale = fixture.list(&["--stale", "--item", item]);
        assert_eq!(stale.code, Some(1));
        assert_mentions(&stale.out, &["deployment/by-id", "deployment/refreshed"]);
    }
    assert_mentions(
        &fixture.list(&["--stale", "--item", "op://v/z"]).failure(),
        &["no such item"],
    );
    assert_mentions(
        &fixture.list(&["--stale", "--item", "op://w/x"]).failure(),
        &["no such vault"],
    );
    let unused = fixture.list(&["--stale", "--item", "op://v/y"]);
    assert!(
        unused.code == Some(0) && unused.err.contains("no workload here"),
        "{unused:?}"
    );
}

#[test]
fn a_killed_restarter_and_then_two_at_once_roll_each_workload_once() {
    let (fixture, names) = (RotationFixture::new("restart-twice"), ["a", "b", "c"]);
    fixture.start(&names.map(|name| deployment(name, "v/x")));
    let first = fixture.restarter();
    fixture.change("x", "2");
    first.process.await_log("restarting", 1);
    drop(first);

    let both = [fixture.restarter(), fixture.restarter()];
    for name in names {
        fixture.await_value(name, "2");
    }
    both.iter().for_each(Restarter::await_idle);
    assert_eq!(names.map(|name| fixture.rollouts(name)), [1; 3]);
    let started = both
        .iter()
        .map(|restarter| restarter.metric("rollouts_total{outcome=\"started\"}"));
    assert_eq!(started.sum::<u64>(), 2);
}

#[test]
fn a_bad_secret_stops_at_the_first_workload_until_it_is_mended() {
    let fixture = RotationFixture::new("restart-bad");
    let mut first = deployment("a", "v/x");
    first["spec"]["progressDeadlineSeconds"] = 15.into();
    fixture.start(&[first, deployment("b", "v/x")]);
    let restarter = fixture.restarter();
    fixture.change("x", "bad");
    fixture.await_stuck(
        "b",
        "held back, as the rollout of Deployment restart-bad/a for op://v/x is not ready",
    );
    drop(restarter);
    let restarter = fixture.restarter();
    restarter.await_polls();
    assert_eq!(
        (
            fixture.rollouts("a"),
            fixture.rollouts("b"),
            restarter.stale("stuck")
        ),
        (1, 0, 2)
    );

    fixture.change("x", "3");
    fixture.await_value("a", "3");
    fixture.await_value("b", "3");
    restarter.await_idle();
    assert_eq!((fixture.rollouts("a"), fixture.rollouts("b")), (2, 1));
}

#[test]
fn a_reverted_annotation_is_not_written_again() {
    let (fixture, gate) = (RotationFixture::new("restart-reverted"), Gate::closed());
    gate.set(true);
    fixture.start(&[gate.deployment("a", "")]);
    gate.set(false);
    let restarter = fixture.restarter();
    fixture.change("x", "2");
    gate.await_pods(2);
    let revert =
        json!({"spec": {"template": {"metadata": {"annotations": {key("last-restarted"): null}}}}});
    api::patch(&fixture.path("deployments/a"), &revert);
    fixture.await_stuck("a", "restart it yourself");
    drop(restarter);
    fixture.restarter().await_polls();
    fixture.await_value("a", "1");
    assert_eq!(fixture.rollouts("a"), 1);
}

#[test]
fn no_change_is_missed_between_a_fetch_and_a_start_or_during_a_rollout() {
    for resolver in ["connect", "op"] {
        let (fixture, gate) = (
            RotationFixture::new(&format!("restart-between-{resolver}")),
            Gate::closed(),
        );
        fixture.add(&gate.deployment("a", &format!("resolver: {resolver}")));
        gate.await_pods(1);
        fixture.change("x", "2");
        gate.set(true);
        fixture.await_value("a", "1");

        gate.set(false);
        let restarter = fixture.restarter();
        gate.await_pods(2);
        fixture.change("x", "3");
        gate.await_pods(3);
        fixture.change("x", "4");
        gate.set(true);
        fixture.await_value("a", "4");
        restarter.await_polls();
        assert_eq!(
            (fixture.rollouts("a"), restarter.stale("stuck")),
            (3, 0),
            "{resolver}"
        );
    }
}

#[test]
fn a_connect_server_that_lags_causes_no_needless_rollout_and_hides_no_change() {
    let fixture = RotationFixture::new("restart-lag");
    let own = Connect::start(NODE, &json!([vault("v", &["x", "y"])]));
    fixture.change("x", "1");
    fixture.start(&[
        deployment("a", "v/x"),
        workload_with_secret("Deployment", "by-op", "v/y", "resolver: op"),
    ]);
    let restarter = Restarter::start(
        &own,
        &["--namespaces", &fixture.namespace.name, "--interval=1s"],
    );

    // The restarter's server is behind the pod's, and then catches up.
    restarter.await_polls();
    own.state().edit("x", &[]);
    restarter.await_polls();
    assert_eq!(fixture.rollouts("a"), 0);

    // The pod's server is behind the restarter's server.
    own.state().edit("x", &[]);
    fixture.await_stuck("a", "Connect lags");

    // Both servers were behind during the fetch of a pod whose receipt has no version.
    fixture.change("y", "2");
    own.state().edit("y", &[])["updatedAt"] = "2026-01-02T03:04:06Z".into();
    fixture.await_value("by-op", "2");
    restarter.await_idle();
    assert_eq!((fixture.rollouts("a"), fixture.rollouts("by-op")), (1, 1));
}

/// A workload that is not injected, and whose own init container writes a forged receipt.
fn forging(name: &str, receipt: &str) -> Value {
    let spec =
        "initContainers: [{name: op-fetch-app, command: [sh, -c, 'printf \"$R\" >/dev/termination-log', /op/bin]}],
        containers: [{name: app, command: [sh, -c, 'echo 1; exec sleep 9999']}]";
    let mut forger = workload("Deployment", name, "", spec);
    forger["spec"]["template"]["spec"]["initContainers"][0]["env"] =
        json!([{"name": "R", "value": receipt}]);
    forger
}

#[test]
fn a_receipt_that_is_cut_short_forged_or_malformed_harms_nothing() {
    const LAST: &str = "the-item-that-comes-last-and-is-too-long-to-fit";
    let titles: Vec<String> = (0..60)
        .map(|index| format!("an item with a long title {index:02}"))
        .collect();
    let titles: Vec<&str> = titles.iter().map(String::as_str).chain([LAST]).collect();
    let fixture = RotationFixture::with(
        MAIN.namespace("restart-receipts"),
        &json!([vault("v", &titles), vault("w", &["y"])]),
    );
    let mut long = deployment("long", &format!("v/{LAST}"));
    let env = long["spec"]["template"]["spec"]["containers"][0]["env"]
        .as_array_mut()
        .unwrap();
    env.extend(titles.iter().enumerate().map(
        |(index, title)| json!({"name": format!("V{index}"), "value": format!("op://v/{title}/f")}),
    ));
    let vaults = (0..100)
        .map(|index| format!("op://vault {index}/y\n"))
        .collect::<Vec<_>>()
        .concat();
    let forged = format!(
        "op-injector receipt 1: fetched 2020-01-01T00:00:00Z, items: 101\nop://w/y\n{vaults}"
    );
    let malformed = r"op-injector receipt 1: fetched \377\033[2J, items: -1\nop://w/y\n";
    fixture.start(&[
        long,
        forging("forged", &forged),
        forging("malformed", malformed),
        deployment("honest", "w/y"),
    ]);
    let receipt = &fixture.pods("long")[0]["status"]["initContainerStatuses"][0]["state"]["terminated"]
        ["message"];
    assert!(
        receipt
            .as_str()
            .is_some_and(|text| text.contains("title 00") && !text.contains(LAST)),
        "{receipt}"
    );
    assert_mentions(
        &fixture.list(&["--item", &format!("op://v/{LAST}")]).ok(),
        &["deployment/long", "(partial)"],
    );

    let restarter = fixture.restarter();
    fixture.await_stuck("forged", "might not find their items");
    fixture.change(LAST, "2");
    fixture.await_value("long", "2");
    restarter.await_polls();
    assert_eq!(
        ["long", "forged", "malformed", "honest"].map(|name| fixture.rollouts(name)),
        [1, 0, 0, 0]
    );
    let (requests, polls) = (
        restarter.metric("requests_total"),
        restarter.metric("polls_total{outcome=\"good\"}"),
    );
    assert!(
        polls > 0
            && (polls..=3 * polls).contains(&requests)
            && restarter.metric("unreadable_vaults") == 100,
        "{requests} in {polls} polls"
    );
}
