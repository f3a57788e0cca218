//! What the server logs and counts for each review. Users' queries depend on these fields.
//!
//! The server writes a review's line before it sends the answer, so no test waits for the log.

use serde_json::{Value, json};

use crate::registries::{pod_using, registry, server_for};
use crate::support::mock::Reply;
use crate::support::random_pods::{self, INJECTOR_FLAGS, PRIVATE};
use crate::support::registry::Store;
use crate::support::server::{Server, review};
use crate::support::{assert_mentions, injector, pod};

const UID: &str = "705ab4f5-6393-11e8-b7cc-42010a800002";

/// The pod gets one warning, for a container that it lacks. Its name would break a careless log.
fn controllers_pod() -> Value {
    let mut pod = pod(
        "inject: 'app, absent'",
        "containers:
           - name: app
             command: [/PRIVATE]
             env: [{name: OP_SERVICE_ACCOUNT_TOKEN, value: PRIVATE}]",
    );
    pod["metadata"]["name"] = Value::Null;
    pod["metadata"]["generateName"] = "web-\n".into();
    pod
}

fn invalid_pod() -> Value {
    pod("inject: app, command: PRIVATE", "containers: [{name: app}]")
}

fn review_span() -> Value {
    json!({"name": "review", "webhook": "inject", "uid": UID, "namespace": "apps"})
}

/// Checks the form of the two fields whose values vary, and removes them.
fn without_times(mut line: Value) -> Value {
    let fields = line.as_object_mut().unwrap();
    assert!(fields.remove("micros").unwrap().is_u64());
    let timestamp = fields.remove("timestamp").unwrap();
    let timestamp = timestamp.as_str().unwrap();
    assert_eq!(timestamp.len(), "2020-01-01T00:00:00.000000Z".len());
    humantime::parse_rfc3339(timestamp).unwrap();
    line
}

#[test]
fn each_admission_is_one_line_with_its_fields_at_the_top_level() {
    let server = Server::start(&[]);
    server.inject(&controllers_pod());
    let mut dry_run = review(&invalid_pod());
    dry_run["request"]["dryRun"] = true.into();
    let denial = server.send("/inject", &dry_run).denial.unwrap();

    let injected = json!({
        "level": "INFO",
        "message": "admission",
        "webhook": "inject",
        "uid": UID,
        "namespace": "apps",
        "name": "web-\n",
        "outcome": "injected",
        "warnings": 1,
        "span": review_span(),
    });
    let denied = json!({
        "level": "INFO",
        "message": "admission",
        "webhook": "inject",
        "uid": UID,
        "namespace": "apps",
        "name": "test",
        "outcome": "denied",
        "reason": "invalid_setting",
        "dry_run": true,
        "denial": denial,
        "span": review_span(),
    });
    let lines = server.logged("admission").into_iter().map(without_times);
    assert_eq!(lines.collect::<Vec<_>>(), [injected, denied]);

    let log = server.log();
    assert_eq!(log.lines().count(), 3, "only \"listening\" comes first");
    assert!(!log.contains(PRIVATE), "{log}");
}

#[test]
fn each_admission_is_counted_once() {
    let server = Server::start(&[]);
    server.inject(&controllers_pod());
    server.denial(&invalid_pod());
    for labels in [
        r#"webhook="inject",outcome="injected",reason="none""#,
        r#"webhook="inject",outcome="denied",reason="invalid_setting""#,
    ] {
        let series = format!("admissions_total{{{labels}}}");
        assert_eq!(server.metric(&series), Some(1), "{series}");
    }
    let durations = r#"admission_duration_seconds_count{webhook="inject"}"#;
    assert_eq!(server.metric(durations), Some(2));
}

#[test]
fn a_lookups_warning_names_its_review() {
    let (_, forbidden) = registry(Store::serve);
    let location = format!("https://{}/", forbidden.host);
    let (_, mock) = registry(move |_, _| Reply::status(307).with("location", &location));
    let server = server_for(&[&mock], &[]);
    server.denial(&pod_using(&mock, ":1", ""));

    let warning = &server.logged("a registry leads to a host that is not allowed")[0];
    assert_eq!(warning["host"], forbidden.host);
    assert_eq!(warning["span"], review_span());
}

#[test]
fn a_text_log_also_has_one_line_for_each_admission() {
    let mut command = injector();
    command.env("OP_INJECTOR_LOG_FORMAT", "text");
    let server = Server::start_from(command, &[]);
    server.inject(&controllers_pod());

    let log = server.log();
    let lines: Vec<&str> = log.lines().collect();
    assert_eq!(lines.len(), 2, "{log}");
    assert_mentions(lines[1], &[" admission ", "outcome=\"injected\""]);
}

#[test]
fn random_pods_leave_no_private_text_in_the_log() {
    let server = Server::start(&INJECTOR_FLAGS);
    let mut reviews = 0;
    let mut private_pods = 0;
    for seed in 0..1000 {
        let pod = random_pods::pod(seed);
        if pod.to_string().contains(PRIVATE) {
            private_pods += 1;
        }
        let answer = server.admit(&pod);
        reviews += 1;
        if answer.denial.is_none() {
            server.admit(&answer.pod);
            reviews += 1;
        }
    }
    assert!(private_pods > 500, "{private_pods} pods had private text");
    assert_eq!(server.logged("admission").len(), reviews);
    assert!(!server.log().contains(PRIVATE));
}
