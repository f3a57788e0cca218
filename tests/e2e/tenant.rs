//! `check` and `list` for a developer who has only the role `edit`, and `check -A`.

use serde_json::{Value, json};

use crate::harness::install::{Install, MAIN};
use crate::harness::namespace::Namespace;
use crate::harness::rotation::workload;
use crate::harness::{api, kubeconfig_of_tenant, kubectl, kubectl_with_input, op_injector};
use crate::support::{Ran, assert_mentions, eventually, items, key, until, yaml};

const REFERENCE: &str = "env: [{name: A, value: 'op://v/i/a'}]";
const MOUNT: &str = "volumeMounts: [{name: v, mountPath: /v}]";

struct Tenant {
    namespace: Namespace,
    kubeconfig: tempfile::NamedTempFile,
}

impl Tenant {
    fn of(namespace: Namespace) -> Self {
        namespace.change(&json!({"annotations": {key("service-account-secret"): "op"}}));
        Self {
            kubeconfig: kubeconfig_of_tenant(&namespace.name),
            namespace,
        }
    }

    fn run(&self, command: &str) -> Ran {
        let (name, path) = (&self.namespace.name, self.kubeconfig.path().display());
        op_injector(&format!("{command} -n {name} --kubeconfig={path}"), "")
    }

    fn apply(&self, object: &Value) {
        let arguments = format!("apply -n {} -f -", self.namespace.name);
        kubectl_with_input(&arguments, &object.to_string()).ok();
    }

    fn await_rollout(&self, name: &str) {
        let namespace = &self.namespace.name;
        kubectl(&format!(
            "rollout status -n {namespace} deployment/{name} --timeout=240s"
        ))
        .ok();
    }
}

/// A Deployment whose container `app` sleeps. `volume` is the source of its volume `v`.
fn deployment(name: &str, settings: &str, fields: &str, volume: &str) -> Value {
    let spec = format!(
        "volumes: [{{name: v, {volume}}}], containers: [{{name: app, command: [sleep, '9999'], {fields}}}]"
    );
    let mut deployment = workload("Deployment", name, settings, &spec);
    deployment["metadata"]["annotations"] = json!({});
    deployment
}

fn with_secret(name: &str, settings: &str, fields: &str) -> Value {
    deployment(name, settings, fields, "secret: {secretName: references}")
}

/// Deployments with one mistake each, and the words that must name the cause.
fn planted_mistakes() -> Vec<(Value, &'static str)> {
    let from_secret = "env: [{name: A, valueFrom: {secretKeyRef: {name: references, key: A}}}]";
    let imported = "env \"A\", from Secret \"references\", is a reference";
    let sidecar = format!("}}, {{name: worker, command: [sleep, '9999'], {REFERENCE}");
    let in_url = "env: [{name: A, value: 'db://u:{{ op://v/i/a }}@h'}]";
    let in_args = format!("{REFERENCE}, readinessProbe: {{exec: {{command: [echo, $(A)]}}}}");
    let env_from = "envFrom: [{secretRef: {name: references}}]";
    let importing_sidecar = format!("}}, {{name: worker, command: [sleep, '9999'], {env_from}");
    let own_op = format!("{REFERENCE}, args: [op, run]");
    let mut misplaced = with_secret("misplaced", "", REFERENCE);
    misplaced["metadata"]["annotations"][key("inject")] = "app".into();
    let mut prefix = with_secret("prefix", "", MOUNT);
    prefix["spec"]["template"]["metadata"]["annotations"]["operator.onepassword.io/inject"] =
        "app".into();
    let mut skipped = with_secret("skipped", "inject: app", REFERENCE);
    skipped["spec"]["template"]["metadata"]["labels"]["skip"] = "true".into();
    vec![
        (
            with_secret("forgotten", "", REFERENCE),
            "\"app\" gets the reference in env \"A\"",
        ),
        (with_secret("key-ref", "", from_secret), imported),
        (with_secret("env-from", "", env_from), imported),
        (
            with_secret("half", "inject: 'app,wrker'", &importing_sidecar),
            imported,
        ),
        (with_secret("calls-op", "", &own_op), "with an empty value"),
        (
            with_secret(
                "files",
                "inject: app, mode: files, file.f: op://v/i/f",
                env_from,
            ),
            "which mode files does not resolve",
        ),
        (misplaced, "move it to spec.template.metadata"),
        (prefix, "has a prefix that nothing reads"),
        (
            with_secret("misspelt", "injcet: app", REFERENCE),
            "did you mean \"inject\"?",
        ),
        (
            with_secret("misnamed", "inject: ap", REFERENCE),
            "did you mean \"app\"?",
        ),
        (
            with_secret("sidecar", "inject: app", &sidecar),
            "\"worker\": env \"A\" is a reference",
        ),
        (
            with_secret("mounted", "inject: app", MOUNT),
            "use mode isolated, and add \"v\"",
        ),
        (
            with_secret("in-url", "inject: app", in_url),
            "has a reference inside other text",
        ),
        (
            with_secret("in-probe", "inject: app", &in_args),
            "readinessProbe",
        ),
        (skipped, "admitted without injection"),
        (
            with_secret(
                "no-token",
                "inject: app, service-account-secret: absent",
                REFERENCE,
            ),
            "Secret \"absent\" does not exist",
        ),
        (
            with_secret(
                "no-item",
                "inject: app, mode: isolated, env.A: op://v/missing/f",
                "",
            ),
            "no such item",
        ),
    ]
}

fn lines_about<'a>(report: &'a str, name: &str) -> Vec<&'a str> {
    let (workload, pod) = (format!("deployment/{name}:"), format!("pod/{name}-"));
    let lines = report.lines();
    lines
        .filter(|line| line.contains(&workload) || line.contains(&pod))
        .collect()
}

#[test]
fn a_developer_gets_the_cause_of_each_mistake_once() {
    let tenant = Tenant::of(MAIN.namespace("planted"));
    let secret =
        json!({"metadata": {"name": "references"}, "stringData": {"A": "op://v/PRIVATE/a"}});
    tenant.namespace.add("secrets", &secret);
    tenant.apply(&with_secret("sound", "inject: app", REFERENCE));
    tenant.apply(&with_secret("own-op", "inject: ''", REFERENCE));
    tenant.apply(&with_secret("unrelated", "", ""));
    tenant.await_rollout("sound");
    let healthy = tenant.run("check").ok();
    let warnings: Vec<&str> = healthy
        .lines()
        .filter(|line| line.starts_with("warning"))
        .collect();
    assert!(
        warnings.len() == 1 && warnings[0].contains("you may not"),
        "{healthy}"
    );
    assert_mentions(
        &healthy,
        &[
            "Warn: the guard",
            "env.FROM_CHART comes from cluster default",
            "checked: 1",
        ],
    );

    let mistakes = planted_mistakes();
    for (deployment, _) in &mistakes {
        tenant.apply(deployment);
    }
    for name in ["forgotten", "mounted", "sidecar", "in-url", "files"] {
        tenant.await_rollout(name);
    }
    let ran = eventually("the fetch to fail", || {
        Some(tenant.run("check")).filter(|ran| ran.out.contains("no such item"))
    });
    let report = &ran.out;
    assert!(
        ran.code == Some(1) && !report.contains("PRIVATE"),
        "{report}"
    );
    for (deployment, cause) in &mistakes {
        let lines = lines_about(report, deployment["metadata"]["name"].as_str().unwrap());
        let causes = lines.iter().filter(|line| line.contains(cause)).count();
        let has_fault = lines.iter().any(|line| line.starts_with("fault"));
        assert!(causes == 1 && has_fault, "{cause}\n{report}");
    }
    for name in ["sound", "own-op", "unrelated"] {
        assert_eq!(lines_about(report, name), [""; 0]);
    }

    tenant
        .namespace
        .change(&json!({"labels": {"secrets-injection": null}}));
    let report = tenant.run("check").out;
    let is_cause = |line: &str| line.starts_with("fault") && line.contains("has not opted in");
    assert!(report.lines().any(is_cause), "{report}");

    let path = tenant.kubeconfig.path().display();
    for command in ["check", "check -A", "check -n another", "list -A"] {
        let ran = op_injector(&format!("{command} --kubeconfig={path}"), "");
        assert!(
            ran.code == Some(1) && !format!("{}{}", ran.out, ran.err).contains("Status {"),
            "{ran:?}"
        );
    }
}

#[test]
fn the_charts_defaults_count_for_a_developer_and_an_administrator_sees_all_namespaces() {
    let install = Install::new(
        "tenants",
        "{injector: {replicas: 1}, defaults: {mode: isolated}, namespaces: {optIn: false},
          webhook: {objectSelector: {matchLabels: {app: web}}}}",
    );
    let labels = json!({"labels": {"install": install.name}});
    let tenant = Tenant::of(Namespace::with("tenants-sound", &labels));
    let config = |text: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"a": text}});
    tenant.apply(&config("{{ op://v/i/a }}"));
    tenant.apply(&deployment(
        "web",
        "inject: app, render-volumes: v",
        MOUNT,
        "configMap: {name: c}",
    ));
    tenant.await_rollout("web");
    let pod = kubectl("get pods -n tenants-sound -o name").ok();
    let report = tenant.run(&format!("check {}", pod.trim())).ok();
    assert_mentions(
        &report,
        &["is served", "mode is \"isolated\", from cluster default"],
    );
    assert!(!report.contains("was edited"), "{report}");

    // The API server records times in whole seconds.
    let mut edits = 0;
    until("check to see the edit", || {
        edits += 1;
        tenant.apply(&config(&format!("{{{{ op://v/i/a }}}} {edits}")));
        tenant
            .run("check")
            .ok()
            .contains("ConfigMap \"c\" was edited after")
    });

    let other = Tenant::of(Namespace::with("tenants-broken", &labels));
    other.apply(&deployment("web", "", REFERENCE, "emptyDir: {}"));
    tenant.run("check").ok();
    let ran = op_injector("check -A --name tenants -o json", "");
    let report = yaml(&ran.out);
    let faults_in = |namespace: &str| {
        let rows = items(&report["checks"]).iter();
        rows.filter(|row| row["namespace"] == namespace && row["status"] == "fault")
            .count()
    };
    assert_eq!(
        (faults_in("tenants-sound"), faults_in("tenants-broken")),
        (0, 1),
        "{}",
        ran.out
    );
    ran.failure();
    install.uninstall();
}

#[test]
fn list_shows_workloads_with_no_pod_and_where_auto_restart_has_no_effect() {
    let tenant = Tenant::of(MAIN.namespace("idle"));
    let mut scaled_down = deployment("off", "inject: app", REFERENCE, "emptyDir: {}");
    scaled_down["spec"]["replicas"] = 0.into();
    tenant.apply(&scaled_down);
    let with_file = "inject: app, mode: files, file.f: op://v/i/f";
    let mut template = deployment("x", with_file, "", "emptyDir: {}")["spec"]["template"].take();
    template["spec"]["restartPolicy"] = "Never".into();
    tenant.apply(
        &json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"},
        "spec": {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": {"template": template}}}}),
    );
    for listed in [
        tenant.run("list --item op://v/i").ok(),
        op_injector("list -n idle --item op://v/i", "").ok(),
    ] {
        assert_mentions(&listed, &["cronjob/nightly", "deployment/off"]);
    }
    assert_eq!(tenant.run("list --item op://v/other").ok(), "");

    let definition = yaml(
        "{metadata: {name: rollouts.example.com}, spec: {group: example.com, scope: Namespaced,
          names: {kind: Rollout, plural: rollouts},
          versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}",
    );
    api::post(
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
        &definition,
    )
    .unwrap();
    let rollout = json!({"apiVersion": "example.com/v1", "kind": "Rollout",
        "metadata": {"name": "web", "annotations": {key("auto-restart"): "true"}}});
    let rollout = eventually("the resource to be served", || {
        api::post("/apis/example.com/v1/namespaces/idle/rollouts", &rollout).ok()
    });
    let mut replica_set = deployment("web-1", "inject: app", REFERENCE, "emptyDir: {}");
    replica_set["kind"] = "ReplicaSet".into();
    replica_set["metadata"]["ownerReferences"] = json!([{"apiVersion": "example.com/v1", "kind": "Rollout",
        "name": "web", "uid": rollout["metadata"]["uid"], "controller": true}]);
    tenant.apply(&replica_set);
    until("list to say so", || {
        let listed = op_injector("list -n idle", "").ok();
        listed
            .lines()
            .any(|line| line.contains("web-1") && line.contains("no-effect"))
    });
    assert_mentions(
        &op_injector("check --name main -n idle", "").ok(),
        &["auto-restart has no effect, as its controller is of the kind \"Rollout\""],
    );
    kubectl("delete -n idle replicaset web-1 --wait=false").ok();
}
