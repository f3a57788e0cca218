//! Each test gives a container's variables as the kubelet sets them, with the layout that the
//! webhook would have written.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Environment, Variables};
use crate::layout::LAYOUT_VARIABLE;
use crate::saved::{SavedValues, Values};
use crate::value::{self, Piece};

const REFERENCE: &str = "op://v/i/f";

fn variables(pairs: &[(&str, &str)]) -> Variables {
    pairs
        .iter()
        .map(|(name, value)| (name.as_bytes().to_vec(), value.as_bytes().to_vec()))
        .collect()
}

fn with_layout(pairs: &[(&str, &str)], layout: &Value) -> Variables {
    let mut all = variables(pairs);
    all.insert(LAYOUT_VARIABLE.into(), layout.to_string().into());
    all
}

fn env_layout(env: &Value) -> Value {
    json!({"version": 1, "env": env, "args": []})
}

fn values<'a>(pairs: &[(&'a str, &'a str)]) -> Values<'a> {
    pairs
        .iter()
        .map(|(key, value)| (key.as_bytes(), value.as_bytes()))
        .collect()
}

/// Fills in `<secret>` for [`REFERENCE`], which is the only reference that was fetched.
fn filled(pieces: &[Piece<'_>]) -> String {
    let bytes = value::fill(pieces, &values(&[(REFERENCE, "<secret>")])).unwrap();
    String::from_utf8(bytes).unwrap()
}

/// `NAME=value` for each variable that the environment counts among its secrets.
fn secrets(environment: &Environment<'_>) -> Vec<String> {
    let mut lines = Vec::new();
    for (name, pieces) in &environment.secrets {
        lines.push(format!("{}={}", name.escape_ascii(), filled(pieces)));
    }
    lines
}

fn error_of(variables: &Variables) -> String {
    format!("{:#}", Environment::read(variables).err().unwrap())
}

#[test]
fn a_value_is_one_reference_or_has_references_in_braces() {
    let variables = variables(&[
        ("BARE", "see op://v/i/f"),
        ("BRACES", "a {{ op://v/i/f | url }} b"),
        ("EMPTY", ""),
        ("WHOLE", "op://v/i/f\n"),
    ]);
    assert_eq!(
        secrets(&Environment::read(&variables).unwrap()),
        ["BRACES=a %3Csecret%3E b", "WHOLE=<secret>"]
    );
}

#[test]
fn the_layout_says_where_a_reference_ends() {
    let variables = with_layout(
        &[
            ("A", REFERENCE),
            ("PATH_IN_A", "op://v/i/f/data"),
            ("URL", "me:op://v/i/f/data@db {{ op://v/i/f }}"),
            ("USER", "me"),
        ],
        &env_layout(&json!([
            ["PATH_IN_A", ["A", 5]],
            ["URL", ["USER", 1, "PATH_IN_A", 20]],
        ])),
    );
    let environment = Environment::read(&variables).unwrap();
    assert_eq!(
        secrets(&environment),
        [
            "A=<secret>",
            "PATH_IN_A=<secret>/data",
            "URL=me:<secret>/data@db <secret>"
        ]
    );
    assert_eq!(
        environment.plain_ingredients,
        BTreeSet::from([&b"USER"[..]])
    );
}

#[test]
fn a_reference_may_be_built_from_plain_variables_but_not_from_a_secret() {
    let plain = with_layout(
        &[("A", REFERENCE), ("VAULT", "v")],
        &env_layout(&json!([["A", [5, "VAULT", 4]]])),
    );
    assert_eq!(secrets(&Environment::read(&plain).unwrap()), ["A=<secret>"]);

    let nested = with_layout(
        &[("A", "op://op://v/i/f/i/f"), ("VAULT", REFERENCE)],
        &env_layout(&json!([["A", [5, "VAULT", 4]]])),
    );
    assert_eq!(
        error_of(&nested),
        "variable A: a reference cannot be built from another secret"
    );
}

#[test]
fn a_value_that_no_longer_fits_its_parts_is_refused_unless_it_has_only_one() {
    let pairs = [("A", REFERENCE), ("B", "edited {{ op://v/i/f }}")];
    for parts in [json!([1, "A"]), json!([usize::MAX, 1, "A"])] {
        let edited = with_layout(&pairs, &env_layout(&json!([["B", parts]])));
        assert!(error_of(&edited).starts_with("variable B: it was changed"));
    }

    let redefined = with_layout(&pairs, &env_layout(&json!([["B", ["A"]]])));
    assert_eq!(
        secrets(&Environment::read(&redefined).unwrap()),
        ["A=<secret>", "B=edited <secret>"]
    );
}

#[test]
fn a_literal_variable_is_not_searched_even_inside_another() {
    let message = "{{ op://other/i/f }}";
    let variables = with_layout(
        &[
            ("B", "> {{ op://other/i/f }}"),
            ("CI_COMMIT_BRANCH", "main"),
            ("OP_LAUNCH_0_CI_COMMIT_MESSAGE", message),
        ],
        &env_layout(&json!([["B", [2, "OP_LAUNCH_0_CI_COMMIT_MESSAGE"]]])),
    );
    assert_eq!(
        secrets(&Environment::read(&variables).unwrap()),
        [
            format!("B=> {message}"),
            format!("OP_LAUNCH_0_CI_COMMIT_MESSAGE={message}")
        ]
    );
}

#[test]
fn the_literal_patterns_of_a_layout_replace_the_defaults() {
    let variables = with_layout(
        &[("ARGO_TEMPLATE", REFERENCE), ("MY_TEXT", REFERENCE)],
        &json!({"version": 2, "env": [], "args": [], "literal": ["MY_*"]}),
    );
    assert_eq!(
        secrets(&Environment::read(&variables).unwrap()),
        ["ARGO_TEMPLATE=<secret>", "MY_TEXT=op://v/i/f"]
    );
}

#[test]
fn an_unknown_layout_is_refused() {
    for layout in [json!({"version": 3, "env": [], "args": []}), json!("text")] {
        assert_eq!(
            error_of(&with_layout(&[], &layout)),
            "OP_LAUNCH_LAYOUT is in a format that this op-launch does not know"
        );
    }
}

#[test]
fn after_a_restart_a_reference_that_was_not_fetched_gives_the_first_value() {
    let variables = variables(&[
        ("BROKEN", "{{ op://v/i/f"),
        ("CHANGED", "op://v/i/other"),
        ("MOVED_HERE", REFERENCE),
        ("NEW", "op://v/i/other"),
        ("PLAIN", "second"),
    ]);
    let first_values = [("BROKEN", "one"), ("CHANGED", "two"), ("PLAIN", "first")];
    let saved = SavedValues {
        by_reference: values(&[(REFERENCE, "<secret>")]),
        by_variable: Some(values(&first_values)),
        from_items: Values::new(),
    };
    let environment = Environment::read_after(&variables, &saved).unwrap();
    assert_eq!(
        secrets(&environment),
        ["BROKEN=one", "CHANGED=two", "MOVED_HERE=<secret>", "NEW="]
    );
    assert_eq!(
        environment.outdated,
        BTreeMap::from([(&b"BROKEN"[..], true), (b"CHANGED", true), (b"NEW", false)])
    );
    assert!(Environment::read_after(&variables, &SavedValues::default()).is_err());
}

#[test]
fn the_value_of_an_item_fills_a_capture_and_is_not_searched() {
    let variables = with_layout(
        &[("OP_LAUNCH_0_KEY", "$(KEY)"), ("URL", "a:$(KEY)")],
        &env_layout(&json!([["URL", [2, "OP_LAUNCH_0_KEY"]]])),
    );
    let saved = SavedValues {
        from_items: values(&[("OP_LAUNCH_0_KEY", "op://x/y/z")]),
        ..SavedValues::default()
    };
    assert_eq!(
        secrets(&Environment::read_after(&variables, &saved).unwrap()),
        ["OP_LAUNCH_0_KEY=op://x/y/z", "URL=a:op://x/y/z"]
    );
}

/// For the command `app --key=$(A) --pin=$(A)`, which is run as `command_line`, returns the
/// arguments that are filled in, and the index of an argument that was missed.
fn arguments_of(command_line: &str) -> (Vec<String>, Option<usize>) {
    let layout = json!({"version": 1, "env": [], "args": [[1, [6, "A"]], [2, [6, "A"]]]});
    let variables = with_layout(&[("A", REFERENCE)], &layout);
    let environment = Environment::read(&variables).unwrap();
    let argv: Vec<Vec<u8>> = command_line.split(' ').map(Vec::from).collect();
    let found = environment.arguments(&argv);
    let lines = found
        .iter()
        .map(|(index, pieces)| format!("{index}: {}", filled(pieces)))
        .collect();
    (lines, environment.missed_argument(&argv, &found))
}

#[test]
fn arguments_are_found_in_place_or_shifted() {
    let (found, missed) = arguments_of("app --key=op://v/i/f --pin=op://v/i/f op://v/i/f");
    assert_eq!(found, ["1: --key=<secret>", "2: --pin=<secret>"]);
    assert_eq!(missed, None);

    let (found, missed) = arguments_of("tini app --key=op://v/i/f --pin=op://v/i/f");
    assert_eq!(found, ["2: --key=<secret>", "3: --pin=<secret>"]);
    assert_eq!(missed, None);
}

#[test]
fn an_edited_argument_is_missed_and_another_command_is_not() {
    let (found, missed) = arguments_of("app --key=op://v/i/f --pin='op://v/i/f'");
    assert_eq!(found, ["1: --key=<secret>"]);
    assert_eq!(missed, Some(2));

    assert_eq!(arguments_of("probe --quick"), (Vec::new(), None));
}
