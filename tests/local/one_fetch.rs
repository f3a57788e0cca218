//! One fetch for a whole pod: what it costs, and what it says when it fails.

use serde_json::{Value, json};

use crate::kubelet::Kubelet;
use crate::support::in_process::TestInjector;
use crate::support::{assert_mentions, key, names, pod, yaml};
use crate::volume::{OnePassword, SHOW};

/// A pod with the containers `a`, `b` and `c`, which have these fields.
fn three(settings: &str, [a, b, c]: [&str; 3]) -> Value {
    let container = |name: &str, fields: &str| {
        format!(
            "{{name: {name}, command: ['{}'], {fields}}}",
            SHOW.display()
        )
    };
    let spec = format!(
        "containers: [{}, {}, {}]",
        container("a", a),
        container("b", b),
        container("c", c)
    );
    pod(
        &format!("inject: '*', mode: isolated, service-account-secret: op, {settings}"),
        &spec,
    )
}

fn kubelet(asked: &Value) -> Kubelet {
    let own = json!({"WHOLE": "op://v/missing-PRIVATE/f", "PART": "missing-PRIVATE", "SHORT": "op://PRIVATE", "token": "wrong",
        "INSIDE": "pw={{ op://v/i/missing-PRIVATE }};x"});
    let objects = [
        ("op", json!({"token": "test-t0ken"})),
        ("own", own),
        ("only-whole", json!({"WHOLE": "op://v/missing-PRIVATE/f"})),
    ];
    Kubelet::new(
        &TestInjector::new(&[]).inject(asked),
        objects.map(|(name, data)| (name.into(), data)),
    )
}

#[test]
fn each_distinct_reference_file_and_template_is_read_once() {
    let mut asked = three(
        "file.key: op://v/i/key, file.again: op://v/i/key, file.also-in-env: op://v/i/f0, file.own: op://$(STAGE)/i/f,
        template.t: '{{ op://${stage}/i/t }}', env.STAGE: prod, c:env.STAGE: dev, c:file-mode: '0440'",
        ["", "", ""],
    );
    for index in 0..21 {
        asked["metadata"]["annotations"][key(&format!("env.V{index}"))] =
            format!("op://v/i/f{index}").into();
    }
    let (kubelet, one_password) = (kubelet(&asked), OnePassword::answering(&[200]));
    kubelet.fetch("op-fetch-a", &[one_password.proxy()]).ok();
    let mut calls: Vec<String> = one_password
        .calls()
        .into_iter()
        .map(|call| call.path)
        .collect();
    calls.sort();
    assert_eq!(
        calls,
        ["/inject", "/inject", "/read", "/read", "/read", "/run"]
    );
    for (name, stage) in [("a", "prod"), ("b", "prod"), ("c", "dev")] {
        assert_eq!(kubelet.show(name).env()["V20"], "v.i.f20.s3cret");
        let files = ["key", "again", "also-in-env", "own", "t"]
            .map(|file| kubelet.file(name, file).replace(".s3cret", ""));
        assert_eq!(
            files,
            [
                "v.i.key",
                "v.i.key",
                "v.i.f0",
                &format!("{stage}.i.f"),
                &format!("{stage}.i.t")
            ]
        );
    }
}

#[test]
fn a_token_keeps_its_place_when_another_webhook_adds_variables() {
    let env = "env: [{name: T, value: test-own}, {name: OP_SERVICE_ACCOUNT_TOKEN, value: $(T)}, {name: T, value: ''}, \
        {name: A, value: 'op://v/token/f'}]";
    let mut changed = TestInjector::new(&[]).inject(&three("", [env, "", ""]));
    let entries = changed["spec"]["containers"][0]["env"]
        .as_array_mut()
        .unwrap();
    entries.insert(0, json!({"name": "EARLY", "value": "x"}));
    entries.push(json!({"name": "LATE", "value": "x"}));
    let kubelet = kubelet(&changed);
    kubelet.fetch("op-fetch-a", &[]).ok();
    assert_eq!(kubelet.show("a").env()["A"], "own");
}

#[test]
fn text_that_only_looks_like_a_variable_is_neither_named_nor_filled() {
    let env = "env: [{name: P, value: x$(PRIVATE)y}, {name: A, value: 'op://v/i/$(OP_LAUNCH_a_0_OP_SERVICE_ACCOUNT_TOKEN)'}]";
    let asked = three("", ["", env, ""]);
    assert!(
        !TestInjector::new(&[])
            .admit(&asked)
            .patch
            .contains("PRIVATE")
    );
    assert_mentions(
        &kubelet(&asked).fetch("op-fetch-a", &[]).failure(),
        &["variable A of container \"b\"", "'$'"],
    );
}

#[test]
fn a_failure_names_the_container() {
    for (settings, expected) in [
        (
            "env.A: op://v/i/a, b:env.BAD: op://v/missing/f",
            "cannot fetch variable BAD of container \"b\": ",
        ),
        (
            "c:file.key: op://v/missing/f",
            "cannot fetch file key of container \"c\": ",
        ),
        (
            "env.A: op://v/i/a, b:service-account-secret: own",
            "cannot fetch secrets of container \"b\": 1Password refuses",
        ),
        (
            "c:env.A: op://v/i/a, a:service-account-secret: own, c:service-account-secret: own",
            "cannot fetch secrets of container \"c\": 1Password refuses",
        ),
        (
            "env.A: op://v/i/a, b:service-account-secret: ''",
            "of container \"b\": there is no token",
        ),
        (
            "c:env.A: 'x {{ op://v/i/a'",
            "container \"c\": variable A: ",
        ),
    ] {
        assert_mentions(
            &kubelet(&three(settings, ["", "", ""]))
                .fetch("op-fetch-a", &[])
                .failure(),
            &[expected],
        );
    }
}

#[test]
fn only_what_a_secret_supplied_is_redacted() {
    let from_secret = |name: &str| {
        format!("env: [{{name: {name}, valueFrom: {{secretKeyRef: {{name: own, key: {name}}}}}}}]")
    };
    for (settings, fields) in [
        ("", from_secret("WHOLE")),
        ("", from_secret("SHORT")),
        ("", from_secret("INSIDE")),
        ("", "envFrom: [{secretRef: {name: only-whole}}]".into()),
        ("a:env.A: op://v/$(PART)/f", from_secret("PART")),
        (
            "a:env.A: $(PART)-2, a:env.B: op://v/$(A)/f",
            from_secret("PART"),
        ),
        ("a:file.a: op://v/$(PART)/f", from_secret("PART")),
        (
            "a:template.t: '{{ op://v/${part}/f }}'",
            from_secret("PART"),
        ),
    ] {
        let message = kubelet(&three(settings, [&fields, "", ""]))
            .fetch("op-fetch-a", &[])
            .failure();
        assert!(
            message.contains("op said: ") && !message.contains("PRIVATE"),
            "{message}"
        );
    }
    let plain = three(
        "env.ITEM: missing-plain, env.A: op://v/$(ITEM)/f",
        [&from_secret("PART"), "", ""],
    );
    assert_mentions(
        &kubelet(&plain).fetch("op-fetch-a", &[]).failure(),
        &["could not find item missing-plain"],
    );
}

#[test]
fn a_spec_longer_than_one_variable_arrives_whole() {
    let mut asked = three("", ["", "", ""]);
    let long = "é$(A)$$\"".repeat(10_000);
    asked["metadata"]["annotations"][key("template.long")] =
        format!("{long}{{{{ op://v/i/f }}}}").into();
    let injected = TestInjector::new(&[]).inject(&asked);
    assert!(names(&injected["spec"]["initContainers"][1]["env"]).contains(&"OP_LAUNCH_SPEC_2"));
    let kubelet = kubelet(&asked);
    kubelet.fetch("op-fetch-a", &[]).ok();
    assert_eq!(kubelet.file("c", "long"), format!("{long}v.i.f.s3cret"));
}

/// The sample is never regenerated.
#[test]
fn a_stored_pod_of_format_2_gets_its_secrets() {
    assert_stored_pod_gets_its_secrets(include_str!("../stored/pod-isolated-v2.yaml"));
}

/// The sample is never regenerated.
#[test]
fn a_stored_pod_that_records_its_format_gets_its_secrets() {
    assert_stored_pod_gets_its_secrets(include_str!("../stored/pod-recorded-v2.yaml"));
}

fn assert_stored_pod_gets_its_secrets(sample: &str) {
    let stored = sample.replace("- /app\n", &format!("- {}\n", SHOW.display()));
    let objects = [
        ("op".into(), json!({"token": "test-t0ken"})),
        ("settings".into(), json!({"HOST": "db"})),
    ];
    let kubelet = Kubelet::new(&yaml(&stored), objects);
    kubelet.fetch("op-fetch-app", &[]).ok();
    assert_eq!(
        kubelet.show("app").env()["URL"],
        "postgres://app:prod.db.password.s3cret@db/app"
    );
    assert_eq!(kubelet.file("app", "tls.key"), "prod.tls.key.s3cret");
}

#[test]
fn a_spec_that_cannot_be_followed_stops_the_fetch() {
    let kubelet = kubelet(&three("env.B: b, env.A: x$(B)", ["", "", ""]));
    for (name, value, expected) in [
        ("OP_LAUNCH_SPEC_0", r#"{"version":99}"#, "version 99"),
        (
            "OP_LAUNCH_SPEC_0",
            r#"{"version":1,"containers":["#,
            "damaged",
        ),
        (
            "OP_LAUNCH_SPEC_0",
            r#"{"version":1,"containers":[{"name":"../a"}]}"#,
            "not a plain file name",
        ),
        (
            "OP_LAUNCH_b_2_A",
            "edited",
            "container \"b\": variable A: it was changed",
        ),
    ] {
        assert_mentions(
            &kubelet.fetch("op-fetch-a", &[(name, value)]).failure(),
            &[expected],
        );
    }
}
