//! Our helpers must not disturb what the pod has without them: its autoscaler, its own tokens, its
//! mesh and its runtime.

use serde_json::{Value, json};

use crate::support::in_process::TestInjector;
use crate::support::{assert_mentions, items, names, pod, yaml};

const SETTINGS: &str = "inject: '*', mode: isolated, connect-secret: op, connect-host: 'http://c'";
const REFRESHED: &str = "file.f: op://v/i/f, refresh: 1h";

fn asking(settings: &str, spec: &str) -> Value {
    pod(&format!("{SETTINGS}, {settings}"), &format!("{{{spec}}}"))
}

fn warnings(pod: &Value) -> String {
    TestInjector::new(&[]).admit(pod).warnings.join("\n")
}

fn helpers(pod: &Value) -> Vec<Value> {
    let injector = TestInjector::new(&[]);
    let injected = injector.inject(pod);
    assert_eq!(injector.admit(&injected).patch, "");
    items(&injected["spec"]["initContainers"]).to_vec()
}

fn with_resources(resolver: &str, resources: &str) -> Value {
    asking(
        &format!("{REFRESHED}, resolver: {resolver}"),
        &format!("containers: [{{name: app, command: [/app], resources: {resources}}}]"),
    )
}

#[test]
fn the_sidecar_takes_a_twentieth_of_the_cpu_and_keeps_the_ratio_of_limit_to_request() {
    for (of_app, of_sidecar) in [
        (
            "{limits: {cpu: 200m, memory: 1Gi}}",
            "{limits: {cpu: 10m, memory: 64Mi}, requests: {cpu: 10m, memory: 64Mi}}",
        ),
        (
            "{limits: {cpu: 8, memory: 1Gi}}",
            "{limits: {cpu: 100m, memory: 64Mi}, requests: {cpu: 100m, memory: 64Mi}}",
        ),
        (
            "{limits: {cpu: 1, memory: 1Gi}, requests: {cpu: 500m, memory: 512Mi}}",
            "{limits: {cpu: 50m, memory: 64Mi}, requests: {cpu: 25m, memory: 32Mi}}",
        ),
        (
            "{limits: {cpu: 4, memory: 1Gi}, requests: {cpu: 100m, memory: 64Mi}}",
            "{limits: {cpu: 100m, memory: 64Mi}, requests: {cpu: 5m, memory: 16Mi}}",
        ),
        (
            "{requests: {cpu: 50m}}",
            "{limits: {memory: 64Mi}, requests: {cpu: 2m, memory: 16Mi}}",
        ),
    ] {
        let asked = with_resources("connect", of_app);
        let sidecar = helpers(&asked).pop().unwrap();
        assert_eq!(sidecar["resources"], yaml(of_sidecar), "{of_app}");
        assert_eq!(warnings(&asked), "", "{of_app}");
    }
}

#[test]
fn a_sidecar_that_needs_more_than_that_gets_a_warning() {
    for (resolver, limit, share) in [("connect", "100m", "10%"), ("op", "200m", "25%")] {
        let asked = with_resources(
            resolver,
            &format!("{{limits: {{cpu: {limit}, memory: 1Gi}}}}"),
        );
        assert_mentions(&warnings(&asked), &[share, "ContainerResource"]);
    }
}

#[test]
fn containers_that_share_a_refreshed_volume_get_a_warning() {
    let container = "command: [/app], volumeMounts: [{name: c, mountPath: /c}]";
    let spec = format!(
        "containers: [{{name: app, {container}}}, {{name: reloader, {container}}}], \
         volumes: [{{name: c, configMap: {{name: c}}}}]"
    );
    assert_mentions(
        &warnings(&asking("render-volumes: c, refresh: 1h", &spec)),
        &["\"reloader\"", "\"c\"", "\"app\"", "refresh-signal"],
    );
    assert_eq!(warnings(&asking("render-volumes: c", &spec)), "");
}

fn with_own_token(pod_fields: &str, volume: &str) -> Value {
    asking(
        &format!("{REFRESHED}, resolver: op"),
        &format!(
            "{pod_fields}, containers: [{{name: app, command: [/app], \
             volumeMounts: [{{name: {volume}, mountPath: /cloud}}]}}], \
             volumes: [{{name: {volume}, projected: {{defaultMode: 256, \
             sources: [{{serviceAccountToken: {{path: token}}}}]}}}}]"
        ),
    )
}

fn uids(pod: &Value) -> Value {
    let helpers = helpers(pod);
    let contexts = helpers.iter().map(|helper| &helper["securityContext"]);
    contexts
        .map(|context| context["runAsUser"].clone())
        .collect()
}

#[test]
fn a_pod_with_a_token_of_its_own_keeps_one_uid() {
    let one_uid = "securityContext: {runAsUser: 1000}";
    assert_eq!(
        uids(&with_own_token(one_uid, "cloud")),
        json!([1000, 1000, 1000])
    );

    let with_group = "securityContext: {runAsUser: 1000, fsGroup: 1}";
    for asked in [
        with_own_token(with_group, "cloud"),
        with_own_token(one_uid, "kube-api-access-abcde"),
    ] {
        assert_eq!(uids(&asked), json!([1000, 999, 999]));
    }

    // With one uid, the app could read the 1Password token in the sidecar's environment.
    let sharing = with_own_token(&format!("{one_uid}, shareProcessNamespace: true"), "cloud");
    assert_eq!(uids(&sharing), json!([1000, 999, 999]));
    assert_mentions(&warnings(&sharing), &["\"cloud\"", "fsGroup"]);
}

#[test]
fn every_fetch_runs_where_the_mesh_has_a_network() {
    for (own, expected) in [
        ("{name: istio-init}", "op-fetch-app istio-init"),
        (
            "{name: istio-init}, {name: istio-proxy, restartPolicy: Always}",
            "istio-init istio-proxy op-fetch-app",
        ),
    ] {
        let spec = format!("initContainers: [{own}], containers: [{{name: app, command: [/app]}}]");
        let helpers = helpers(&asking("resolver: connect", &spec));
        assert_eq!(names(&helpers.into()).join(" "), expected);
    }
}

#[test]
fn a_sandboxed_runtime_gets_a_warning_if_the_app_has_a_sub_path_of_ours() {
    let spec = |class: &str| {
        format!("runtimeClassName: {class}, containers: [{{name: app, command: [/app]}}]")
    };
    assert_mentions(
        &warnings(&asking(REFRESHED, &spec("kata"))),
        &["\"kata\"", "subPath"],
    );
    assert_eq!(warnings(&asking("file.f: op://v/i/f", &spec("kata"))), "");
    assert_eq!(warnings(&asking(REFRESHED, &spec("nvidia"))), "");
}
