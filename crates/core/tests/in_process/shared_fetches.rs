//! Which containers share one fetch.

use serde_json::{Value, json};

use crate::support::in_process::TestInjector;
use crate::support::{items, names, pod};

/// A pod with the containers `a`, `b` and `c`, which have these fields.
fn three(settings: &str, [a, b, c]: [&str; 3]) -> Value {
    pod(
        &format!("inject: '*', mode: isolated, service-account-secret: op, {settings}"),
        &format!(
            "containers: [{{name: a, command: [/app], {a}}}, {{name: b, command: [/app], {b}}}, \
             {{name: c, command: [/app], {c}}}]"
        ),
    )
}

/// The fetch's name, its uid, and the names of the containers that it serves.
fn describe_fetch(fetch: &Value) -> Value {
    let served = names(&fetch["volumeMounts"])
        .into_iter()
        .filter_map(|volume| volume.strip_prefix("op-secrets-"));
    json!([
        fetch["name"],
        fetch["securityContext"]["runAsUser"],
        served.collect::<Vec<_>>().join(" ")
    ])
}

#[test]
fn a_second_fetch_is_added_only_where_one_cannot_serve() {
    let injector = TestInjector::new(&[]);
    let (as_5, as_6) = (
        "securityContext: {runAsUser: 5}",
        "securityContext: {runAsUser: 6}",
    );
    let private = "file.key: op://v/i/f, file-mode: '0600'";
    for (settings, fields, expected) in [
        (
            "b:mode: files, c:connect-secret: c, c:connect-host: h",
            ["", "", ""],
            &[("op-fetch-a", 999, "a b c")][..],
        ),
        ("a:mode: run", ["", "", ""], &[("op-fetch-b", 999, "b c")]),
        (
            "b:version: 2-beta",
            ["", "", ""],
            &[("op-fetch-a", 999, "a c"), ("op-fetch-b", 999, "b")],
        ),
        (
            "file.key: op://v/i/f",
            [as_5, as_6, ""],
            &[("op-fetch-a", 999, "a b c")],
        ),
        (
            "b:file.key: op://v/i/f, b:file-mode: '0600'",
            [as_5, as_6, ""],
            &[("op-fetch-a", 6, "a b c")],
        ),
        // The image of `b` may run as the default uid, and root reads any file.
        (
            private,
            [as_5, "", "securityContext: {runAsUser: 0}"],
            &[("op-fetch-a", 5, "a c"), ("op-fetch-b", 999, "b")],
        ),
        (
            private,
            [as_5, as_6, as_5],
            &[("op-fetch-a", 5, "a c"), ("op-fetch-b", 6, "b")],
        ),
    ] {
        let injected = injector.inject(&three(settings, fields));
        let fetches = items(&injected["spec"]["initContainers"])
            .iter()
            .filter(|helper| helper["command"][1] == "fetch");
        assert_eq!(
            fetches.map(describe_fetch).collect::<Value>(),
            json!(expected),
            "{settings}"
        );
        assert_eq!(injector.admit(&injected).patch, "", "{settings}");
    }
}
