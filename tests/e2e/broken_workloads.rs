//! `op-injector check`, on pods and workloads that do not get their secrets.

use serde_json::json;

use crate::harness::install::MAIN;
use crate::harness::namespace::{Namespace, one_shot_pod, pod_with_secret};
use crate::harness::rotation::workload;
use crate::harness::{NODE, api, kubectl, kubectl_with_input, op_injector};
use crate::support::mock::{Mock, Reply};
use crate::support::{Ran, assert_mentions, eventually, key, until};

const SLEEPER: &str =
    "containers: [{name: app, command: [sleep, '9999'], env: [{name: A, value: 'op://v/i/a'}]}]";

fn check(namespace: &Namespace, subject: &str) -> Ran {
    op_injector(
        format!("check --name main -n {} {subject}", namespace.name).trim_end(),
        "",
    )
}

/// Waits until `check` reports a fault that mentions `cause`, and returns all the faults.
#[track_caller]
fn await_faults(namespace: &Namespace, subject: &str, cause: &str) -> String {
    let ran = eventually(&format!("a fault that says {cause:?}"), || {
        Some(check(namespace, subject)).filter(|ran| {
            ran.out
                .lines()
                .any(|line| line.starts_with("fault") && line.contains(cause))
        })
    });
    assert!(
        ran.code == Some(1) && !ran.out.contains("t0ken") && !ran.out.contains("PRIVATE"),
        "{ran:?}"
    );
    ran.out
        .lines()
        .filter(|line| line.starts_with("fault"))
        .collect::<Vec<_>>()
        .join("\n")
}

#[test]
fn each_broken_pod_is_a_fault_with_its_cause_by_itself_and_in_its_namespace() {
    let namespace = MAIN.namespace("broken-pods");
    let own_failure = "containers: [{name: app, command: [sh, -c, 'echo [ERROR] 2026/01/02 03:04:05 dial tcp PRIVATE; exit 3']}]";
    namespace.add(
        "pods",
        &one_shot_pod(
            "own-failure",
            "inject: app, service-account-secret: op",
            own_failure,
        ),
    );
    namespace.await_end("own-failure");
    namespace.run(&pod_with_secret("fine", ""));
    assert_mentions(
        &check(&namespace, "").ok(),
        &["pod/own-failure", "exit code 3", "lone pods checked: 2"],
    );

    assert!(!check(&namespace, "fine").ok().contains("was made before"));
    namespace.change(&json!({"annotations": {key("env.LATER"): "x"}}));
    assert_mentions(
        &check(&namespace, "fine").ok(),
        &["was made before namespace annotation", "rollout restart"],
    );

    let unmountable = format!(
        "volumes: [{{name: v, secret: {{secretName: gone}}}}], {}",
        SLEEPER.replace(
            "name: app,",
            "name: app, volumeMounts: [{name: v, mountPath: /v}],"
        )
    );
    namespace.add(
        "pods",
        &one_shot_pod(
            "unmountable",
            "inject: app, mode: isolated, service-account-secret: op",
            &unmountable,
        ),
    );
    await_faults(&namespace, "", "secret \"gone\" not found");
    namespace.add("pods", &one_shot_pod("misspelt", "injct: app", SLEEPER));
    await_faults(&namespace, "", "pod/misspelt: it names no container");

    let silent = Mock::start(NODE, None, |_| {
        std::thread::sleep(std::time::Duration::from_mins(2));
        Reply::status(503)
    });
    let broken = [
        (
            "hanging",
            format!("mode: isolated, env.HTTPS_PROXY: 'http://{}'", silent.host),
            "no answer from 1Password",
        ),
        (
            "no-item",
            "env.B: op://v/missing/f".into(),
            "the vault has no such item",
        ),
        (
            "no-secret",
            "app:service-account-secret: absent".into(),
            "Secret \"absent\" does not exist",
        ),
        (
            "no-key",
            "mode: isolated, app:service-account-secret: op/other".into(),
            "has no key \"other\"",
        ),
    ];
    for (name, settings, _) in &broken {
        namespace.add("pods", &pod_with_secret(name, settings));
    }
    for (name, _, cause) in &broken {
        await_faults(&namespace, name, cause);
    }
    let all = await_faults(&namespace, "", "pod/hanging");
    for (name, _, cause) in &broken {
        assert!(
            all.lines()
                .any(|line| line.contains(&format!("pod/{name}: ")) && line.contains(cause)),
            "{all}"
        );
    }
    assert!(
        !all.contains("fine") && !all.contains("own-failure"),
        "{all}"
    );
    kubectl("delete pods -n broken-pods --all --wait=false").ok();
}

#[test]
fn a_workload_is_judged_by_its_pods_and_by_the_one_that_it_would_make_next() {
    let namespace = MAIN.namespace("broken-workloads");
    namespace.change(
        &json!({"annotations": {key("mode"): "isolated", key("service-account-secret"): "op"}}),
    );
    let apply = |object: &serde_json::Value| {
        kubectl_with_input("apply -n broken-workloads -f -", &object.to_string()).ok()
    };
    apply(&workload(
        "Deployment",
        "api",
        "inject: app, file.f: op://v/i/f",
        SLEEPER,
    ));
    apply(&one_shot_pod(
        "lone",
        "inject: app, file.f: op://v/i/f",
        SLEEPER,
    ));
    kubectl("rollout status -n broken-workloads deployment/api --timeout=240s").ok();
    for subject in ["deploy/api", "deployment.apps/api", "Deployments/api"] {
        assert_mentions(
            &check(&namespace, subject).ok(),
            &[
                "mode is \"isolated\", from namespace",
                "a new pod is admitted",
            ],
        );
    }
    check(&namespace, "").ok();
    await_faults(&namespace, "sts/api", "statefulset/api does not exist");
    assert_mentions(
        &check(&namespace, "service/api").failure(),
        &["the kind must be one of"],
    );

    // The running pods are healthy, but the next pods of these workloads would be broken.
    namespace.change(&json!({"annotations": {key("mode"): "run"}}));
    let pod = kubectl("get pods -n broken-workloads -l app=api -o name").ok();
    for subject in ["deploy/api", pod.trim(), "lone", ""] {
        await_faults(&namespace, subject, "would be denied");
    }
    namespace.change(&json!({"annotations": {key("mode"): "isolated"}}));
    api::delete(&namespace.path("secrets/op"));
    await_faults(&namespace, "deploy/api", "Secret \"op\" does not exist");

    apply(&workload(
        "StatefulSet",
        "no-image",
        "inject: app",
        "containers: [{name: app, image: '10.200.0.1:5000/absent:1'}]",
    ));
    let mut misplaced = workload("DaemonSet", "misplaced", "", SLEEPER);
    misplaced["metadata"]["annotations"][key("inject")] = "app".into();
    apply(&misplaced);
    let template = &workload("Job", "x", "inject: app, mode: secure", SLEEPER)["spec"]["template"];
    let mut nightly = json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"},
        "spec": {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": {"template": template}}}});
    nightly["spec"]["jobTemplate"]["spec"]["template"]["spec"]["restartPolicy"] = "Never".into();
    apply(&nightly);
    assert_mentions(
        &await_faults(&namespace, "", "statefulset/no-image: a new pod is refused"),
        &[
            "no such image",
            "daemonset/misplaced: it names no container",
            "cronjob/nightly: it would be denied",
        ],
    );
    kubectl("delete namespace broken-workloads --wait=false").ok();
}

#[test]
fn a_cron_job_is_judged_by_its_last_run_and_a_job_by_what_blocks_it() {
    let namespace = MAIN.namespace("broken-jobs");
    namespace.change(
        &json!({"annotations": {key("service-account-secret"): "op", key("env.ITEM"): "missing"}}),
    );
    let pod = one_shot_pod(
        "x",
        "inject: app",
        "containers: [{name: app, command: [/show], env: [{name: A, value: 'op://v/$(ITEM)/f'}]}]",
    );
    let job = json!({"backoffLimit": 0, "template": {"metadata": {"annotations": pod["metadata"]["annotations"]}, "spec": pod["spec"]}});
    let nightly = json!({"metadata": {"name": "nightly"}, "spec": {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": job}}});
    api::post("/apis/batch/v1/namespaces/broken-jobs/cronjobs", &nightly).unwrap();
    kubectl("create job -n broken-jobs first --from=cronjob/nightly").ok();
    await_faults(&namespace, "cj/nightly", "no such item");
    kubectl("wait -n broken-jobs job/first --for=condition=Failed --timeout=120s").ok();

    namespace.change(&json!({"annotations": {key("env.ITEM"): "there"}}));
    kubectl("create job -n broken-jobs second --from=cronjob/nightly").ok();
    kubectl("wait -n broken-jobs job/second --for=condition=Complete --timeout=120s").ok();
    check(&namespace, "").ok();

    kubectl("create quota -n broken-jobs none --hard=pods=0").ok();
    until("the quota to count", || namespace.dry_run(&pod).is_err());
    api::post(
        "/apis/batch/v1/namespaces/broken-jobs/jobs",
        &json!({"metadata": {"name": "blocked"}, "spec": job}),
    )
    .unwrap();
    await_faults(&namespace, "job/blocked", "exceeded quota");
}
