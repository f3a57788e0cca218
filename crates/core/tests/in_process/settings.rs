//! Sources, their order, and what each setting does to the pod.

use serde_json::{Value, json};

use crate::support::in_process::TestInjector;
use crate::support::{items, key, names, pod, yaml};

const APP: &str = "containers: [{name: app, command: [/app]}]";

fn env<'a>(pod: &'a Value, name: &str) -> &'a Value {
    items(&pod["spec"]["containers"][0]["env"])
        .iter()
        .find(|entry| entry["name"] == name)
        .unwrap_or(&Value::Null)
}

fn credentials(pod: &Value) -> Vec<&str> {
    let mut all = names(&pod["spec"]["containers"][0]["env"]);
    all.retain(|name| name.starts_with("OP_") && *name != "OP_CONFIG_DIR");
    all
}

fn injected_value_of_x(injector: &TestInjector, pod: &Value) -> Value {
    env(&injector.inject(pod), "X")["value"].clone()
}

#[test]
fn the_nearest_source_wins_and_an_empty_value_cancels() {
    let injector = TestInjector::new(&["--default=env.X=chart"]);
    let mut asked = pod("inject: app", APP);
    assert_eq!(injected_value_of_x(&injector, &asked), "chart");
    asked["metadata"]["labels"] = json!({key("env.X"): "label"});
    assert_eq!(injected_value_of_x(&injector, &asked), "label");
    for (setting, value, expected) in [
        ("env.X", "", Value::Null),
        ("env.X", "pod", "pod".into()),
        ("app:env.X", "", Value::Null),
        ("app:env.X", "scoped", "scoped".into()),
    ] {
        asked["metadata"]["annotations"][key(setting)] = value.into();
        assert_eq!(injected_value_of_x(&injector, &asked), expected);
    }
    asked["spec"]["containers"][0]["env"] = json!([{"name": "X", "value": "own"}]);
    assert_eq!(injected_value_of_x(&injector, &asked), "own");
}

#[test]
fn an_empty_inject_cancels_the_label() {
    let mut asked = pod("inject: ''", APP);
    asked["metadata"]["labels"] = json!({key("inject"): "app"});
    let answer = TestInjector::new(&[]).admit(&asked);
    assert_eq!((&*answer.patch, answer.warnings.len()), ("", 0));
}

#[test]
fn inherited_env_goes_first_and_the_pods_last() {
    let injector = TestInjector::new(&[
        "--default=env.Z=1",
        "--default=env.A=$(Z)",
        "--default=env.M=2",
    ]);
    let injected = injector.inject(&pod(
        "inject: app, env.B: $(C), env.C: x",
        "containers: [{name: app, command: [/app], env: [{name: OWN}]}]",
    ));
    assert_eq!(
        names(&injected["spec"]["containers"][0]["env"]),
        ["M", "Z", "A", "OWN", "C", "B", "OP_CONFIG_DIR"]
    );
}

fn app_with_variable(name: &str) -> String {
    format!("containers: [{{name: app, command: [/app], env: [{{name: {name}, value: own}}]}}]")
}

#[test]
fn credentials_are_chosen_as_a_set() {
    let injector = TestInjector::new(&[
        "--default=connect-secret=connect",
        "--default=connect-host=http://connect:8080",
    ]);
    for (settings, spec, expected) in [
        (
            "",
            APP.to_owned(),
            &["OP_CONNECT_HOST", "OP_CONNECT_TOKEN"][..],
        ),
        (
            "service-account-secret: sa",
            APP.into(),
            &["OP_SERVICE_ACCOUNT_TOKEN"],
        ),
        (
            "",
            app_with_variable("OP_SERVICE_ACCOUNT_TOKEN"),
            &["OP_SERVICE_ACCOUNT_TOKEN"],
        ),
        (
            "service-account-secret: sa",
            app_with_variable("OP_CONNECT_TOKEN"),
            &["OP_CONNECT_HOST", "OP_CONNECT_TOKEN"],
        ),
        (
            "connect-secret: mine, app:service-account-secret: sa",
            APP.into(),
            &["OP_SERVICE_ACCOUNT_TOKEN"],
        ),
        ("connect-secret: '', connect-host: ''", APP.into(), &[]),
    ] {
        assert_eq!(
            credentials(&injector.inject(&pod(&format!("inject: app, {settings}"), &spec))),
            expected,
            "{settings} {spec}"
        );
    }
    let injected = injector.inject(&pod("inject: app, connect-secret: mine/jwt", APP));
    assert_eq!(
        env(&injected, "OP_CONNECT_TOKEN")["valueFrom"],
        json!({"secretKeyRef": {"name": "mine", "key": "jwt"}})
    );
}

#[test]
fn a_token_in_an_annotation_stays_out_of_the_patch() {
    let answer = TestInjector::new(&[]).admit(&pod(
        "inject: app, app:env.OP_SERVICE_ACCOUNT_TOKEN: ops_123",
        APP,
    ));
    assert_eq!(
        env(&answer.pod, "OP_SERVICE_ACCOUNT_TOKEN")["value"],
        "ops_123"
    );
    assert!(!answer.patch.contains("ops_123") && answer.warnings[0].contains("plain text"));
}

#[test]
fn init_containers_are_placed_as_late_as_they_can_be() {
    let injector = TestInjector::new(&[]);
    let spec = "{initContainers: [{name: one, command: [x]}, {name: two, command: [x]}], containers: [{name: app, command: [x]}]}";
    for (settings, expected) in [
        ("inject: app", &["one", "two", "copy-op-bin"][..]),
        ("inject: 'app,two'", &["one", "copy-op-bin", "two"]),
        (
            "inject: app, injector-init-first: 'TRUE'",
            &["copy-op-bin", "one", "two"],
        ),
        (
            "inject: '*', exclude: one, two:mode: isolated",
            &[
                "one",
                "copy-op-bin",
                "copy-op-launch",
                "op-fetch-two",
                "two",
            ],
        ),
    ] {
        assert_eq!(
            names(&injector.inject(&pod(settings, spec))["spec"]["initContainers"]),
            expected,
            "{settings}"
        );
    }
}

#[test]
fn init_containers_copy_the_largest_apps_resources_with_a_floor() {
    let injector = TestInjector::new(&[]);
    let small = "{limits: {cpu: 1, memory: 32Mi}}";
    for (apps, pod_level, expected) in [
        (&["{}"][..], "{}", "null"),
        (
            &[
                "{limits: {memory: 200M}}",
                "{limits: {memory: 1Gi, example.com/gpu: 1}, requests: {cpu: 5m}}",
            ],
            "{}",
            "{limits: {memory: 1Gi}, requests: {cpu: 5m}}",
        ),
        (
            &[small],
            "{}",
            "{limits: {cpu: '1', memory: 128Mi}, requests: {memory: 128Mi}}",
        ),
        (
            &["{limits: {memory: 64Mi}, requests: {memory: 32Mi}}"],
            "{}",
            "{limits: {memory: 128Mi}, requests: {memory: 64Mi}}",
        ),
        (
            &["{limits: {memory: 100M}, requests: {memory: 0}}"],
            "{}",
            "{limits: {memory: 128Mi}, requests: {memory: 0Mi}}",
        ),
        (
            &[small],
            "{limits: {memory: 64Mi}}",
            "{limits: {cpu: '1', memory: 64Mi}, requests: {memory: 32Mi}}",
        ),
    ] {
        let containers: Vec<_> = apps
            .iter()
            .enumerate()
            .map(|(index, resources)| {
                format!("{{name: c{index}, command: [x], resources: {resources}}}")
            })
            .collect();
        let injected = injector.inject(&pod(
            "inject: '*'",
            &format!(
                "{{resources: {pod_level}, containers: [{}]}}",
                containers.join(",")
            ),
        ));
        assert_eq!(
            injected["spec"]["initContainers"][0]["resources"],
            yaml(expected),
            "{apps:?}"
        );
    }
}

/// `of_pod` and `of_app` are the fields of the two security contexts.
fn helper_uids(injector: &TestInjector, of_pod: &str, of_app: &str) -> Vec<Value> {
    let spec = format!(
        "{{securityContext: {{{of_pod}}}, containers: [{{name: app, command: [x], securityContext: {{{of_app}}}}}]}}"
    );
    let injected = injector.inject(&pod("inject: app, mode: isolated", &spec));
    items(&injected["spec"]["initContainers"])
        .iter()
        .map(|helper| helper["securityContext"]["runAsUser"].clone())
        .collect()
}

#[test]
fn init_containers_always_end_up_with_a_numeric_uid() {
    let (usual, inheriting) = (
        TestInjector::new(&[]),
        TestInjector::new(&["--init-run-as-user=inherit"]),
    );
    assert_eq!(helper_uids(&usual, "runAsUser: 1234", ""), [1234, 999]);
    assert_eq!(helper_uids(&usual, "runAsUser: 0", ""), [999, 999]);
    assert_eq!(
        helper_uids(&inheriting, "runAsUser: 1234", ""),
        [Value::Null, Value::Null]
    );
    assert_eq!(
        helper_uids(&inheriting, "", "runAsUser: 1000700000"),
        [1_000_700_000; 2]
    );
    assert_eq!(helper_uids(&inheriting, "", "runAsUser: 0"), [999, 999]);
    assert_eq!(
        helper_uids(&inheriting, "runAsNonRoot: true", ""),
        [999, 999]
    );
}

#[test]
fn mode_run_gets_a_temp_folder_only_where_it_has_none() {
    let injector = TestInjector::new(&[]);
    let locked = "securityContext: {readOnlyRootFilesystem: true}";
    let mount = |fields: &str| format!("{locked}, volumeMounts: [{{name: own, {fields}}}]");
    for (settings, fields, expected) in [
        ("", locked.to_owned(), json!("/op/tmp")),
        ("", mount("mountPath: /tmp/cache"), json!("/op/tmp")),
        (
            "",
            mount("mountPath: /tmp, readOnly: true"),
            json!("/op/tmp"),
        ),
        (
            "",
            format!("{locked}, volumeMounts: [{{name: config, mountPath: /tmp}}]"),
            json!("/op/tmp"),
        ),
        ("", mount("mountPath: /tmp/"), Value::Null),
        (
            "connect-secret: c, connect-host: h",
            locked.into(),
            Value::Null,
        ),
        (
            "",
            "securityContext: {readOnlyRootFilesystem: false}".into(),
            Value::Null,
        ),
        ("", String::new(), Value::Null),
        (
            "",
            format!("{locked}, env: [{{name: TMPDIR, value: /own}}]"),
            json!("/own"),
        ),
        ("env.TMPDIR: /set", locked.into(), json!("/set")),
        ("mode: isolated", locked.into(), Value::Null),
    ] {
        let spec = format!(
            "{{volumes: [{{name: config, secret: {{}}}}], containers: [{{name: app, command: [x], {fields}}}]}}"
        );
        let injected = injector.inject(&pod(&format!("inject: app, {settings}"), &spec));
        assert_eq!(
            env(&injected, "TMPDIR")["value"],
            expected,
            "{settings} {fields}"
        );
        let has_mount =
            names(&injected["spec"]["containers"][0]["volumeMounts"]).contains(&"op-tmp-app");
        assert_eq!(has_mount, expected == "/op/tmp", "{settings} {fields}");
        assert_eq!(injector.admit(&injected).patch, "");
    }
}

#[test]
fn long_names_are_cut_and_stay_distinct() {
    let long = "a".repeat(62);
    let spec =
        format!("containers: [{{name: {long}1, command: [x]}}, {{name: {long}2, command: [x]}}]");
    let settings = format!("inject: '*', mode: isolated, {long}2:version: 2-beta");
    let injected = TestInjector::new(&[]).inject(&pod(&settings, &spec));
    let stem = format!("op-fetch-{}", "a".repeat(45));
    assert_eq!(
        names(&injected["spec"]["initContainers"])[1..],
        [format!("{stem}-f4696e56"), format!("{stem}-f3696cc3")]
    );
}

#[test]
fn inherited_tuning_for_another_mode_blocks_nothing() {
    let injector = TestInjector::new(&["--default=masking=false", "--default=file-mode=0440"]);
    for mode in ["run", "isolated"] {
        assert_eq!(
            injector
                .admit(&pod(&format!("inject: app, mode: {mode}"), APP))
                .denial,
            None
        );
    }
}
