//! `op-injector verify`, on a sound install and with things broken on purpose.

use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::install::MAIN;
use crate::harness::namespace::Namespace;
use crate::harness::{
    NODE, api, cluster_command, kubeconfig_of, kubectl, op_injector, path_from_env,
};
use crate::support::connect::Connect;
use crate::support::mock::{Mock, Reply};
use crate::support::resolvers::account_with;
use crate::support::{assert_mentions, eventually, items, key, run, until};

const SOUND: [&str; 11] = [
    "ok", "ok", "ok", "ok", "ok", "ok", "ok", "limit", "ok", "ok", "ok",
];

fn pods(namespace: &Namespace) -> Vec<Value> {
    items(&api::get(&namespace.path("pods"))["items"]).to_vec()
}

/// The report, after checking what must hold for every run.
fn verify(namespace: &Namespace, flags: &str) -> Value {
    let ran = op_injector(&format!("verify -o json -n {} {flags}", namespace.name), "");
    let said = format!("{}{}", ran.out, ran.err);
    assert!(
        !said.contains("s3cret") && !said.contains("t0ken"),
        "{said}"
    );
    assert_eq!(pods(namespace), [Value::Null; 0]);
    let report: Value = serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("{said}"));
    assert_eq!(ran.code, Some(i32::from(report["ok"] != true)), "{said}");
    report
}

fn column<'a>(report: &'a Value, field: &str) -> Vec<&'a str> {
    items(&report["checks"])
        .iter()
        .map(|check| check[field].as_str().unwrap_or_default())
        .collect()
}

#[test]
fn a_sound_install_passes_within_the_cost_that_was_announced() {
    let namespace = MAIN.namespace("verified");
    let counter = Connect::start(NODE, &account_with(&["op://v/i/f"]));
    namespace.change(&json!({
        "labels": {"pod-security.kubernetes.io/enforce": "restricted"},
        "annotations": {
            key("service-account-secret"): "op",
            key("env.HTTPS_PROXY"): counter.url,
            // These settings are meant for the namespace's own apps, and must not break the pods of
            // `verify`.
            key("env.INHERITED"): "op://v/missing/f",
            key("file.inherited"): "op://v/missing/f",
            key("env-from-item"): "op://v/missing",
            key("file-mode"): "0400",
        },
    }));
    let hard = json!({"pods": "1", "limits.cpu": "100m", "limits.memory": "128Mi"});
    namespace.add(
        "resourcequotas",
        &json!({"metadata": {"name": "quota"}, "spec": {"hard": hard}}),
    );
    until("the quota to be counted", || {
        api::get(&namespace.path("resourcequotas/quota"))["status"]["used"].is_object()
    });

    let report = verify(&namespace, "--reference op://v/i/f");
    assert_eq!(
        column(&report, "status"),
        [&SOUND[..10], &["skipped"]].concat(),
        "{report:#}"
    );
    assert_mentions(column(&report, "message")[10], &["no room for the sidecar"]);
    api::delete(&namespace.path("resourcequotas/quota"));
    let earlier_calls = counter.requests().len();

    let report = verify(&namespace, "--reference op://v/i/f");
    assert_eq!(column(&report, "status"), SOUND, "{report:#}");
    assert_eq!(
        column(&report, "check"),
        [
            "webhook",
            "op",
            "isolated",
            "isolated",
            "files",
            "files",
            "run",
            "run",
            "render-volumes",
            "env-from-item",
            "refresh"
        ]
    );
    assert_eq!(
        (&report["opVersion"], &report["mostRequests"]),
        (&json!("2.0.0-double"), &json!(27))
    );
    assert_mentions(column(&report, "message")[7], &["/etc/passwd"]);
    let mut calls = counter.requests().split_off(earlier_calls);
    calls.retain(|call| !["", "0"].contains(&call.header("cost")));
    let cost: usize = calls
        .iter()
        .map(|call| call.header("cost").parse::<usize>().unwrap())
        .sum();
    assert!((calls.len()..=27).contains(&cost), "{cost}");
    assert_eq!(report["usedRequests"], cost);
    let uids: Vec<&str> = calls.iter().map(|call| call.header("uid")).collect();
    assert_eq!(
        uids,
        ["999", "54321", "999", "54321", "999", "999", "999", "999"]
    );
}

#[test]
fn a_tenant_can_verify_connect_with_credentials_named_by_flag() {
    let namespace = MAIN.namespace("verified-connect");
    kubectl(
        "create -n verified-connect role pods --verb=create,get,delete --resource=pods,pods/log",
    )
    .ok();
    kubectl("create -n verified-connect rolebinding pods --role=pods --user=verifier").ok();
    until("the rights to apply", || {
        kubectl("auth can-i -n verified-connect --as=verifier delete pods").code == Some(0)
    });
    let config = kubeconfig_of("verifier");
    let flags = format!(
        "--reference op://v/i/f --connect-secret op --connect-host http://connect --kubeconfig {}",
        config.path().display()
    );
    let ran = op_injector(&format!("verify -n verified-connect {flags}"), "");
    assert!(
        ran.err.starts_with("This goes through Connect") && ran.err.contains("[7/10] mode run"),
        "{}",
        ran.err
    );
    let text = ran.ok();
    let statuses: Vec<&str> = text
        .lines()
        .filter_map(|line| line.split(' ').next())
        .filter(|word| !word.is_empty())
        .collect();
    assert_eq!(statuses, SOUND, "{text}");
    assert_mentions(
        &text,
        &["version 2.0.0-double", "files, unknown uid", "remedy: "],
    );
    assert_eq!(pods(&namespace), [Value::Null; 0]);
}

#[test]
fn a_user_who_could_not_clean_up_or_read_logs_is_told_before_any_pod_is_made() {
    let namespace = MAIN.namespace("verified-rights");
    kubectl("create -n verified-rights role pods --verb=create,get --resource=pods").ok();
    kubectl("create -n verified-rights rolebinding pods --role=pods --user=maker").ok();
    until("the rights to apply", || {
        kubectl("auth can-i -n verified-rights --as=maker get pods").code == Some(0)
    });
    let config = kubeconfig_of("maker");
    let flags = format!(
        "--reference op://v/i/f --service-account-secret op --kubeconfig {}",
        config.path().display()
    );
    assert_eq!(
        column(&verify(&namespace, &flags), "message"),
        ["you may not delete pods or get pods/log here"]
    );
}

#[test]
fn a_wrong_token_is_named_as_the_cause() {
    let namespace = MAIN.namespace("verified-token");
    api::patch(
        &namespace.path("secrets/op"),
        &json!({"stringData": {"token": "expired-t0ken"}}),
    );
    let report = verify(
        &namespace,
        "--reference op://v/i/f --service-account-secret op",
    );
    assert_eq!(
        column(&report, "message")[2..7],
        ["1Password refuses the token"; 5],
        "{report:#}"
    );
    assert_mentions(
        column(&report, "detail")[6],
        &["(401)", "<OP_SERVICE_ACCOUNT_TOKEN>"],
    );
}

#[test]
fn a_missing_item_is_named_as_the_cause() {
    let report = verify(
        &MAIN.namespace("verified-item"),
        "--reference op://v/missing/f --service-account-secret op",
    );
    assert_eq!(
        column(&report, "message")[2],
        "the vault has no such item",
        "{report:#}"
    );
    assert_eq!(
        column(&report, "status")[3..],
        ["skipped"; 8],
        "a typo is paid for once"
    );
    assert_mentions(column(&report, "remedy")[2], &["check its name"]);
}

#[test]
fn what_keeps_any_pod_from_running_is_named_as_the_cause() {
    let namespace = MAIN.namespace("verified-setup");
    let fault = |flags: &str| {
        let report = verify(&namespace, format!("--reference op://v/i/f {flags}").trim());
        items(&report["checks"])
            .iter()
            .find(|check| check["status"] == "fault")
            .unwrap()
            .to_string()
    };
    assert_mentions(
        &fault(""),
        &["no 1Password credentials", "--service-account-secret"],
    );
    assert_mentions(
        &fault("--service-account-secret op --op-version 0.0.0"),
        &[
            "docker.io/1password/op:0.0.0 cannot be pulled",
            "op.imageRepository",
        ],
    );
    assert_mentions(
        &fault("--service-account-secret absent"),
        &["absent", "not found", "Secret"],
    );
    assert_mentions(
        &fault("--connect-secret op"),
        &["without OP_CONNECT_HOST", "--connect-host"],
    );
    assert_mentions(
        &fault("--service-account-secret op --name absent"),
        &["no install", "absent"],
    );
    let bad_flag = op_injector(
        "verify --reference op://v/i/f --service-account-secret A/b/c",
        "",
    )
    .failure();
    assert_mentions(&bad_flag, &["--service-account-secret", "name/key"]);
    namespace.change(&json!({"labels": {"secrets-injection": "disabled"}}));
    until("the webhook to see the label", || {
        fault("").contains("set it to enabled")
    });
}

#[test]
fn ctrl_c_leaves_no_pod_behind() {
    let namespace = MAIN.namespace("verified-ctrl-c");
    let silent = Mock::start(NODE, None, |_| {
        std::thread::sleep(Duration::from_mins(5));
        Reply::status(200)
    });
    namespace.change(
        &json!({"annotations": {key("env.HTTPS_PROXY"): format!("http://{}", silent.host)}}),
    );
    let mut command = cluster_command(path_from_env("ROOTFS").join("op-injector"));
    command.args([
        "verify",
        "-n",
        &namespace.name,
        "--reference=op://v/i/f",
        "--service-account-secret=op",
    ]);
    let child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    eventually("a fetch to hang", || silent.requests().pop());
    assert_eq!(pods(&namespace).len(), 1);

    run(
        Command::new("kill").args(["-INT", &child.id().to_string()]),
        "",
    )
    .ok();
    let output = child.wait_with_output().unwrap();
    assert_eq!(
        (output.status.code(), pods(&namespace)),
        (Some(130), vec![])
    );
    assert!(output.stderr.starts_with(b"This costs at most 27 requests"));
    assert_mentions(
        &String::from_utf8_lossy(&output.stdout),
        &[
            "version 2.0.0-double",
            "interrupted",
            "could not be counted",
        ],
    );
}

#[test]
fn resolver_connect_is_verified_with_no_op_image() {
    let (namespace, connect) = (
        MAIN.namespace("verified-direct"),
        Connect::start(NODE, &account_with(&["op://v/db/f"])),
    );
    let annotations = json!({key("resolver"): "connect", key("connect-secret"): "op", key("connect-host"): connect.url, key("version"): "absent"});
    namespace.change(&json!({"annotations": annotations}));
    let report = verify(&namespace, "--reference op://v/db/f");
    assert_eq!(
        column(&report, "status"),
        [
            "ok", "skipped", "ok", "ok", "ok", "ok", "skipped", "skipped", "ok", "ok", "ok"
        ],
        "{report:#}"
    );
    assert_eq!(connect.paths().len(), 7 * 3);

    let report = verify(&namespace, "--reference op://v/dc/f");
    assert_eq!(
        column(&report, "status")[2..4],
        ["fault", "skipped"],
        "{report:#}"
    );
    assert_eq!(column(&report, "message")[2], "the vault has no such item");
    assert_mentions(column(&report, "remedy")[2], &["did you mean \"db\"?"]);
}
