//! Each test gives a fetch container's variables as the kubelet sets them, with the spec that the
//! webhook would have written for the container `app`.

use serde_json::{Value, json};

use super::Restored;
use crate::environment::Variables;
use crate::spec::ContainerSpec;

fn variables(pairs: &[(&str, &str)]) -> Variables {
    pairs
        .iter()
        .map(|(name, value)| (name.as_bytes().to_vec(), value.as_bytes().to_vec()))
        .collect()
}

fn spec(mut fields: Value) -> ContainerSpec {
    fields["name"] = "app".into();
    serde_json::from_value(fields).unwrap()
}

#[test]
fn env_beats_env_from_and_a_later_entry_beats_an_earlier_one() {
    let process = variables(&[
        ("OP_LAUNCH_FROM_0_A", "first source"),
        ("OP_LAUNCH_FROM_1_A", "second source"),
        ("OP_LAUNCH_FROM_1_B", "second source"),
        ("OP_LAUNCH_FROM_10_C", "a source of another container"),
        ("OP_LAUNCH_app_2_B", "position 2"),
        ("OP_LAUNCH_app_10_B", "position 10"),
        ("OP_LAUNCH_app-2_0_D", "another container"),
    ]);
    let spec = spec(json!({"envFrom": [
        {"source": 1, "isSecret": false},
        {"source": 0, "isSecret": false},
        {"source": 1, "prefix": "P_", "isSecret": false},
    ]}));
    assert_eq!(
        Restored::new(&spec, &process).unwrap().into_variables(),
        variables(&[
            ("A", "first source"),
            ("B", "position 10"),
            ("P_A", "second source"),
            ("P_B", "second source"),
        ])
    );
}

#[test]
fn the_variables_of_the_fetch_itself_stay_unless_they_hold_a_reference() {
    let process = variables(&[
        ("ADDED", "see op://v/i/f"),
        ("HOME", "/fetch"),
        ("HTTPS_PROXY", "proxy"),
        ("OP_LAUNCH_app_0_HOME", "/app"),
    ]);
    let restored = Restored::new(&spec(json!({})), &process).unwrap();
    assert_eq!(Vec::from_iter(restored.names()), [b"HOME"]);
    assert_eq!(
        restored.into_variables(),
        variables(&[("HOME", "/app"), ("HTTPS_PROXY", "proxy")])
    );
}

#[test]
fn a_variable_expands_to_what_is_defined_at_its_position() {
    // As written, B is "$(A) $$(A) $(LATER) $(DB_PORT) $(WEB_PORT)". The kubelet has turned `$$`
    // into `$`, and has filled in the variables of the two Services.
    let process = variables(&[
        ("DB_PORT", "5432"),
        ("WEB_PORT", "80"),
        ("LATER", "from the image of the fetch"),
        ("OP_LAUNCH_app_0_A", "a"),
        ("OP_LAUNCH_app_1_WEB_PORT", "8080"),
        ("OP_LAUNCH_app_2_B", "$(A) $(A) $(LATER) 5432 80"),
        ("OP_LAUNCH_app_3_LATER", "later"),
    ]);
    let parts = json!(["A", 6, "LATER", 1, "DB_PORT", 1, "WEB_PORT"]);
    let restored = Restored::new(&spec(json!({"composed": [[2, parts]]})), &process).unwrap();
    assert_eq!(
        restored.into_variables()[&b"B"[..]],
        b"a $(A) $(LATER) 5432 8080"
    );
}

#[test]
fn a_container_cannot_read_the_copies_of_another() {
    let process = variables(&[
        ("OP_LAUNCH_web_0_DB_PORT", "secret of web"),
        ("OP_LAUNCH_app_0_A", "secret of web"),
    ]);
    let spec = spec(json!({"composed": [[0, ["OP_LAUNCH_web_0_DB_PORT"]]]}));
    let mut restored = Restored::new(&spec, &process).unwrap();
    let written = "$(OP_LAUNCH_web_0_DB_PORT)";
    assert_eq!(restored.expand(written), written.as_bytes());
    assert_eq!(restored.into_variables(), variables(&[("A", written)]));
}

#[test]
fn a_setting_sees_the_containers_variables_and_those_of_services() {
    let process = variables(&[
        ("DB_SERVICE_HOST", "db"),
        ("HOME", "/fetch"),
        ("OP_LAUNCH_app_0_A", "a"),
    ]);
    let mut restored = Restored::new(&spec(json!({})), &process).unwrap();
    assert_eq!(
        restored.expand("$(A) $$(A) $(DB_SERVICE_HOST) $(HOME)"),
        b"a $(A) db $(HOME)"
    );
}

#[test]
fn a_copy_that_no_longer_fits_its_parts_is_refused() {
    let spec = spec(json!({"composed": [[0, [2, "A"]]]}));
    for text in ["x", "xx$(B)", "xx$(A)x"] {
        let process = variables(&[("OP_LAUNCH_app_0_B", text)]);
        assert_eq!(
            Restored::new(&spec, &process).err().unwrap().to_string(),
            "variable B: it was changed after the pod was injected; create the pod again"
        );
    }
}

#[test]
fn values_from_secrets_are_hidden_if_they_are_part_of_a_reference() {
    let process = variables(&[
        ("OP_LAUNCH_FROM_0_OVERRIDDEN", "private"),
        ("OP_LAUNCH_FROM_0_UNUSED", "private"),
        ("OP_LAUNCH_FROM_0_WHOLE", "op://a/b/c"),
        ("OP_LAUNCH_app_0_OVERRIDDEN", "field"),
        ("OP_LAUNCH_app_1_NAME", "private"),
        ("OP_LAUNCH_app_2_OP_LAUNCH_0_ITEM", "$(NAME)-item"),
        (
            "OP_LAUNCH_app_3_KEY",
            "op://v/$(OP_LAUNCH_0_ITEM)/$(OVERRIDDEN)",
        ),
    ]);
    let spec = spec(json!({
        "envFrom": [{"source": 0, "isSecret": true}],
        "fromSecrets": [1],
        "composed": [[2, ["NAME", 5]], [3, [7, "OP_LAUNCH_0_ITEM", 1, "OVERRIDDEN"]]],
    }));
    assert_eq!(
        Restored::new(&spec, &process).unwrap().hidden,
        [
            ("WHOLE".into(), b"op://a/b/c".to_vec()),
            ("ITEM".into(), b"private-item".to_vec())
        ]
    );
}

#[test]
fn a_capture_is_open_if_its_variable_is_not_defined_before_it() {
    let process = variables(&[
        ("OP_LAUNCH_app_0_A", "a"),
        ("OP_LAUNCH_app_1_OP_LAUNCH_0_A", "$(A)"),
        ("OP_LAUNCH_app_2_OP_LAUNCH_1_B", "$(B)"),
        ("OP_LAUNCH_app_3_B", "b"),
    ]);
    let spec = spec(json!({"composed": [[1, ["A"]], [2, ["B"]]]}));
    assert_eq!(
        Restored::new(&spec, &process).unwrap().open_captures,
        ["OP_LAUNCH_1_B"]
    );
}

#[test]
fn no_part_of_a_token_is_named_for_the_app() {
    let process = variables(&[
        ("OP_LAUNCH_app_0_OP_CONNECT_HOST", "http://host"),
        ("OP_LAUNCH_app_1_SHORT", "abc"),
        ("OP_LAUNCH_app_2_INNER", "inner-part\n"),
        ("OP_LAUNCH_app_3_OUTER", "$(INNER)$(SHORT)"),
        (
            "OP_LAUNCH_app_4_OP_CONNECT_TOKEN",
            "$(OUTER)$(OP_CONNECT_HOST)",
        ),
        ("OP_LAUNCH_app_5_HAS_A_PART", "Bearer inner-part"),
        ("OP_LAUNCH_app_6_HAS_SHORT", "abcdef"),
    ]);
    let spec = spec(json!({"composed": [
        [3, ["INNER", "SHORT"]],
        [4, ["OUTER", "OP_CONNECT_HOST"]],
    ]}));
    assert_eq!(
        Restored::new(&spec, &process).unwrap().names_for_the_app(),
        [&b"HAS_SHORT"[..], b"OP_CONNECT_HOST"]
    );
}
