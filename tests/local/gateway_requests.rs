//! What the gateway answers to requests that no fetch would make, and what it logs.

use std::fs::File;
use std::io::Read;

use serde_json::{Value, json};

use crate::support::connect::{Connect, id_of};
use crate::support::gateway::{Gateway, UPSTREAMS, Upstream};
use crate::support::raw::{TlsStream, connector_to};
use crate::support::token_reviews::{AUDIENCE, pod_token};
use crate::support::{PROJECT, assert_mentions, injector, until, yaml};
use crate::volume::LOOPBACK;

const AWKWARD_TITLE: &str = "line\n{\"decision\":\"allowed\"} $(id) --help";

fn account() -> Value {
    let item = |title: &str, value: &str| json!({"title": title, "fields": [{"label": "f", "value": value}]});
    let large = json!({"title": "large", "files": [{"name": "f", "hex": "61".repeat(4 << 20)}]});
    json!([
        {"name": "k8s-a", "items": [item("db", "s3cret of a"), item(AWKWARD_TITLE, "s3cret"), item("who", "TOKEN"), large]},
        {"name": "k8s-b", "items": [item("db", "s3cret of b")]},
    ])
}

fn rules() -> Value {
    yaml("[{name: teams, namespaces: ['*'], vaults: ['k8s-{namespace}']}]")
}

fn start() -> Gateway {
    Gateway::start(Upstream::Connect, &account(), &rules())
}

fn token_of(namespace: &str) -> String {
    pod_token(namespace, "default", "web")
}

fn request_for(reference: &str) -> Value {
    json!({"references": [reference]})
}

#[track_caller]
fn value(gateway: &Gateway, namespace: &str, reference: &str) -> String {
    let (status, answer) = gateway.ask(&token_of(namespace), &request_for(reference));
    let (head, value) = answer.split_once('\n').unwrap();
    assert!(status == 200 && head.contains("served"), "{answer}");
    value.into()
}

/// Sends a request of namespace `a` that announces `length` bytes, and reads nothing.
fn send_raw(gateway: &Gateway, length: usize, body: &str) -> TlsStream {
    let address = format!("{LOOPBACK}:{}", gateway.endpoint.port);
    let connect = connector_to(address, AUDIENCE.into(), &gateway.endpoint.ca);
    connect(&format!(
        "POST /v1/fetch HTTP/1.1\r\nhost: gateway\r\nauthorization: Bearer {}\r\n\
         content-length: {length}\r\n\r\n{body}",
        token_of("a")
    ))
}

fn status_line(stream: &mut TlsStream) -> String {
    let mut start = [0; 12];
    stream.read_exact(&mut start).unwrap();
    String::from_utf8_lossy(&start).into()
}

#[test]
fn only_a_live_pods_token_for_the_gateway_is_accepted() {
    let (gateway, request) = (start(), request_for("op://k8s-a/db/f"));
    let without_token = gateway.post().json(&request).send().unwrap();
    assert_eq!(without_token.status(), 401);
    assert_mentions(&without_token.text().unwrap(), &["no bearer token"]);
    for (token, reason) in [
        ("for-api-server.a.default.web", "audiences"),
        ("expired.a.default.web", "has expired"),
        ("of-no-pod.a.default.web", "bound to no pod"),
        ("of-deleted-pod.a.default.web", "not found"),
        ("test-first", "invalid bearer token"),
    ] {
        let (status, text) = gateway.ask(token, &request);
        assert_eq!(status, 401, "{token}: {text}");
        assert_mentions(&text, &[reason]);
        assert!(!(gateway.log() + &gateway.audit_text()).contains(token));
    }
    let audit = gateway.audit();
    assert_eq!(audit.len(), 6);
    for line in audit {
        assert_eq!(line["refusal"], "unauthenticated");
        assert_eq!(line["namespace"], Value::Null);
    }
    assert!(
        gateway
            .store
            .paths()
            .iter()
            .all(|path| !path.contains("items"))
    );

    let (status, text) = gateway.ask("api-server-fails", &request);
    assert_eq!(status, 503, "{text}");
}

#[test]
fn a_malformed_or_huge_request_is_refused_and_not_quoted() {
    let gateway = start();
    let too_many = json!({"references": vec!["op://k8s-a/db/PRIVATE"; 2001]}).to_string();
    for (body, status, cause) in [
        ("", 400, "not a fetch request"),
        ("PRIVATE", 400, "not a fetch request"),
        (r#"{"references": "PRIVATE"}"#, 400, "line 1"),
        (r#"{"items": [{"vault": "PRIVATE"}]}"#, 400, "line 1"),
        (&"[".repeat(100_000), 400, "not a fetch request"),
        (&too_many, 413, "more than 2000"),
    ] {
        let request = gateway.post().bearer_auth(token_of("a"));
        let response = request.body(body.to_owned()).send().unwrap();
        assert_eq!(response.status(), status);
        let text = response.text().unwrap();
        assert!(text.contains(cause) && !text.contains("PRIVATE"), "{text}");
    }
    let mut announced = send_raw(&gateway, (1 << 20) + 1, "");
    assert_eq!(status_line(&mut announced), "HTTP/1.1 413");

    let audit = gateway.audit();
    assert!(audit.len() == 7 && audit.iter().all(|line| line["pod"] == "web"));
    assert!(!(gateway.log() + &gateway.audit_text()).contains("PRIVATE"));
    assert_eq!(value(&gateway, "a", "op://k8s-a/db/f"), "s3cret of a");
}

#[test]
fn slow_requests_and_unread_answers_of_one_namespace_do_not_keep_another_waiting() {
    let gateway = start();
    let large = request_for("op://k8s-a/large/f").to_string();
    let _unread: Vec<_> = (0..12)
        .map(|_| send_raw(&gateway, large.len(), &large))
        .collect();
    until("the answers to be made", || gateway.audit().len() == 12);
    let mut slow: Vec<_> = (0..20).map(|_| send_raw(&gateway, 100, "{")).collect();
    until("the reviews", || {
        gateway.api_server.mock.requests().len() == 32
    });

    assert_eq!(value(&gateway, "b", "op://k8s-b/db/f"), "s3cret of b");
    assert_eq!(gateway.audit().len(), 13, "it came before any timeout");
    assert_eq!(status_line(&mut slow[0]), "HTTP/1.1 408");
}

#[test]
fn a_title_stays_text_in_the_audit_log_and_reaches_1password_only_as_an_id() {
    for upstream in UPSTREAMS {
        let gateway = Gateway::start(upstream, &account(), &rules());
        let request = json!({"items": [{"vault": "k8s-a", "item": AWKWARD_TITLE}]});
        let (_, answer) = gateway.ask(&token_of("a"), &request);
        assert!(answer.ends_with("\ns3cret"), "{answer}");

        let [mut line] = gateway.audit().try_into().unwrap();
        humantime::parse_rfc3339(line["time"].take().as_str().unwrap()).unwrap();
        line["references"][0]["ageSeconds"].take().as_u64().unwrap();
        let entry = json!({
            "vault": "k8s-a", "item": AWKWARD_TITLE, "field": "*", "decision": "allowed",
            "vaultId": id_of("k8s-a"), "itemId": id_of(AWKWARD_TITLE), "version": 1,
            "rule": "teams", "ageSeconds": null,
        });
        let expected = json!({
            "time": null, "namespace": "a", "serviceAccount": "default", "pod": "web",
            "podUid": "uid-of-web", "node": "node-1", "peer": LOOPBACK, "references": [entry],
        });
        assert_eq!(line, expected);
        let calls = format!("{:?}", gateway.store.requests());
        assert!(calls.contains(&id_of(AWKWARD_TITLE)));
        assert!(
            !calls.contains("k8s-a") && !calls.contains("help"),
            "{calls}"
        );
    }
}

#[test]
fn there_is_no_answer_without_its_audit_line() {
    let store = Connect::start(LOOPBACK, &account());
    let full_disk = Some(File::create("/dev/full").unwrap().into());
    let gateway = Gateway::start_from(injector(), Upstream::Connect, store, &rules(), full_disk);
    let (status, text) = gateway.ask(&token_of("a"), &request_for("op://k8s-a/db/f"));
    assert!(status == 503 && !text.contains("s3cret"), "{text}");
    assert_mentions(&text, &["audit log"]);
}

#[test]
fn a_namespace_cannot_push_the_others_lines_out_of_the_audit_log() {
    let gateway = start();
    let long = format!("op://{0}/{0}/f", "x".repeat(250));
    let flood = json!({"references": vec![long; 2000]});
    let statuses: Vec<u16> = (0..20)
        .map(|_| gateway.ask(&token_of("a"), &flood).0)
        .collect();
    let refused = statuses.iter().filter(|status| **status == 503).count();
    assert!(refused >= 5, "{statuses:?}");
    assert_eq!(value(&gateway, "b", "op://k8s-b/db/f"), "s3cret of b");

    let mut sent = statuses.len() + 1;
    until("room in the log", || {
        sent += 1;
        gateway.ask(&token_of("a"), &json!({})).0 == 200
    });
    let requests_of = |line: &Value| 1 + line["unloggedRefusals"].as_u64().unwrap_or(0);
    assert_eq!(
        gateway.audit().iter().map(requests_of).sum::<u64>(),
        sent as u64
    );
}

#[test]
fn the_gateway_follows_its_token() {
    for upstream in UPSTREAMS {
        let gateway = Gateway::start(upstream, &account(), &rules());
        assert_eq!(value(&gateway, "a", "op://k8s-a/who/f"), "first");
        gateway.set_token("test-second");
        gateway.store.state().edit("who", &[]);
        until("the new token", || {
            value(&gateway, "a", "op://k8s-a/who/f") == "second"
        });
    }
}

#[test]
fn the_admin_port_counts_and_names_nothing() {
    let gateway = start();
    value(&gateway, "a", "op://k8s-a/db/f");
    gateway.ask(&token_of("a"), &request_for("op://k8s-b/db/f"));
    for series in [
        "fetches_total{decision=\"allowed\"}",
        "fetches_total{decision=\"denied\"}",
        "cached_items",
        "rules",
    ] {
        assert_eq!(gateway.metric(series), Some(1), "{series}");
    }
    assert_eq!(gateway.metric("cache_bytes"), Some(1 << 20));
    assert_eq!(yaml(&gateway.admin("/status"))["vaults"], 2);
    assert!(!(gateway.admin("/metrics") + &gateway.admin("/status")).contains("k8s-"));
}

/// The samples are never regenerated. A later gateway may add to the answer's head, because a
/// fetch ignores what it does not know.
#[test]
fn a_stored_request_of_version_1_gets_the_stored_answer() {
    let read = |name: &str| std::fs::read_to_string(format!("{PROJECT}/tests/stored/{name}"));
    let gateway = Gateway::start(Upstream::Connect, &stored_account(), &rules());
    let request = yaml(&read("gateway-request-v1.json").unwrap());
    let (status, answer) = gateway.ask(&token_of("shop"), &request);
    assert_eq!(status, 200);

    let stored = read("gateway-answer-v1").unwrap();
    let [(head, values), (stored_head, stored_values)] =
        [&answer, &stored].map(|text| text.split_once('\n').unwrap());
    assert_eq!(values, stored_values);
    for change in &json_patch::diff(&yaml(stored_head), &yaml(head)).0 {
        let is_wording = ["cause", "remedy"]
            .iter()
            .any(|field| change.path().as_str().ends_with(field));
        let is_addition = matches!(change, json_patch::PatchOperation::Add(_));
        assert!(is_wording || is_addition, "{change}");
    }
}

fn stored_account() -> Value {
    yaml(
        "[{id: v1111111111111111111111111, name: k8s-shop, items: [
          {id: i1111111111111111111111111, title: db, version: 7,
           fields: [{label: password, value: \"two\\nlines\"}, {label: 密码, value: x}],
           files: [{name: ca.pem, hex: '6361'}]}]}]",
    )
}
