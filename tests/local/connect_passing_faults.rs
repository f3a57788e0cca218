//! Replies of a Connect server that are wrong for a moment. None may reach an app.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};

use crate::app_pod::AppPod;
use crate::support::connect::{Connect, id_of};
use crate::support::mock::Reply;
use crate::support::parallel::in_parallel;
use crate::support::{assert_mentions, yaml};
use crate::volume::LOOPBACK;

const FILES: [(&str, &str); 2] = [
    ("file.password", "op://v/i/password"),
    ("file.key", "op://v/i/tls.key"),
];
/// Gives the wait for a server 2 seconds.
const SHORT: [&str; 2] = ["--time-limit", "8"];

type MakeReply = fn() -> Reply;

fn account() -> Value {
    yaml(
        "[{name: v, items: [{title: i, version: 5, fields: [{label: password, value: current}],
           files: [{name: tls.key, hex: '6b6579'}]}]}]",
    )
}

fn item(id: &str, vault: &str, version: u64) -> Reply {
    let fields = json!([{"id": "p", "label": "password", "value": "s3cret of another"}]);
    let item = json!({"id": id, "vault": {"id": vault}, "version": version, "fields": fields});
    Reply::ok(item.to_string())
}

/// Answers the first `count` requests whose paths end in `route` with `reply`.
fn failing(route: String, count: usize, reply: MakeReply) -> Connect {
    let failures = AtomicUsize::new(0);
    Connect::with_faults(LOOPBACK, None, &account(), move |request| {
        (request.path.ends_with(&route) && failures.fetch_add(1, SeqCst) < count).then(reply)
    })
}

/// Each case has a route, its wrong reply, and the message if that reply never stops.
fn wrong_replies() -> Vec<(String, MakeReply, &'static str)> {
    vec![
        ("/vaults".into(), || Reply::status(408), "has not synced"),
        ("/vaults".into(), || Reply::status(403), "answers 403"),
        ("%22".into(), || Reply::status(403), "token's scope"),
        (id_of("i"), || Reply::status(403), "token's scope"),
        (id_of("i"), || Reply::status(408), "has not synced"),
        (
            id_of("i"),
            || item(&id_of("other"), &id_of("v"), 5),
            "another item",
        ),
        (
            id_of("i"),
            || item(&id_of("i"), &id_of("other"), 5),
            "another item",
        ),
        (
            id_of("i"),
            || item(&id_of("i"), &id_of("v"), 4),
            "an older version",
        ),
        ("/content".into(), || Reply::ok(""), "wrong size"),
        ("/content".into(), || Reply::ok("longer"), "wrong size"),
        ("/content".into(), || Reply::status(500), "answers 500"),
    ]
}

#[test]
fn a_wrong_reply_that_passes_is_asked_for_again() {
    in_parallel(wrong_replies(), |(route, reply, cause)| {
        let connect = failing(route, 1, reply);
        let app = AppPod::with_connect(&connect.url, &[], &FILES);
        let ran = app.fetch();
        let files = ["password", "key"].map(|name| fs::read_to_string(app.path(name)).ok());
        assert_eq!(
            files,
            [Some("current".into()), Some("key".into())],
            "{cause}: {ran:?}"
        );
    });
}

#[test]
fn a_wrong_reply_that_lasts_is_named_and_never_delivered() {
    in_parallel(wrong_replies(), |(route, reply, cause)| {
        let connect = failing(route, usize::MAX, reply);
        let app = AppPod::with_connect(&connect.url, &[], &FILES);
        assert_mentions(&app.fetch_with_flags(&SHORT).failure(), &[cause]);
        assert_eq!(app.files(), ["..failed"]);
    });
}

#[test]
fn a_broken_attachment_is_named() {
    let cases = [
        (FILES[1], ["cannot fetch file key: ", "op://v/i/tls.key"]),
        (
            ("files-from-item", "op://v/i"),
            ["item 1 of files-from-item: ", "attachment \"tls.key\""],
        ),
    ];
    in_parallel(cases, |(setting, expected)| {
        let connect = failing("/content".into(), usize::MAX, || Reply::status(500));
        let app = AppPod::with_connect(&connect.url, &[], &[setting]);
        assert_mentions(&app.fetch_with_flags(&SHORT).failure(), &expected);
    });
}

#[test]
fn sixty_titles_in_another_case_are_found_among_20000_similar_ones() {
    let fields = json!([{"label": "f", "value": "found"}]);
    // Real summaries have ids of their editors, times, tags and URLs, and take about 500 bytes.
    let item = |index| json!({"title": format!("Key-{index:05}"), "tags": ["t".repeat(300)], "fields": fields});
    let items: Vec<Value> = (0..20_000).map(item).collect();
    let connect = Connect::start(LOOPBACK, &json!([{"name": "v", "items": items}]));
    let references: Vec<String> = (0..60)
        .map(|index| format!("{{{{ op://v/key-{:05}/f }}}}", index * 331))
        .collect();
    let app = AppPod::with_connect(&connect.url, &[], &[("template.t", &references.concat())]);
    app.fetch().ok();
    assert_eq!(
        fs::read_to_string(app.path("t")).unwrap(),
        "found".repeat(60)
    );
}
