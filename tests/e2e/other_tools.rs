//! Pods that backup tools, autoscalers and agents make or change, where the cluster's verdict is
//! the point.

use serde_json::{Value, json};

use crate::harness::images::APP;
use crate::harness::install::MAIN;
use crate::harness::namespace::{is_injected, one_shot_pod, pod_with_secret};
use crate::harness::neighbour::namespace_with_webhook;
use crate::harness::{api, kubectl_with_input};
use crate::support::{assert_mentions, edits, eventually, key, names, random_pods, until, yaml};

const A: &str = "env: [{name: A, value: 'op://v/i/a'}]";

/// Edits a pod by the seed at the end of its name.
fn by_seed(pod: &Value) -> Value {
    let Ok(seed) = pod["metadata"]["name"]
        .as_str()
        .unwrap()
        .rsplit('-')
        .next()
        .unwrap()
        .parse()
    else {
        return json!([]);
    };
    let mut edited = pod.clone();
    edits::edit(&mut edited, seed, APP, "/show");
    json!([{"op": "replace", "path": "/spec", "value": edited["spec"]}])
}

#[test]
fn after_any_edit_a_pod_is_admitted_in_the_class_that_it_would_have_had() {
    let (namespace, unedited) = (
        namespace_with_webhook("z-any-edit", by_seed),
        MAIN.namespace("no-edit"),
    );
    let mut classes = std::collections::BTreeSet::new();
    let mut injected_pods = 0;
    for seed in 0..300 {
        let mut pod = random_pods::pod(seed);
        if seed % 2 == 0 {
            pod["spec"]
                .as_object_mut()
                .unwrap()
                .remove("initContainers");
        }
        let mut plain = pod.clone();
        plain["metadata"]["labels"]["skip"] = "true".into();
        let class = &namespace.dry_run(&plain).unwrap()["status"]["qosClass"];
        match namespace.dry_run(&pod) {
            Ok(admitted) => {
                assert_eq!(admitted["status"]["qosClass"], *class, "seed {seed}");
                if admitted["metadata"]["annotations"][key("status")] == "injected" {
                    injected_pods += 1;
                }
            }
            Err(error) => assert!(unedited.dry_run(&pod).is_err(), "seed {seed}: {error}"),
        }
        classes.insert(class.to_string());
    }
    assert_eq!(classes.len(), 3);
    eprintln!("TMP {injected_pods}");
    assert!(injected_pods > 200, "{injected_pods}");
}

#[test]
fn after_any_edit_the_app_gets_its_secret() {
    let namespace = namespace_with_webhook("z-edit-and-run", by_seed);
    let pods: Vec<String> = (0..8).map(|seed| format!("edited-{seed}")).collect();
    for (name, mode) in pods.iter().zip(["isolated", "run"].into_iter().cycle()) {
        let settings = format!("inject: '*', service-account-secret: op, mode: {mode}");
        namespace.add(
            "pods",
            &one_shot_pod(
                name,
                &settings,
                &format!("containers: [{{name: app, command: [/show], {A}}}]"),
            ),
        );
    }
    for name in &pods {
        namespace.await_success(name);
        assert_eq!(
            namespace.shown(name, "app").env()["A"],
            "v.i.a.s3cret",
            "{name}"
        );
    }
}

#[test]
fn a_restored_pod_runs_with_fresh_secrets() {
    let namespace = MAIN.namespace("restored");
    for mode in ["run", "isolated"] {
        let mut pod = pod_with_secret(mode, &format!("mode: {mode}, injector-init-first: 'true'"));
        pod["spec"] = namespace.dry_run(&pod).unwrap()["spec"].clone();
        let ours = names(&pod["spec"]["volumes"])
            .into_iter()
            .filter(|name| name.starts_with("op-"));
        let mounts: Value = ours
            .map(|name| json!({"name": name, "mountPath": format!("/restores/{name}")}))
            .collect();
        // A backup tool restores our files with their owners, and with contents that are out of
        // date.
        let script = "cd /restores; for file in op-bin/op op-bin/op-launch op-fetch-work/passwd op-secrets-app/..values; do \
            [ -d `dirname $file` ] || continue; echo stale >$file; chown 1000 $file; chmod 755 $file; done; chown 999 op-secrets-app/..values; true";
        let restore = json!({"name": "restore-wait", "image": APP, "command": ["sh", "-c", script], "volumeMounts": mounts});
        pod["spec"]["initContainers"]
            .as_array_mut()
            .unwrap()
            .insert(0, restore);
        namespace.assert_gets_secret(&pod);
        assert_eq!(
            names(&namespace.pod(mode)["spec"]["initContainers"])[0],
            "restore-wait"
        );
    }
}

#[test]
fn an_autoscaler_that_lowers_the_request_makes_the_pod_fit() {
    let namespace = namespace_with_webhook(
        "z-autoscaler",
        |_| json!([{"op": "add", "path": "/spec/containers/0/resources", "value": {"requests": {"cpu": "10m"}}}]),
    );
    let mut pod = pod_with_secret("shrunk", "mode: isolated");
    pod["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": "640"}});
    namespace.assert_gets_secret(&pod);
}

#[test]
fn a_small_pod_meets_a_limit_ranges_ratio() {
    let namespace = MAIN.namespace("ratio");
    let limits = json!([{"type": "Container", "maxLimitRequestRatio": {"memory": "2"}}]);
    namespace.add(
        "limitranges",
        &json!({"metadata": {"name": "ratio"}, "spec": {"limits": limits}}),
    );
    let sized = |request: &str| {
        let mut pod = pod_with_secret("small", "mode: isolated");
        pod["spec"]["containers"][0]["resources"] =
            json!({"requests": {"memory": request}, "limits": {"memory": "64Mi"}});
        namespace.dry_run(&pod)
    };
    until("the range to apply", || sized("16Mi").is_err());
    assert!(is_injected(&sized("32Mi").unwrap()));
}

#[test]
fn a_fetched_file_can_be_mounted_where_the_app_expects_it() {
    let namespace = MAIN.namespace("sub-path");
    let spec = "containers: [{name: app, command: [cat, /etc/db.conf], \
        volumeMounts: [{name: op-secrets-app, mountPath: /etc/db.conf, subPath: db.conf}]}]";
    namespace.run(&one_shot_pod(
        "sub",
        "inject: app, mode: files, service-account-secret: op, file.db.conf: op://v/i/conf",
        spec,
    ));
    assert_eq!(namespace.log("sub", "app"), "v.i.conf.s3cret");
}

#[test]
fn a_reference_may_come_from_a_file_that_an_injected_init_container_writes() {
    let namespace = MAIN.namespace("env-files");
    let spec = "volumes: [{name: v, emptyDir: {}}],
        initContainers: [{name: writer, command: [sh, -c, 'echo A=op://v/i/a >/v/env'], volumeMounts: [{name: v, mountPath: /v}]}],
        containers: [{name: app, command: [/show], env: [{name: A, valueFrom: {fileKeyRef: {volumeName: v, path: env, key: A}}}]}]";
    namespace.assert_gets_secret(&one_shot_pod(
        "late",
        "inject: '*', mode: isolated, service-account-secret: op",
        spec,
    ));
}

#[test]
fn a_key_that_a_later_webhook_adds_gets_a_warning() {
    namespace_with_webhook(
        "z-late-key",
        |_| json!([{"op": "add", "path": "/metadata/labels", "value": {key("inject"): "app"}}]),
    );
    let pod = one_shot_pod("late", "", "containers: [{name: app, command: [/show]}]");
    let applied = kubectl_with_input(
        "create -n z-late-key --dry-run=server -f -",
        &pod.to_string(),
    );
    assert_mentions(&applied.err, &["not injected", "later webhook"]);
}

#[test]
fn a_restart_outlives_a_new_reference_in_its_config_map_and_a_probe_may_hold_one() {
    let namespace = MAIN.namespace("new-reference");
    namespace.add(
        "configmaps",
        &json!({"metadata": {"name": "c"}, "data": {"A": "op://v/i/a"}}),
    );
    let spec = "containers: [{name: app, command: [sh, -c, 'echo $A,$B; until [ -e /stop ]; do sleep 0.2; done', $(P)], \
        envFrom: [{configMapRef: {name: c}}], env: [{name: P, value: 'op://v/i/p'}], \
        readinessProbe: {exec: {command: [echo, x$(P)]}, periodSeconds: 1}}]";
    let mut pod = one_shot_pod(
        "app",
        "inject: app, mode: isolated, service-account-secret: op",
        spec,
    );
    pod["spec"]["restartPolicy"] = "Always".into();
    namespace.add("pods", &pod);
    namespace.await_ready("app");

    api::patch(
        &namespace.path("configmaps/c"),
        &yaml("data: {A: 'op://v/i/other', B: 'op://v/i/b'}"),
    );
    let log = eventually("a restart that has seen the change", || {
        kubectl_with_input("exec -n new-reference app -c app -- touch /stop", "");
        Some(namespace.log("app", "app"))
            .filter(|log| log.contains("op-launch: ") && log.contains(",\n"))
    });
    assert_mentions(&log, &["variable B is left unset", "v.i.a.s3cret,\n"]);
}
