//! Which containers use the gateway, and what their pod gets for it.

use op_contract::gateway::GatewayEndpoint;
use serde_json::{Value, json};

use crate::support::in_process::TestInjector;
use crate::support::{assert_mentions, items, list, names, pod, yaml};

const HOST: &str = "op-injector-gateway.op-injector.svc";
const APP: &str = "{name: app, command: [/app], env: [{name: A, value: 'op://k8s-shop/i/f'}]}";

fn endpoint() -> GatewayEndpoint {
    GatewayEndpoint {
        host: HOST.into(),
        port: 443,
        address: Some([10, 0, 0, 9].into()),
        ca: "FIRST-CA".into(),
    }
}

fn rules() -> Value {
    yaml("[{name: teams, namespaces: [shop], vaults: ['k8s-{namespace}']}]")
}

fn injector(flags: &[&str]) -> TestInjector {
    TestInjector::new(flags).with_gateway(&rules(), endpoint())
}

fn app_pod(settings: &str) -> Value {
    pod(
        &format!("inject: app, {settings}"),
        &format!("containers: [{APP}]"),
    )
}

fn uses_gateway(injected: &Value) -> bool {
    injected.to_string().contains(HOST)
}

#[test]
fn a_rule_is_all_that_a_pod_needs() {
    let answer = injector(&[]).admit(&app_pod(""));
    assert_eq!(answer.warnings, [""; 0]);
    let injected = answer.into_pod();
    assert_eq!(names(&injected["spec"]["initContainers"]), ["op-fetch-app"]);
    assert_eq!(
        injected["spec"]["containers"][0]["command"][0],
        "/op/bin/op-launch"
    );
    assert!(uses_gateway(&injected) && !injected.to_string().contains("secretKeyRef"));
    assert_eq!(injector(&[]).admit(&injected).patch, "");
}

#[test]
fn a_rule_beats_the_charts_defaults() {
    let flags = [
        "--default=service-account-secret=op",
        "--default=mode=run",
        "--default=resolver=op",
    ];
    assert_eq!(
        injector(&flags).inject(&app_pod("")),
        injector(&[]).inject(&app_pod(""))
    );
}

#[test]
fn a_nearer_token_resolver_or_mode_run_gives_the_pod_of_a_cluster_with_no_gateway() {
    let own_token = pod(
        "inject: app",
        "containers: [{name: app, command: [/app], env: [{name: OP_SERVICE_ACCOUNT_TOKEN, \
         valueFrom: {secretKeyRef: {name: op, key: token}}}]}]",
    );
    let connect = [("connect-secret", "c"), ("connect-host", "http://c")];
    for (asked, of_namespace) in [
        (app_pod("service-account-secret: op"), &[][..]),
        (app_pod("'app:service-account-secret': op"), &[]),
        (app_pod("mode: run"), &[]),
        (app_pod("resolver: op"), &[]),
        (own_token, &[]),
        (app_pod(""), &[("service-account-secret", "op")]),
        (app_pod(""), &[("mode", "run")]),
        (app_pod("mode: isolated"), &connect),
        (app_pod("mode: isolated, resolver: connect"), &connect),
    ] {
        let [with_gateway, without] = [injector(&[]), TestInjector::new(&[])]
            .map(|injector| injector.with_namespace_settings(of_namespace).admit(&asked));
        assert_eq!(with_gateway.denial, None);
        assert_eq!(with_gateway.pod, without.pod, "{of_namespace:?}");
    }
}

#[test]
fn a_pod_can_move_before_its_namespace_and_then_needs_no_secret() {
    let injector = injector(&[]).with_namespace_settings(&[("service-account-secret", "op")]);
    let injected = injector.inject(&app_pod("resolver: gateway"));
    assert!(uses_gateway(&injected) && !injected.to_string().contains("secretKeyRef"));
}

#[test]
fn a_namespace_that_no_rule_names_is_injected_as_before() {
    let others = yaml("[{name: teams, namespaces: [bank], vaults: [bank]}]");
    let injector = TestInjector::new(&[]).with_gateway(&others, endpoint());
    assert_eq!(
        injector.inject(&app_pod("")),
        TestInjector::new(&[]).inject(&app_pod(""))
    );
    let asking = injector.admit(&app_pod("resolver: gateway, mode: isolated"));
    assert_mentions(&asking.warnings.concat(), &["no rule allows it"]);
}

#[test]
fn a_pod_that_was_injected_with_a_token_stays_as_it_is_when_a_rule_comes() {
    let before = TestInjector::new(&["--default=service-account-secret=op"]);
    for settings in ["", "mode: isolated"] {
        let injected = before.inject(&app_pod(settings));
        let after = injector(&["--default=service-account-secret=op"]).admit(&injected);
        assert_eq!((&*after.patch, after.denial), ("", None));
    }
}

#[test]
fn only_the_fetch_and_its_sidecar_mount_the_pods_token() {
    let asked = pod(
        "inject: '*', file.f: op://k8s-shop/i/f, refresh: 1m, 'legacy:service-account-secret': op, 'legacy:mode': isolated, 'legacy:refresh': ''",
        &format!(
            "{{automountServiceAccountToken: false, containers: [{APP}, {{name: legacy, command: [/x]}}]}}"
        ),
    );
    let spec = injector(&[]).inject(&asked)["spec"].take();
    let is_token = |volume: &&Value| volume.to_string().contains("serviceAccountToken");
    let [volume] = items(&spec["volumes"])
        .iter()
        .filter(is_token)
        .collect::<Vec<_>>()[..]
    else {
        panic!("{spec}")
    };
    let source = &volume["projected"]["sources"][0]["serviceAccountToken"];
    assert_eq!(source["audience"], HOST);

    let containers = [items(&spec["initContainers"]), items(&spec["containers"])].concat();
    let with_token: Value = containers
        .into_iter()
        .filter(|each| names(&each["volumeMounts"]).contains(&volume["name"].as_str().unwrap()))
        .collect();
    assert_eq!(names(&with_token), ["op-fetch-app", "op-refresh"]);
}

#[test]
fn the_fetch_runs_where_a_mesh_leaves_it_a_network() {
    for (init_containers, expected) in [
        ("{name: istio-init}", "op-fetch-app istio-init"),
        (
            "{name: own}, {name: linkerd-init}, {name: later}",
            "own op-fetch-app linkerd-init later",
        ),
        (
            "{name: istio-init}, {name: istio-proxy, restartPolicy: Always}",
            "istio-init istio-proxy op-fetch-app",
        ),
    ] {
        let spec = format!("{{initContainers: [{init_containers}], containers: [{APP}]}}");
        let asked = pod("inject: app", &spec);
        // The mesh's webhook may also come after ours.
        let mut meshed_later = injector(&[]).inject(&app_pod(""));
        let of_mesh = items(&asked["spec"]["initContainers"]).to_vec();
        list(&mut meshed_later, "/spec/initContainers").splice(..0, of_mesh);
        for pod in [asked, meshed_later] {
            let injected = injector(&[]).inject(&pod);
            let order = names(&injected["spec"]["initContainers"]).join(" ");
            assert_eq!(order, expected);
            assert_eq!(injector(&[]).admit(&injected).patch, "");
        }
    }
}

#[test]
fn a_restored_copy_gets_the_new_ca_and_address() {
    let asked = app_pod("file.f: op://k8s-shop/i/f, refresh: 1m");
    let copy = injector(&[]).inject(&asked);
    let new_gateway = GatewayEndpoint {
        ca: "SECOND-CA".into(),
        address: Some([10, 0, 0, 10].into()),
        ..endpoint()
    };
    let in_new_cluster = TestInjector::new(&[]).with_gateway(&rules(), new_gateway);
    assert_eq!(in_new_cluster.inject(&copy), in_new_cluster.inject(&asked));
}

#[test]
fn a_copy_that_lost_its_helpers_or_its_token_is_repaired() {
    let whole = injector(&[]).inject(&app_pod(""));
    let mut without_helpers = whole.clone();
    list(&mut without_helpers, "/spec/initContainers").clear();
    let mut without_token = whole.clone();
    list(&mut without_token, "/spec/volumes").retain(|volume| volume["projected"].is_null());
    for damaged in [without_helpers, without_token] {
        let repaired = injector(&[]).inject(&damaged);
        assert_eq!(
            repaired["spec"]["initContainers"],
            whole["spec"]["initContainers"]
        );
        assert!(repaired["spec"]["volumes"].to_string().contains(HOST));
    }
}

#[test]
fn a_copy_for_another_gateway_is_denied() {
    let other = GatewayEndpoint {
        host: "other.other.svc".into(),
        ..endpoint()
    };
    let copy = injector(&[]).inject(&app_pod(""));
    let denial = TestInjector::new(&[])
        .with_gateway(&rules(), other)
        .denial(&copy);
    assert_mentions(&denial, &["another name or namespace"]);
}

#[test]
fn a_pod_that_needs_a_gateway_is_denied_where_there_is_none() {
    let denial = TestInjector::new(&[]).denial(&app_pod("resolver: gateway, mode: isolated"));
    assert_mentions(&denial, &["gateway.enabled"]);
}

#[test]
fn a_reference_that_the_rules_would_refuse_gets_a_warning_that_does_not_quote_a_variable() {
    for (settings, subject) in [
        ("env.B: op://PRIVATE/i/f", "env \"B\""),
        ("env.B: 'x{{ op://PRIVATE/i/f }}'", "env \"B\""),
        ("file.f: op://k8s-bank/i/f", "file \"f\""),
        ("template.t: 'x{{ op://k8s-bank/i/f }}'", "template \"t\""),
        ("env-from-item: op://k8s-bank/i", "env-from-item"),
    ] {
        let answer = injector(&[]).admit(&app_pod(settings));
        let [warning] = &answer.warnings[..] else {
            panic!("{settings}: {:?}", answer.warnings)
        };
        assert_mentions(
            warning,
            &[subject, "namespace shop and service account default"],
        );
        assert!(!warning.contains("PRIVATE") && answer.denial.is_none());
    }
    let by_id = format!("env.B: op://{}/i/f", "a".repeat(26));
    for undecided in [&by_id, "env.V: x, env.W: op://$(V)/i/f"] {
        assert_eq!(
            json!(injector(&[]).admit(&app_pod(undecided)).warnings),
            json!([])
        );
    }
}
