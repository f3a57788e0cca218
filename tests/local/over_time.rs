//! Modes `isolated` and `files` over a pod's life: restarts, and what its volume holds.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::app_pod::AppPod;
use crate::kubelet::Kubelet;
use crate::support::doubles::Shown;
use crate::support::in_process::TestInjector;
use crate::support::{PROJECT, assert_mentions, key, pod, yaml};
use crate::volume::{SHOW, TOKEN, Volume};

const IMPORTS: &str = "envFrom: [{configMapRef: {name: c}}]";

/// A pod whose fetch has run. `data` is the content of the `ConfigMap` `c`.
fn fetched(settings: &str, fields: &str, data: &str) -> Kubelet {
    let spec = format!(
        "containers: [{{name: app, command: ['{}'], {fields}}}]",
        SHOW.display()
    );
    let injector = TestInjector::new(&[]);
    let injected = injector.inject(&pod(
        &format!("inject: app, mode: isolated, {settings}"),
        &spec,
    ));
    assert_eq!(injector.admit(&injected).patch, "");
    let kubelet = Kubelet::new(
        &injected,
        [
            ("op".into(), json!({"token": "test-t0ken"})),
            ("c".into(), yaml(data)),
        ],
    );
    kubelet.fetch("op-fetch-app", &[]).ok();
    kubelet
}

#[test]
fn a_restart_has_the_secrets_of_the_first_start_whatever_its_config_map_has_gained() {
    let fields = format!(
        "{IMPORTS}, args: [$(CHANGED), x$(ADDED)], env: [{{name: URL, value: 'u:$(CHANGED):$(WAS_PLAIN)@$(HOST)'}}, \
        {{name: STAGED, value: 'op://$(STAGE)/i/f'}}]"
    );
    let first =
        "{CHANGED: 'op://v/i/old', WAS_PLAIN: test, SAME: 'op://v/i/same', STAGE: prod, HOST: one}";
    let mut kubelet = fetched("service-account-secret: op", &fields, first);
    let before = kubelet.exec("app");
    assert_eq!(before.err, "");
    for stage in ["dev", "op://v/i/stage"] {
        let later = format!(
            "{{CHANGED: 'op://v/i/new', WAS_PLAIN: 'op://v/i/p', SAME: 'op://v/i/same', STAGE: '{stage}', HOST: two, \
            ADDED: 'op://v/i/added', UNCLOSED: 'x {{{{ op://v/i/f'}}"
        );
        kubelet.objects.insert("c".into(), yaml(&later));
        let after = kubelet.exec("app");
        assert_mentions(
            &after.err,
            &[
                "CHANGED keeps its earlier value",
                "ADDED is left unset",
                "create the pod again",
            ],
        );
        let shown = Shown::parse(&after.ok());
        let env = shown.env();
        let seen = ["CHANGED", "WAS_PLAIN", "SAME", "STAGED", "URL"]
            .map(|name| env[name].replace(".s3cret", ""));
        assert_eq!(
            seen,
            [
                "v.i.old",
                "test",
                "v.i.same",
                "prod.i.f",
                "u:v.i.old:test@two"
            ]
        );
        assert_eq!(shown.texts("arg"), Shown::parse(&before.out).texts("arg"));
        assert!(!shown.texts("env").concat().contains("op://"));
    }

    let by_key = "env: [{name: A, valueFrom: {configMapKeyRef: {name: c, key: a}}}, \
        {name: B, valueFrom: {configMapKeyRef: {name: c, key: b, optional: true}}}]";
    let mut kubelet = fetched("service-account-secret: op", by_key, "{a: 'op://v/i/old'}");
    kubelet
        .objects
        .insert("c".into(), yaml("{a: 'op://v/i/new', b: 'op://v/i/b'}"));
    let env = kubelet.show("app").env();
    assert_eq!((&*env["A"], env.get("B")), ("v.i.old.s3cret", None));

    let by_field = format!(
        r#"env: [{{name: A, valueFrom: {{fieldRef: {{fieldPath: "metadata.annotations['{}']"}}}}}}]"#,
        key("env.B")
    );
    let mut kubelet = fetched(
        "service-account-secret: op, env.B: op://v/i/old",
        &by_field,
        "{}",
    );
    kubelet.pod["metadata"]["annotations"][key("env.B")] = "op://v/i/new".into();
    assert_eq!(kubelet.show("app").env()["A"], "v.i.old.s3cret");
}

#[test]
fn no_variable_and_no_file_of_the_apps_holds_the_token() {
    let own = "{name: MINE, valueFrom: {secretKeyRef: {name: op, key: token}}}";
    let token = |value: &str| format!("{{name: OP_SERVICE_ACCOUNT_TOKEN, value: '{value}'}}");
    let uses = "{name: A, value: 'op://v/i/a'}, {name: ALSO, value: 'x$(MINE)'}";
    for (settings, fields) in [
        ("", format!("env: [{own}, {}, {uses}]", token("$(MINE)"))),
        (
            "",
            format!(
                "{IMPORTS}, env: [{own}, {{name: VIA, value: $(MINE)}}, {}, {uses}]",
                token("$(VIA)")
            ),
        ),
        (
            "",
            format!("{IMPORTS}, env: [{}, {uses}]", token("test-$(REST)")),
        ),
        (
            "env.OP_SERVICE_ACCOUNT_TOKEN: $(MINE)",
            format!("env: [{own}, {uses}]"),
        ),
    ] {
        let data = if fields.contains("REST") {
            "{REST: \"t0ken\\n\"}"
        } else {
            "{}"
        };
        let kubelet = fetched(settings, &fields, data);
        assert_eq!(kubelet.show("app").env()["A"], "v.i.a.s3cret");
        let reachable = format!(
            "{:?} {}",
            kubelet.start("app"),
            kubelet.file("app", "..values")
        );
        assert!(!reachable.contains("t0ken"), "{reachable}");
    }
}

#[test]
fn saved_values_are_no_more_readable_than_files() {
    let as_user = "securityContext: {runAsUser: 1000}";
    for (settings, fields, expected) in [
        ("file.key: op://v/i/f, file-mode: '0440'", as_user, 0o440),
        ("file-mode: '0400'", as_user, 0o400),
        ("file-mode: '0400'", "", 0o444),
        ("", as_user, 0o444),
    ] {
        let kubelet = fetched(
            &format!("service-account-secret: op, {settings}"),
            fields,
            "{}",
        );
        let mode = fs::metadata(kubelet.volume.path("app/..values"))
            .unwrap()
            .permissions()
            .mode();
        assert_eq!(mode & 0o777, expected, "{settings} {fields}");
    }
    let unknown_uid = pod(
        "inject: app, mode: isolated, file-mode: '0400'",
        "containers: [{name: app, command: [x]}]",
    );
    assert_mentions(
        &TestInjector::new(&[]).admit(&unknown_uid).warnings.concat(),
        &["saved values stay 0444"],
    );
}

#[test]
fn a_secret_may_be_as_long_as_a_variable() {
    let env = [("PASSWORD", "op://v/long/131060"), TOKEN];
    let app = AppPod::new(&env, &[]);
    app.fetch().ok();
    assert_eq!(
        Shown::parse(&app.show(&env[..1]).ok()).env()["PASSWORD"].len(),
        131_060
    );
}

/// The sample is never regenerated.
#[test]
fn saved_values_of_version_2_open() {
    let volume = Volume::new();
    fs::copy(
        format!("{PROJECT}/tests/stored/values-v2"),
        volume.path("..values"),
    )
    .unwrap();
    let shown = Shown::parse(
        &volume
            .show(&[
                ("A", "op://v/i/a"),
                ("B", "op://v/i/new"),
                ("C", "op://v/i/c"),
            ])
            .ok(),
    );
    assert_eq!(shown.texts("env"), ["A=two\nlines", "B=plain"]);
}
