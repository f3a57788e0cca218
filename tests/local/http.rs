//! Requests that are not the usual review, and what the server says about itself.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::server::{Server, review};
use crate::support::{assert_mentions, eventually, injector, pod, run, until};

fn usual() -> Value {
    pod(
        "inject: app",
        "containers: [{name: app, command: [/PRIVATE], env: [{name: OP_SERVICE_ACCOUNT_TOKEN, value: PRIVATE}]}]",
    )
}

#[test]
fn bad_requests_get_a_status_and_a_message() {
    let server = Server::start(&[]);
    let valid = review(&usual()).to_string().into_bytes();
    for (content_type, body, status, part) in [
        ("application/json", vec![], 400, "empty"),
        (
            "application/json",
            b"{\"request\":".to_vec(),
            400,
            "invalid JSON at line 1",
        ),
        (
            "application/json",
            b"{\"request\": {}}".to_vec(),
            400,
            "request.uid",
        ),
        ("application/json", b"null".to_vec(), 400, "request.uid"),
        ("application/json", vec![0xff, 0xfe], 400, "UTF-8"),
        (
            "application/json",
            vec![b'['; 100_000],
            400,
            "AdmissionReview",
        ),
        ("text/plain", valid.clone(), 415, "application/json"),
        ("application/json", vec![b' '; (8 << 20) + 1], 413, "8 MiB"),
        ("Application/JSON; charset=utf-8", valid, 200, "JSONPatch"),
    ] {
        let (found, message) = server.post("/inject", content_type, body);
        assert_eq!(found, status, "{message}");
        assert_mentions(&message, &[part]);
    }
    let refusal = server
        .client
        .post(server.url("/inject"))
        .body("x")
        .send()
        .unwrap();
    assert_eq!(
        refusal.headers()["connection"],
        "close",
        "no client may reuse a refused request's connection"
    );
    let unannounced = reqwest::blocking::Body::new(std::io::Cursor::new(vec![b' '; (8 << 20) + 1]));
    assert_eq!(
        server.post("/inject", "application/json", unannounced).0,
        413
    );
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
        let mut broken = review(&usual());
        broken["request"]["uid"] = "a \"quoted\" uid".into();
        *broken.pointer_mut(pointer).unwrap() = value;
        let denial = server.send("/inject", &broken).denial.unwrap();
        assert!(
            denial.contains(part) && !denial.contains("PRIVATE"),
            "{denial}"
        );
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
        let mut other = review(&usual());
        json_patch::merge(&mut other["request"], &changes);
        let answer = server.send("/inject", &other);
        assert_eq!((answer.denial, &*answer.patch), (None, ""), "{changes}");
    }
}

#[test]
fn each_admission_is_one_log_line_and_one_count() {
    let server = Server::start(&[]);
    let mut unnamed = usual();
    unnamed["metadata"]["name"] = Value::Null;
    unnamed["metadata"]["generateName"] = "web-\n".into();
    server.inject(&unnamed);
    server.denial(&pod(
        "inject: app, command: PRIVATE",
        "containers: [{name: app}]",
    ));
    let log = eventually("the log", || {
        Some(server.log()).filter(|log| log.lines().count() == 3)
    });
    let lines: Vec<Value> = log
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(
        [
            &lines[1]["namespace"],
            &lines[1]["name"],
            &lines[1]["outcome"],
            &lines[2]["reason"]
        ],
        ["apps", "web-\n", "injected", "invalid_setting"]
    );
    assert!(!log.contains("PRIVATE"));
    assert_mentions(
        &server.admin("/metrics").1,
        &[
            "op_injector_admissions_total{webhook=\"inject\",outcome=\"injected\",reason=\"none\"} 1\n",
            "op_injector_admissions_total{webhook=\"inject\",outcome=\"denied\",reason=\"invalid_setting\"} 1\n",
            "op_injector_admission_duration_seconds_count{webhook=\"inject\"} 2\n",
        ],
    );

    let mut from_environment = injector();
    from_environment.env("OP_INJECTOR_LOG_FORMAT", "text");
    let server = Server::start_from(from_environment, &[]);
    server.inject(&unnamed);
    until("the text log", || {
        server
            .log()
            .lines()
            .nth(1)
            .is_some_and(|line| line.contains("outcome=\"injected\""))
    });
}

#[test]
fn after_sigterm_it_goes_on_answering_and_closes_connections() {
    let mut server = Server::start(&["--shutdown-delay=4s"]);
    assert_eq!(
        [server.admin("/healthz").0, server.admin("/readyz").0],
        [200, 200]
    );
    let connection = |server: &Server| {
        let response = server
            .client
            .post(server.url("/inject"))
            .json(&review(&usual()))
            .send()
            .unwrap()
            .error_for_status()
            .unwrap();
        response.headers().get("connection").cloned()
    };
    assert_eq!(connection(&server), None);
    run(
        Command::new("sh").args(["-c", &format!("kill -TERM {}", server.process.id())]),
        "",
    )
    .ok();
    until("draining", || server.admin("/readyz").0 == 503);
    assert_eq!(connection(&server).unwrap(), "close");
    assert_eq!(connection(&server).unwrap(), "close");
    assert!(server.process.wait().unwrap().success());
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
        assert_mentions(
            &run(injector().args(["serve", "--standalone", flag]), "").failure(),
            &[part],
        );
    }
}
