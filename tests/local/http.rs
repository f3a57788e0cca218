//! Requests that are not the usual review, and how the server starts and stops.

use std::io::Cursor;
use std::process::Command;

use reqwest::blocking::Body;
use serde_json::{Value, json};

use crate::support::server::{Server, refusals, review};
use crate::support::{assert_mentions, injector, pod, run, until};

const JSON: &str = "application/json";
const MAX_BODY_BYTES: usize = 8 << 20;

fn ordinary_review() -> Value {
    review(&pod(
        "inject: app",
        "containers: [{name: app, command: [/app]}]",
    ))
}

#[test]
fn a_body_that_is_not_a_review_gets_400_and_the_cause() {
    let server = Server::start(&[]);
    let cases: [(&[u8], &str); 6] = [
        (b"", "empty"),
        (br#"{"request":"#, "invalid JSON at line 1"),
        (br#"{"request": {}}"#, "request.uid"),
        (b"null", "request.uid"),
        (b"\xff\xfe", "UTF-8"),
        (&vec![b'['; 100_000], "AdmissionReview"),
    ];
    for (body, cause) in cases {
        let (status, message) = server.post("/inject", JSON, body.to_vec());
        assert_eq!(status, 400, "{message}");
        assert_mentions(&message, &[cause]);
    }
    assert_eq!(refusals(&server.metrics(), &["malformed"]), Some(6));
}

#[test]
fn the_content_type_must_be_json_in_any_spelling() {
    let server = Server::start(&[]);
    for (content_type, expected_status, part) in [
        ("text/plain", 415, JSON),
        ("Application/JSON; charset=utf-8", 200, "JSONPatch"),
    ] {
        let body = ordinary_review().to_string();
        let (status, message) = server.post("/inject", content_type, body);
        assert_eq!(status, expected_status, "{message}");
        assert_mentions(&message, &[part]);
    }
    assert_eq!(refusals(&server.metrics(), &["content_type"]), Some(1));
}

#[test]
fn a_body_over_the_limit_gets_413_whether_or_not_its_size_is_announced() {
    let server = Server::start(&[]);
    let bytes = vec![b' '; MAX_BODY_BYTES + 1];
    let announced = Body::from(bytes.clone());
    let unannounced = Body::new(Cursor::new(bytes));
    for body in [announced, unannounced] {
        let (status, message) = server.post("/inject", JSON, body);
        assert_eq!(status, 413, "{message}");
        assert_mentions(&message, &["8 MiB"]);
    }
    assert_eq!(refusals(&server.metrics(), &["too_large"]), Some(2));
}

#[test]
fn a_refusal_tells_the_client_not_to_reuse_the_connection() {
    let server = Server::start(&[]);
    let request = server.client.post(server.url("/inject")).body("x");
    assert_eq!(request.send().unwrap().headers()["connection"], "close");
}

#[test]
fn a_readable_uid_always_gets_a_review() {
    let server = Server::start(&[]);
    for (pointer, value, part) in [
        ("/request/object", Value::Null, "no request.object"),
        ("/request/object", json!("text"), "request.object"),
        (
            "/request/object/spec/containers/0/command",
            json!("PRIVATE"),
            "request.object.spec.containers[0].command",
        ),
        ("/request/operation", json!(5), "request.operation"),
    ] {
        let mut broken = ordinary_review();
        broken["request"]["uid"] = "a \"quoted\" uid".into();
        *broken.pointer_mut(pointer).unwrap() = value;
        let denial = server.send("/inject", &broken).denial.unwrap();
        assert_mentions(&denial, &[part]);
        assert!(!denial.contains("PRIVATE"), "{denial}");
    }
}

#[test]
fn anything_but_a_pod_create_is_allowed_unchanged() {
    let server = Server::start(&[]);
    for changes in [
        json!({"operation": "UPDATE"}),
        json!({"operation": "DELETE", "object": null}),
        json!({"subResource": "ephemeralcontainers"}),
        json!({"kind": {"group": "apps", "kind": "Deployment"}}),
        json!({"kind": {"group": "example.com"}, "object": {"spec": 7}}),
    ] {
        let mut other = ordinary_review();
        json_patch::merge(&mut other["request"], &changes);
        let answer = server.send("/inject", &other);
        assert_eq!((answer.denial, &*answer.patch), (None, ""), "{changes}");
    }
}

fn send_sigterm(server: &Server) {
    let script = format!("kill -TERM {}", server.process.id());
    run(Command::new("sh").args(["-c", &script]), "").ok();
}

/// Sends a review that must succeed, and returns whether the answer closes its connection.
fn answer_closes_connection(server: &Server) -> bool {
    let request = server.client.post(server.url("/inject"));
    let response = request.json(&ordinary_review()).send().unwrap();
    assert_eq!(response.status(), 200);
    let header = response.headers().get("connection");
    header.is_some_and(|value| value == "close")
}

#[test]
fn after_sigterm_the_server_goes_on_answering_and_closes_connections() {
    // The test ends the server, and never waits for this delay.
    let server = Server::start(&["--shutdown-delay=1h"]);
    assert_eq!(server.admin("/healthz").0, 200);
    assert_eq!(server.admin("/readyz").0, 200);
    assert!(!answer_closes_connection(&server));

    send_sigterm(&server);
    until("draining", || server.admin("/readyz").0 == 503);
    // The first review goes over the connection that was kept, and the second over a new one.
    assert!(answer_closes_connection(&server));
    assert!(answer_closes_connection(&server));
    assert_eq!(server.admin("/healthz").0, 200);
}

#[test]
fn after_the_shutdown_delay_the_server_exits_with_success() {
    let mut server = Server::start(&["--shutdown-delay=50ms"]);
    send_sigterm(&server);
    assert!(server.process.wait().unwrap().success());
    assert_eq!(server.logged("draining")[0]["delay"], "50ms");
    assert_eq!(server.logged("stopped")[0]["finished"], true);
}

#[test]
fn bad_flags_stop_the_start() {
    for (flag, part) in [
        ("--default=mdoe=run", "did you mean \"mode\"?"),
        ("--default=version=2 beta", "image tag"),
        ("--default=inject=*", "pods only"),
        ("--default=env.OP_CONNECT_TOKEN=x", "connect-secret"),
        ("--insecure-registry=http://a.example", "no scheme"),
        ("--ca-lifetime=5s", "from 1m"),
        ("--init-run-as-user=0", "above 0"),
    ] {
        let error = run(injector().args(["serve", "--standalone", flag]), "").failure();
        assert_mentions(&error, &[part]);
    }
}
