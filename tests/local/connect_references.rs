//! What each kind of reference gives with `resolver: connect` and the gateway, and how many requests that takes.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};

use crate::app_pod::AppPod;
use crate::support::connect::{Connect, id_of};
use crate::support::resolvers::{Resolver, account_with, connect_and_gateways, gateways};
use crate::support::{assert_mentions, until, yaml};
use crate::volume::LOOPBACK;

const TITLE_LIKE_AN_ID: &str = "abcdefghijklmnopqrstuvwxyz";
const ONE: &str = "a1111111111111111111111111";
const TWO: &str = "a2222222222222222222222222";

fn account() -> Value {
    yaml(&format!(
        "
- name: Shop Prod
  items:
  - title: Database
    laterAddition: {{a: [1]}}
    sections: [{{id: s1, label: Replica}}, {{id: add more}}, {{id: s2, label: Twin}}, {{id: s3, label: Twin}}]
    fields:
    - {{id: r, label: password, value: of-replica, section: {{id: s1}}}}
    - {{id: password, label: Passwort, purpose: PASSWORD, type: CONCEALED, value: main}}
    - {{label: host, value: replica.db, type: NEW_KIND, section: {{id: s1}}}}
    - {{label: extra, value: more, section: {{id: add more}}}}
    - {{label: unlisted, value: found, section: {{id: s9, label: Unlisted}}}}
    - {{id: notesPlain, label: notesPlain, value: ''}}
    - {{label: code, type: OTP, value: 'otpauth://totp/x', totp: '123456'}}
    - {{label: key, value: lower}}
    - {{label: KEY, value: upper}}
    - {{id: first, label: port, value: s3cret, section: {{id: s1}}}}
    - {{id: second, label: port, value: s3cret, section: {{id: s2}}}}
    - {{id: as-field, label: both, value: s3cret}}
    files:
    - {{name: ca.pem, hex: '6361'}}
    - {{id: {ONE}, name: ca.pem, hex: '7265706c696361', section: {{id: s1}}}}
    - {{name: both, hex: '00'}}
    - {{name: binary, hex: '610062'}}
    - {{name: empty, hex: ''}}
  - {{id: {ONE}, title: twice}}
  - {{id: {TWO}, title: twice, fields: [{{label: f, value: second}}]}}
  - {{title: {TITLE_LIKE_AN_ID}, fields: [{{label: f, value: by-title}}]}}
  - {{id: {}, title: again, state: ARCHIVED, fields: [{{label: f, value: s3cret}}]}}
  - {{title: again, fields: [{{label: f, value: current}}]}}
  - {{title: deleted, state: DELETED, fields: [{{label: f, value: s3cret}}]}}
  - {{title: api, fields: [{{label: f, value: lower}}]}}
  - {{title: API, fields: [{{label: f, value: upper}}]}}
  - {{title: bare, sections: null, fields: null, files: null}}
- {{id: {ONE}, name: alike}}
- {{id: {TWO}, name: alike}}
- {{name: private, outOfScope: true}}",
        id_of("old")
    ))
}

fn read(resolver: &Resolver, reference: &str) -> Result<String, String> {
    let app = AppPod::with_resolver(resolver, &[], &[("file.f", reference)]);
    let ran = app.fetch();
    fs::read_to_string(app.path("f")).map_err(|_| ran.failure())
}

#[test]
fn names_ids_sections_and_attributes_find_their_value() {
    for resolver in connect_and_gateways(&account()) {
        assert_each_spelling_finds_its_value(&resolver);
    }
}

fn assert_each_spelling_finds_its_value(resolver: &Resolver) {
    let by_ids = format!(
        "op://{}/{}/s1/{}",
        id_of("Shop Prod"),
        id_of("Database"),
        id_of("host")
    );
    assert_eq!(read(resolver, &by_ids).as_deref(), Ok("replica.db"));
    if let Resolver::Connect(connect) = resolver {
        assert_eq!(connect.paths().len(), 2, "ids need no search");
    }
    assert_eq!(
        read(resolver, "op://shop prod/DATABASE/replica/HOST").as_deref(),
        Ok("replica.db")
    );

    for (rest, expected) in [
        ("Database/password", "main"),
        ("Database/Passwort", "main"),
        ("Database/Replica/password", "of-replica"),
        ("Database/host", "replica.db"),
        ("Database/extra", "more"),
        ("Database/add more/extra", "more"),
        ("Database/Unlisted/unlisted", "found"),
        ("Database/notesPlain", ""),
        ("Database/key", "lower"),
        ("Database/KEY", "upper"),
        ("Database/ca.pem", "ca"),
        ("Database/Replica/ca.pem", "replica"),
        (&format!("Database/{ONE}"), "replica"),
        ("Database/binary", "a\0b"),
        ("Database/empty", ""),
        ("Database/code", "otpauth://totp/x"),
        ("Database/code?attribute=otp", "123456"),
        ("Database/code?attr=OTP", "123456"),
        ("Database/Passwort?attribute=id", "password"),
        ("Database/password?attribute=value", "main"),
        ("Database/password?attribute=type", "concealed"),
        ("Database/password?attribute=purpose", "password"),
        ("Database/ca.pem?attribute=content", "ca"),
        ("Database/ca.pem?attribute=size", "2"),
        ("Database/ca.pem?attribute=type", "file"),
        ("Database/CA.PEM?attribute=name", "ca.pem"),
        ("Database/s1/ca.pem?attribute=id", ONE),
        (&format!("{TWO}/f"), "second"),
        (&format!("{TITLE_LIKE_AN_ID}/f"), "by-title"),
        ("again/f", "current"),
        ("api/f", "lower"),
        ("API/f", "upper"),
    ] {
        assert_eq!(
            read(resolver, &format!("op://Shop Prod/{rest}")).as_deref(),
            Ok(expected),
            "{rest}"
        );
    }
}

/// Fetches `reference` between two good references. Only a 403 may be asked for again.
fn assert_fetch_blames(connect: &Connect, reference: &str, expected: &[&str]) {
    let before = connect.paths().len();
    let env = [
        ("A", "op://Shop Prod/Database/host"),
        ("BAD", reference),
        ("Z", "op://Shop Prod/Database/key"),
    ];
    let app = AppPod::with_connect(&connect.url, &env, &[]);
    let message = app.fetch().failure();
    assert_mentions(
        &message,
        &[&["cannot fetch variable BAD: ", reference], expected].concat(),
    );
    assert_eq!(app.files(), ["..failed"]);
    let mut paths = connect.paths().split_off(before);
    let is_malformed = ["unknown query", "use its id", "malformed"].contains(&expected[0]);
    assert!(is_malformed || !paths.is_empty(), "{reference}");
    paths.sort();
    let is_forbidden = expected == ["outside the token's scope"];
    assert!(
        is_forbidden || paths.windows(2).all(|pair| pair[0] != pair[1]),
        "it was asked again: {paths:?}"
    );
}

/// References that give no value, each with parts of its message.
fn faulty_references() -> Vec<(String, Vec<String>)> {
    let in_vault = |rest: &str| format!("op://Shop Prod/{rest}");
    [
        (
            "op://Shop Prd/Database/host".into(),
            &["no such vault", "did you mean \"Shop Prod\"?"][..],
        ),
        ("op://private/i/f".into(), &["no such vault", "scope"]),
        (
            format!("op://{}/i/f", id_of("private")),
            &["outside the token's scope"],
        ),
        (
            format!("op://{}/{ONE}/f", id_of("private")),
            &["outside the token's scope"],
        ),
        (
            format!("op://{}/{ONE}/f", id_of("nowhere")),
            &["no such vault"],
        ),
        ("op://alike/i/f".into(), &["several vaults", ONE, TWO]),
        (
            in_vault("Databse/host"),
            &["no such item", "did you mean \"Database\"?"],
        ),
        (in_vault("deleted/f"), &["no such item"]),
        (
            in_vault(&format!("{}/f", id_of("old"))),
            &["no such item", "archived"],
        ),
        (in_vault("twice/f"), &["several items", ONE, TWO]),
        (
            in_vault("Api/f"),
            &["several items", &id_of("api"), &id_of("API")],
        ),
        (
            in_vault("Database/hots"),
            &["no such field", "did you mean \"host\"?"],
        ),
        (in_vault("bare/f"), &["no such field"]),
        (in_vault("Database/Replica/extra"), &["no such field"]),
        (
            in_vault("Database/Replika/host"),
            &["no such section", "did you mean \"Replica\"?"],
        ),
        (
            in_vault("Database/Twin/host"),
            &["several sections", "\"s2\" and \"s3\""],
        ),
        (
            in_vault("Database/port"),
            &["several fields", "\"first\" and \"second\""],
        ),
        (in_vault("Database/Key"), &["several fields"]),
        (
            in_vault("Database/both"),
            &["several fields or files", "as-field", &id_of("both")],
        ),
        (
            in_vault("Database/host?attribute=otp"),
            &["no one-time password"],
        ),
        (
            in_vault("Database/host?attribute=size"),
            &["a field has the attributes"],
        ),
        (
            in_vault("Database/ca.pem?attribute=otp"),
            &["a file has the attributes"],
        ),
        (
            in_vault("Database/host?ssh-format=openssh"),
            &["no Ed25519 or RSA private key"],
        ),
        (in_vault("Database/binary"), &["binary", "file.<name>"]),
        (in_vault("Database/host?atribute=otp"), &["unknown query"]),
        (in_vault("hôte/f"), &["use its id"]),
        (in_vault("a\" or title eq \"b/f"), &["malformed"]),
        (in_vault("$X"), &["malformed"]),
        (in_vault("../f"), &["no such item"]),
    ]
    .map(|(reference, parts)| (reference, parts.iter().map(ToString::to_string).collect()))
    .into()
}

#[test]
fn a_reference_that_finds_none_or_two_names_the_cause() {
    let connect = Connect::start(LOOPBACK, &account());
    for (reference, expected) in faulty_references() {
        let expected: Vec<&str> = expected.iter().map(String::as_str).collect();
        assert_fetch_blames(&connect, &reference, &expected);
    }
}

#[test]
fn the_gateway_names_the_same_cause() {
    for gateway in gateways(&account()) {
        for (reference, expected) in faulty_references() {
            let env = [("A", "op://Shop Prod/Database/host"), ("BAD", &reference)];
            let message = AppPod::with_resolver(&gateway, &env, &[]).fetch().failure();
            assert_mentions(&message, &["cannot fetch variable BAD: ", &reference]);
            for part in expected {
                // The gateway works from listings, which have no archived item and no other vault.
                let part = match &*part {
                    "outside the token's scope" => "no such vault",
                    "archived" => "no such item",
                    same => same,
                };
                assert_mentions(&message, &[part]);
            }
        }
    }
}

#[test]
fn each_item_is_read_once_however_it_is_spelt_or_used() {
    let connect = Connect::start(LOOPBACK, &account());
    let by_id = format!("op://Shop Prod/{}/key", id_of("Database"));
    let env = [
        ("A", "op://Shop Prod/Database/host"),
        ("B", "op://SHOP PROD/database/host"),
        ("C", &by_id),
    ];
    let files = [
        ("file.f", "op://Shop Prod/DATABASE/ca.pem"),
        (
            "template.t",
            "{{ op://Shop Prod/again/f }} {{ op://Shop Prod/Database/ca.pem }}",
        ),
    ];
    AppPod::with_connect(&connect.url, &env, &files)
        .fetch()
        .ok();
    let count = |end: &str| {
        connect
            .paths()
            .iter()
            .filter(|path| path.ends_with(end))
            .count()
    };
    assert_eq!(
        [
            "/vaults",
            "/items",
            &id_of("Database"),
            &id_of("again"),
            "/content"
        ]
        .map(count),
        [1; 5]
    );
}

#[test]
fn items_are_read_four_at_a_time() {
    let references: Vec<String> = (0..12).map(|index| format!("op://v/i{index}/f")).collect();
    let (arrived, waiting, most) = (
        AtomicUsize::new(0),
        AtomicUsize::new(0),
        Arc::new(AtomicUsize::new(0)),
    );
    let seen = most.clone();
    let connect =
        Connect::with_faults(LOOPBACK, None, &account_with(&references), move |request| {
            if request.path.contains("/items/") {
                arrived.fetch_add(1, SeqCst);
                seen.fetch_max(waiting.fetch_add(1, SeqCst) + 1, SeqCst);
                until("four requests at once", || arrived.load(SeqCst) >= 4);
                waiting.fetch_sub(1, SeqCst);
            }
            None
        });
    // The references are now asked for as files, each of which is a call of its own.
    let names: Vec<String> = (0..12).map(|index| format!("file.f{index}")).collect();
    let files: Vec<(&str, &str)> = names
        .iter()
        .zip(&references)
        .map(|(name, reference)| (&**name, &**reference))
        .collect();
    AppPod::with_connect(&connect.url, &[], &files).fetch().ok();
    assert_eq!((most.load(SeqCst), connect.paths().len()), (4, 1 + 2 * 12));
}

#[test]
fn a_value_too_long_for_a_variable_is_refused_there_and_fits_in_a_file() {
    let long = "x".repeat(200_000);
    let connect = Connect::start(
        LOOPBACK,
        &json!([{"name": "v", "items": [{"title": "i", "fields": [{"label": "f", "value": long}]}]}]),
    );
    let message = AppPod::with_connect(&connect.url, &[("A", "op://v/i/f")], &[])
        .fetch()
        .failure();
    assert_mentions(&message, &["variable A", "too long for a variable"]);
    assert_eq!(read(&Resolver::Connect(connect), "op://v/i/f"), Ok(long));
}
