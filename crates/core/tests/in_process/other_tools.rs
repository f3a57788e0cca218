//! Pods that backup tools, autoscalers and agents make or change.

use serde_json::{Value, json};

use crate::support::in_process::TestInjector;
use crate::support::{assert_mentions, items, key, list, names, pod, yaml};

fn app(settings: &str, fields: &str) -> Value {
    pod(
        &format!("inject: '*', service-account-secret: op, {settings}"),
        &format!("containers: [{{name: app, command: [/app], {fields}}}]"),
    )
}

fn restoring_mount(name: &str) -> Value {
    json!({"name": name, "mountPath": format!("/restores/{name}")})
}

#[test]
fn a_container_that_restores_our_volumes_stays_first_and_is_not_injected() {
    let injector = TestInjector::new(&[]);
    for settings in [
        "mode: run",
        "mode: isolated",
        "mode: isolated, injector-init-first: 'true'",
    ] {
        let mut restored = injector.inject(&app(settings, ""));
        let mounts: Value = names(&restored["spec"]["volumes"])
            .into_iter()
            .map(restoring_mount)
            .collect();
        list(&mut restored, "/spec/initContainers")
            .insert(0, json!({"name": "restore-wait", "volumeMounts": mounts}));
        let answer = injector.admit(&restored);
        assert_eq!((&*answer.patch, answer.denial), ("", None), "{settings}");
    }
}

#[test]
fn a_container_with_the_apps_mounts_is_admitted_and_warned_of_if_it_sees_secrets() {
    let injector = TestInjector::new(&[]);
    for (mode, warnings) in [("mode: run", 0), ("mode: isolated", 1)] {
        for prefix in ["", "/host"] {
            let mut cloned = injector.inject(&app(mode, ""));
            let mut mounts = cloned["spec"]["containers"][0]["volumeMounts"].clone();
            for mount in mounts.as_array_mut().unwrap() {
                mount["mountPath"] =
                    format!("{prefix}{}", mount["mountPath"].as_str().unwrap()).into();
            }
            list(&mut cloned, "/spec/initContainers")
                .push(json!({"name": "agent", "command": ["x"], "volumeMounts": mounts}));
            let answer = injector.admit(&cloned);
            assert_eq!(
                (answer.denial, answer.warnings.len()),
                (None, warnings),
                "{mode} {prefix}"
            );
            for warning in answer.warnings {
                assert_mentions(
                    &warning,
                    &["\"agent\"", "op-secrets-app", "another container's secrets"],
                );
            }
        }
    }
}

#[test]
fn a_fetched_file_can_be_mounted_elsewhere_and_the_fetch_comes_first() {
    let mount = "volumeMounts: [{name: op-secrets-app, mountPath: /etc/db.conf, subPath: db.conf}]";
    let injector = TestInjector::new(&[]);
    let mut asked = app(
        "mode: files, file.db.conf: op://v/i/f, exclude: reader",
        mount,
    );
    assert_eq!(injector.admit(&asked).warnings, [""; 0]);
    asked["spec"]["initContainers"] = yaml(&format!("[{{name: reader, {mount}}}]"));
    let injected = injector.inject(&asked);
    assert_eq!(
        names(&injected["spec"]["initContainers"]),
        ["copy-op-launch", "op-fetch-app", "reader"]
    );
    assert_eq!(injector.admit(&injected).patch, "");
    let mut damaged = injected.clone();
    list(&mut damaged, "/spec/initContainers").drain(..2);
    assert_eq!(injector.inject(&damaged), injected);
}

fn resources_of_helpers(pod: &Value) -> Vec<Value> {
    items(&pod["spec"]["initContainers"])
        .iter()
        .map(|helper| helper.get("resources").cloned().unwrap_or(json!({})))
        .collect()
}

#[test]
fn helpers_follow_the_apps_resources() {
    let injector = TestInjector::new(&[]);
    let all = [
        "{}",
        "{requests: {cpu: '64', memory: 1Gi}}",
        "{requests: {cpu: 10m, memory: 32Mi}}",
        "{limits: {cpu: 10m, memory: 32Mi}}",
        "{limits: {memory: 64Mi}, requests: {memory: 32Mi}}",
        "{limits: {cpu: '1', memory: 1Gi}}",
    ];
    for mode in ["mode: run", "mode: isolated"] {
        for (before, after) in all
            .iter()
            .flat_map(|before| all.map(|after| (before, after)))
        {
            let [mut changed, expected] = [before, after]
                .map(|own| injector.inject(&app(mode, &format!("resources: {own}"))));
            assert!(!resources_of_helpers(&expected).is_empty());
            changed["spec"]["containers"][0]["resources"] = yaml(after);
            assert_eq!(
                resources_of_helpers(&injector.inject(&changed)),
                resources_of_helpers(&expected),
                "{before} to {after}"
            );
        }
    }

    // As the first release sized it, and as the API server then spells it.
    let mut stored = injector.inject(&app(
        "",
        "resources: {limits: {cpu: 0.5, memory: 64Mi}, requests: {memory: 32Mi}}",
    ));
    stored["spec"]["initContainers"][0]["resources"] =
        yaml("{limits: {cpu: 500m, memory: 128Mi}, requests: {cpu: 500m, memory: 32Mi}}");
    assert_eq!(injector.admit(&stored).patch, "");
}

#[test]
fn a_pod_level_limit_too_small_for_op_gets_a_warning() {
    let (injector, mut asked) = (TestInjector::new(&[]), app("", ""));
    asked["spec"]["resources"] = yaml("{limits: {memory: 32Mi}}");
    assert_mentions(
        &injector.admit(&asked).warnings.concat(),
        &["128Mi", "spec.resources"],
    );
    asked["spec"]["resources"] = yaml("{limits: {memory: 128Mi}}");
    assert_eq!(injector.admit(&asked).warnings, [""; 0]);
}

#[test]
fn helpers_have_a_seccomp_profile_only_if_an_injected_container_has() {
    let (injector, profile) = (TestInjector::new(&[]), json!({"type": "RuntimeDefault"}));
    let of_helper =
        |pod: &Value| pod["spec"]["initContainers"][0]["securityContext"]["seccompProfile"].clone();
    let mut injected = injector.inject(&app("", ""));
    assert_eq!(of_helper(&injected), Value::Null);
    injected["spec"]["containers"][0]["securityContext"] = json!({"seccompProfile": profile});
    assert_eq!(of_helper(&injector.inject(&injected)), profile);
    assert_eq!(
        of_helper(&injector.inject(&app(
            "",
            &format!("securityContext: {{seccompProfile: {profile}}}")
        ))),
        profile
    );
}

/// The names of the injected pod's init containers. A second pass must not change their order.
fn init_order(injector: &TestInjector, pod: &Value) -> String {
    let injected = injector.inject(pod);
    assert_eq!(injector.admit(&injected).patch, "");
    names(&injected["spec"]["initContainers"]).join(" ")
}

#[test]
fn a_fetch_runs_after_the_writer_of_a_file_key_ref() {
    let injector = TestInjector::new(&[]);
    let reads = "env: [{name: F, valueFrom: {fileKeyRef: {volumeName: v, path: p, key: k}}}]";
    let writer = yaml("{name: writer, command: [x], volumeMounts: [{name: v, mountPath: /v}]}");
    for (settings, expected) in [
        ("", "copy-op-launch op-fetch-writer writer op-fetch-app"),
        ("exclude: writer", "writer copy-op-launch op-fetch-app"),
        (
            "exclude: writer, injector-init-first: 'true'",
            "copy-op-launch writer op-fetch-app",
        ),
    ] {
        let mut asked = app(&format!("mode: isolated, {settings}"), reads);
        asked["spec"]["initContainers"] = json!([writer]);
        assert_eq!(init_order(&injector, &asked), expected);
    }

    let mut read = app("mode: isolated, exclude: 'writer, reader'", reads);
    let reader = yaml("{name: reader, volumeMounts: [{name: op-secrets-app, mountPath: /s}]}");
    read["spec"]["initContainers"] = json!([writer, reader]);
    assert_eq!(
        init_order(&injector, &read),
        "writer copy-op-launch op-fetch-app reader"
    );
    let mut cloned = injector.inject(&read);
    list(&mut cloned, "/spec/initContainers/3/volumeMounts")
        .push(writer["volumeMounts"][0].clone());
    assert_eq!(injector.admit(&cloned).patch, "");

    let mut late = injector.inject(&app("mode: isolated, exclude: writer", ""));
    list(&mut late, "/spec/initContainers").push(writer);
    late["spec"]["containers"][0]["env"] = yaml(reads)["env"].clone();
    assert_eq!(
        init_order(&injector, &late),
        "copy-op-launch writer op-fetch-app"
    );
    late["metadata"]["annotations"][key("exclude")] = "".into();
    assert_eq!(
        init_order(&injector, &late),
        "copy-op-launch op-fetch-writer writer op-fetch-app"
    );
}

#[test]
fn a_source_that_another_webhook_gave_the_fetch_stays() {
    let injector = TestInjector::new(&[]);
    let mut changed = injector.inject(&app(
        "mode: isolated",
        "envFrom: [{secretRef: {name: first}}]",
    ));
    list(&mut changed, "/spec/initContainers/1/envFrom")
        .push(json!({"configMapRef": {"name": "proxy"}}));
    changed["spec"]["containers"][0]["envFrom"][0]["secretRef"]["name"] = "second".into();
    let expected =
        "[{configMapRef: {name: proxy}}, {secretRef: {name: second}, prefix: OP_LAUNCH_FROM_0_}]";
    assert_eq!(
        injector.inject(&changed)["spec"]["initContainers"][1]["envFrom"],
        yaml(expected)
    );
}
