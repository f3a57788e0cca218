//! Items in the odd shapes that real accounts have, and the fields that references find in them.

use std::fs;

use serde_json::Value;

use crate::app_pod::AppPod;
use crate::support::connect::{Connect, id_of};
use crate::support::resolvers::{Resolver, connect_and_gateways, gateways};
use crate::support::{Ran, assert_mentions, yaml};
use crate::volume::{LOOPBACK, TOKEN};

fn account() -> Value {
    yaml(
        "
- name: v
  items:
  - title: bank
    urls:
    - {label: website, href: 'https://bank.example'}
    - {label: mirror, href: spare}
    - {label: mirror, href: main, primary: true}
    - {label: twin, href: one}
    - {label: twin, href: two}
    - {label: host, href: lost}
    sections: [{id: pins, label: Pins}, {id: pins, label: Pins}, {label: No id}]
    fields:
    - {id: card, value: '1234', section: {id: pins, label: Pins}}
    - {id: card, value: '1234', section: {id: pins, label: Pins}}
    - {id: clash, value: s3cret one}
    - {id: clash, value: s3cret two}
    - {id: '', label: first name, value: Ann}
    - {id: '', label: last name, value: Lee}
    - {label: host, value: field}
    - {id: named, label: port, value: of-pins, section: {id: pins, label: Pins}}
    - {id: loose, label: port, value: of-no-section, section: {id: add more}}
    - {label: code, type: OTP, value: SEED, totp: '654321', section: {id: add more}}
  - title: login
    fields:
    - {id: password, label: password, purpose: PASSWORD, value: ''}
    - {id: custom, label: Password, value: real, section: {id: add more}}
    - {id: username, label: username, purpose: USERNAME, value: ''}
  - title: blank
    fields: [{id: password, label: password, purpose: PASSWORD, value: ''}]
  - {title: retired, state: ARCHIVED, fields: [{label: f, value: s3cret}]}",
    )
}

fn read(resolver: &Resolver, rest: &str) -> (Option<String>, Ran) {
    let reference = format!("op://v/{rest}");
    let app = AppPod::with_resolver(resolver, &[], &[("file.f", &reference)]);
    let ran = app.fetch();
    (fs::read_to_string(app.path("f")).ok(), ran)
}

fn with_service_account(
    connect: &Connect,
    env: &[(&str, &str)],
    settings: &[(&str, &str)],
) -> AppPod {
    let credentials = [TOKEN, ("HTTPS_PROXY", &connect.url)];
    AppPod::new(&[&credentials, env].concat(), settings)
}

#[test]
fn each_reference_gives_its_value() {
    let resolvers = connect_and_gateways(&account());
    for (rest, expected) in [
        ("bank/Pins/card", "1234"),
        ("bank/card", "1234"),
        ("bank/last name", "Lee"),
        ("bank/website", "https://bank.example"),
        ("bank/mirror", "main"),
        ("bank/host", "field"),
        ("bank/Pins/port", "of-pins"),
        ("bank/add more/port", "of-no-section"),
        ("bank/add more/code?attribute=totp", "654321"),
        ("login/custom", "real"),
        ("login/username", ""),
    ] {
        for resolver in &resolvers {
            let (value, ran) = read(resolver, rest);
            assert_eq!(
                (value.as_deref(), &*ran.err),
                (Some(expected), ""),
                "{}: {rest}",
                resolver.name()
            );
        }
    }
}

#[test]
fn a_namesake_that_loses_gets_a_note() {
    for resolver in connect_and_gateways(&account()) {
        let (value, ran) = read(&resolver, "bank/port");
        assert_eq!(value.as_deref(), Some("of-no-section"));
        assert_mentions(&ran.err, &["note: file f ", "name its section"]);
    }
}

#[test]
fn different_values_under_one_name_stay_an_error() {
    for resolver in connect_and_gateways(&account()) {
        for rest in ["bank/clash", "bank/twin"] {
            assert_mentions(&read(&resolver, rest).1.failure(), &["several"]);
        }
        let in_section = read(&resolver, "bank/Pins/website").1.failure();
        assert_mentions(&in_section, &["no such field"]);
    }
}

#[test]
fn an_empty_built_in_password_beside_a_custom_one_stops_the_start() {
    let connect = Connect::start(LOOPBACK, &account());
    let (env, file) = ([("A", "op://v/login/password")], "op://v/login/password");
    let gateways = gateways(&account());
    for app in [
        AppPod::with_connect(&connect.url, &env, &[]),
        AppPod::with_resolver(&gateways[0], &env, &[]),
        AppPod::with_resolver(&gateways[1], &env, &[]),
        with_service_account(&connect, &env, &[]),
        with_service_account(&connect, &[], &[("file.f", file)]),
    ] {
        let message = app.fetch().failure();
        assert_mentions(&message, &["\"password\" is empty", "\"custom\"", file]);
    }
    with_service_account(&connect, &[("A", "op://v/blank/password")], &[])
        .fetch()
        .ok();
}

#[test]
fn an_archived_item_is_not_found_by_its_id_under_op() {
    let connect = Connect::start(LOOPBACK, &account());
    let path = format!("op://v/{}", id_of("retired"));
    for setting in ["env-from-item", "files-from-item"] {
        let app = with_service_account(&connect, &[], &[(setting, &path)]);
        assert_mentions(&app.fetch().failure(), &["no such item", "archived"]);
    }
}

#[test]
fn a_typo_is_named_at_once_when_op_goes_through_connect() {
    for (reference, cause) in [
        ("op://v/bank/hots", "no such field"),
        ("op://v/bank/Pins/prot", "no such field"),
        ("op://v/bnak/host", "no such item"),
        ("op://v/BANK/host", "no such item"),
        ("op://w/bank/host", "no such vault"),
    ] {
        let connect = Connect::start(LOOPBACK, &account());
        let env = [
            ("OP_CONNECT_HOST", &*connect.url),
            ("OP_CONNECT_TOKEN", "test-t0ken"),
            ("A", "op://v/login/custom"),
            ("BAD", reference),
        ];
        let message = AppPod::new(&env, &[]).fetch().failure();
        assert_mentions(&message, &["cannot fetch variable BAD: ", cause]);
        assert_eq!(connect.paths(), ["/run"], "{reference}");
    }
}
