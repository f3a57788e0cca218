//! Which namespaces and pods are served.

use serde_json::json;

use crate::harness::install::{Install, MAIN};
use crate::harness::namespace::{Namespace, is_injected, pod_with_secret};
use crate::harness::{api, kubectl_with_input};
use crate::support::{assert_mentions, key, until};

fn is_served(namespace: &Namespace) -> bool {
    is_injected(&namespace.dry_run(&pod_with_secret("probe", "")).unwrap())
}

#[test]
fn a_namespace_opts_in_and_out_at_any_time_and_supplies_defaults() {
    let namespace = Namespace::with("opting", &json!({"labels": {"install": MAIN.name}}));
    let skipped = kubectl_with_input(
        "create -n opting --dry-run=server -f -",
        &pod_with_secret("skipped", "").to_string(),
    );
    assert_mentions(
        &skipped.err,
        &["Warning:", "not injected", "secrets-injection=enabled"],
    );
    assert!(!is_served(&namespace));

    let defaults = json!({"secrets-injection": "enabled", key("env.STAGE"): "prod", key("env.FROM_CHART"): "namespace", key("connect-secret"): "absent", key("connect-host"): "http://c"});
    namespace.change(&json!({"annotations": defaults}));
    let mut pod = pod_with_secret("staged", "");
    pod["spec"]["containers"][0]["env"][0]["value"] = "op://$(STAGE)/db/password".into();
    namespace.run(&pod);
    let env = namespace.shown("staged", "app").env();
    assert_eq!(
        [&env["A"], &env["FROM_CHART"]],
        ["prod.db.password.s3cret", "namespace"]
    );
    assert!(!env.contains_key("OP_CONNECT_HOST"));

    namespace.change(&json!({"labels": {"secrets-injection": "disabled"}}));
    until("disabled to win", || !is_served(&namespace));
    assert!(is_served(&Namespace::with(
        "listed",
        &json!({"labels": {"install": MAIN.name}})
    )));
}

#[test]
fn both_selectors_apply() {
    let namespace = MAIN.namespace("selectors");
    let mut skipping = pod_with_secret("skip", "");
    skipping["metadata"]["labels"] = json!({"skip": "true"});
    assert!(is_served(&namespace) && !is_injected(&namespace.dry_run(&skipping).unwrap()));
    assert!(!is_served(&Namespace::with(
        "unselected",
        &json!({"labels": {"secrets-injection": "enabled"}})
    )));
}

#[test]
fn other_pods_in_the_injectors_namespace_are_injected_and_its_own_are_not() {
    let values = "{namespaces: {optIn: false}, injector: {replicas: 1, podAnnotations: {operator.1password.io/inject: '*'}}}";
    let install = Install::new("everywhere", values);
    Namespace::existing(install.name).assert_gets_secret(&pod_with_secret("neighbour", ""));
    install.scale(2);
    assert!(
        install
            .pods()
            .iter()
            .all(|pod| pod["spec"]["initContainers"].is_null())
    );
    assert!(!is_served(&Namespace::with(
        "opted-out",
        &json!({"labels": {"install": install.name}, "annotations": {"secrets-injection": "disabled"}})
    )));
    install.uninstall();
}

#[test]
fn no_pod_slips_through_right_after_its_namespace() {
    let mut pod = pod_with_secret("first", "");
    pod["spec"]["serviceAccountName"] = "own".into();
    for index in 0..200 {
        let namespace = Namespace::existing(&format!("fresh-{index}"));
        let metadata = json!({"name": namespace.name, "labels": {"install": MAIN.name}, "annotations": {"secrets-injection": "enabled"}});
        api::post("/api/v1/namespaces", &json!({"metadata": metadata})).unwrap();
        namespace.add("serviceaccounts", &json!({"metadata": {"name": "own"}}));
        assert!(
            is_injected(&namespace.dry_run(&pod).unwrap()),
            "{}",
            namespace.name
        );
    }
}
