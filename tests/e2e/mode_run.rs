//! Mode `run`, where the cluster's verdict is the point.

use serde_json::{Value, json};

use crate::harness::install::MAIN;
use crate::harness::namespace::{RESTRICTED, one_shot_pod, pod_with_secret, without_op_notices};
use crate::harness::{REGISTRY, api, images, kubectl, kubectl_with_input};
use crate::support::{assert_mentions, eventually, items, key, names, until};

const A: &str = "{name: A, value: 'op://v/i/a'}";

#[test]
fn the_old_injectors_manifests_run_unchanged() {
    let namespace = MAIN.namespace("old-manifests");
    let token = |name: &str| {
        format!("{{name: {name}, valueFrom: {{secretKeyRef: {{name: op, key: token}}}}}}")
    };
    let connect = format!(
        "{{name: OP_CONNECT_HOST, value: 'http://onepassword-connect:8080'}}, {}",
        token("OP_CONNECT_TOKEN")
    );
    for (name, credentials) in [
        ("connect", connect),
        ("account", token("OP_SERVICE_ACCOUNT_TOKEN")),
    ] {
        let spec = format!(
            "containers: [{{name: app, command: [sh, -c, 'echo $A; echo ${{#A}}; sleep 600'], env: [{credentials}, {A}]}}]"
        );
        let mut template = one_shot_pod(name, "inject: app, version: 2-beta", &spec);
        template["spec"]["restartPolicy"] = "Always".into();
        template["metadata"]["labels"] = json!({"app": name});
        let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
            "spec": {"selector": {"matchLabels": {"app": name}}, "template": {"metadata": template["metadata"], "spec": template["spec"]}}});
        assert_eq!(
            kubectl_with_input("apply -n old-manifests -f -", &deployment.to_string()).err,
            ""
        );
    }
    for name in ["connect", "account"] {
        let log = eventually("the app's log", || {
            Some(without_op_notices(
                &kubectl(&format!("logs -n old-manifests deployment/{name} -c app")).out,
            ))
            .filter(|log| log.lines().count() == 2)
        });
        assert_eq!(log, "<concealed by 1Password>\n12\n");
        let exec = kubectl(&format!(
            "exec -n old-manifests deployment/{name} -c app -- /op/bin/op run --no-masking -- /bin/env"
        ));
        assert_mentions(&exec.ok(), &["A=v.i.a.s3cret"]);
    }
    assert_eq!(
        api::get(&namespace.path("pods"))["items"][0]["spec"]["initContainers"][0]["image"],
        "docker.io/1password/op:2-beta"
    );
}

#[test]
fn init_containers_sidecars_and_several_containers_get_their_secrets() {
    let namespace = MAIN.namespace("kinds");
    namespace.add(
        "configmaps",
        &json!({"metadata": {"name": "env"}, "data": {"app.env": "A=op://v/i/from-file\n"}}),
    );
    let spec = format!(
        "volumes: [{{name: env, configMap: {{name: env}}}}],
        initContainers: [
            {{name: migrate, command: [/show], env: [{A}]}},
            {{name: sidecar, restartPolicy: Always, command: [sh, -c, 'echo $A; sleep 600'], env: [{A}], {RESTRICTED}}}],
        containers: [
            {{name: a, command: [/show], env: [{A}], volumeMounts: [{{name: env, mountPath: /env}}]}},
            {{name: b, command: [sh, -c, 'sleep 1; /show']}},
            {{name: web, command: [/show], env: [{A}]}}]"
    );
    let url = format!("https://example.com/{}", "a".repeat(180));
    let settings = format!(
        "inject: 'migrate,sidecar, a, b', status: injected, service-account-secret: op, sidecar:masking: 'false', a:env-file: /env/app.env, b:env.A: 'op://v/i/b', env.URL: '{url}'"
    );
    let mut pod = one_shot_pod("kinds", &settings, &spec);
    pod["metadata"]["labels"] = json!({"kept": "as-is"});
    let ended = namespace.run(&pod);
    let a = |container: &str| namespace.shown("kinds", container).env()["A"].clone();
    assert_eq!(
        ["migrate", "a", "b", "web"].map(a),
        [
            "v.i.a.s3cret",
            "v.i.from-file.s3cret",
            "v.i.b.s3cret",
            "op://v/i/a"
        ]
    );
    assert_eq!(namespace.log("kinds", "sidecar"), "v.i.a.s3cret\n");
    let env = namespace.shown("kinds", "b").env();
    assert_eq!([&env["URL"], &env["FROM_CHART"]], [&url, "$(NOWHERE)"]);
    assert_eq!(ended["metadata"]["labels"], pod["metadata"]["labels"]);
}

#[test]
fn a_small_pod_runs_in_a_restricted_namespace_with_a_quota_and_keeps_its_class() {
    let namespace = MAIN.namespace("locked-down");
    namespace.change(&json!({"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}));
    images::derive("app:1", "nonroot:1", &["--user=1000".into()]);
    let hard = json!({"requests.cpu": "200m", "limits.cpu": "400m", "requests.memory": "1Gi", "limits.memory": "1Gi"});
    namespace.add(
        "resourcequotas",
        &json!({"metadata": {"name": "quota"}, "spec": {"hard": hard}}),
    );
    namespace.add(
        "limitranges",
        &json!({"metadata": {"name": "range"}, "spec": {"limits": [{"type": "Container", "min": {"cpu": "50m"}}]}}),
    );
    until("the quota to be counted", || {
        api::get(&namespace.path("resourcequotas/quota"))["status"]["used"].is_object()
    });
    for (mode, requests, class) in [
        ("run", "200m", "Guaranteed"),
        ("isolated", "100m", "Burstable"),
    ] {
        let mut pod = pod_with_secret(mode, &format!("mode: {mode}"));
        pod["spec"]["containers"][0]["resources"] =
            json!({"limits": {"cpu": "200m", "memory": "32Mi"}, "requests": {"cpu": requests}});
        // Only the image says who the app is.
        pod["spec"]["containers"][0]["image"] = format!("{REGISTRY}/nonroot:1").into();
        pod["spec"]["containers"][0]["securityContext"]["runAsUser"] = Value::Null;
        pod["spec"]["securityContext"] = json!({"runAsNonRoot": true});
        until("the last pod's quota to be free", || {
            namespace.dry_run(&pod).is_ok()
        });
        namespace.assert_gets_secret(&pod);
        assert_eq!(namespace.pod(mode)["status"]["qosClass"], class);
    }
}

#[test]
fn inject_works_as_a_label_and_env_from_may_come_later() {
    let namespace = MAIN.namespace("later");
    let mut pod = one_shot_pod(
        "",
        "",
        "containers: [{name: app, command: [/show], envFrom: [{secretRef: {name: later}}]}]",
    );
    pod["metadata"] = json!({"generateName": "label-", "labels": {key("inject"): "app"}});
    let created = namespace.add("pods", &pod);
    assert_eq!(created["metadata"]["labels"], pod["metadata"]["labels"]);
    namespace.add("secrets", &json!({"metadata": {"name": "later"}, "stringData": {"A": "op://v/i/a", "OP_SERVICE_ACCOUNT_TOKEN": "test-x"}}));
    let name = created["metadata"]["name"].as_str().unwrap();
    namespace.await_success(name);
    assert_eq!(namespace.shown(name, "app").env()["A"], "v.i.a.s3cret");
}

#[test]
fn a_running_job_pod_that_is_annotated_and_deleted_goes_away() {
    let namespace = MAIN.namespace("job");
    let job = json!({"metadata": {"name": "job"}, "spec": {"backoffLimit": 0, "template": {"spec": one_shot_pod("", "", "containers: [{name: app, command: [sleep, '600']}]")["spec"]}}});
    api::post("/apis/batch/v1/namespaces/job/jobs", &job).unwrap();
    let name = eventually("the pod", || {
        Some(
            api::get(&namespace.path("pods"))["items"][0]["metadata"]["name"]
                .as_str()?
                .to_owned(),
        )
    });
    namespace.await_ready(&name);
    kubectl(&format!(
        "annotate -n job pod {name} operator.1password.io/inject=app"
    ))
    .ok();
    assert_eq!(namespace.pod(&name)["spec"]["initContainers"], Value::Null);
    kubectl(&format!("delete -n job pod {name} --timeout=200s")).ok();
}

#[test]
fn restored_and_debug_copies_are_not_injected_twice_and_are_repaired() {
    let namespace = MAIN.namespace("copies");
    for mode in ["run", "isolated"] {
        let original = namespace.add("pods", &pod_with_secret(mode, &format!("mode: {mode}")));
        kubectl(&format!(
            "debug -n copies {mode} --copy-to={mode}-debug --keep-annotations --profile=general --set-image=app={}",
            images::APP
        ))
        .ok();
        let debug = namespace.pod(&format!("{mode}-debug"));
        assert_eq!(
            debug["spec"]["containers"][0]["command"],
            original["spec"]["containers"][0]["command"]
        );
        assert_eq!(
            names(&debug["spec"]["volumes"]),
            names(&original["spec"]["volumes"])
        );

        let mut half = json!({"metadata": {"name": format!("{mode}-half"), "annotations": original["metadata"]["annotations"]}, "spec": original["spec"]});
        half["spec"]["initContainers"] = Value::Null;
        half["spec"]["volumes"] = items(&original["spec"]["volumes"])
            .iter()
            .filter(|volume| volume["name"] != "op-bin")
            .cloned()
            .collect();
        namespace.assert_gets_secret(&half);
    }
}

#[test]
fn a_denial_reaches_the_user() {
    let refusal = MAIN
        .namespace("denied")
        .dry_run(&pod_with_secret("bad", "version: '2; rm'"))
        .unwrap_err();
    assert_mentions(
        &refusal,
        &[
            "denied the request",
            "container \"app\"",
            "operator.1password.io/version",
            "image tag",
        ],
    );
}
