//! Leaving 1Password's Operator.

use serde_json::{Value, json};

use crate::harness::install::MAIN;
use crate::harness::namespace::one_shot_pod;
use crate::harness::{NODE, REGISTRY, api, images, kubectl_with_input};
use crate::support::connect::Connect;
use crate::support::doubles::Shown;
use crate::support::{eventually, key, yaml};

#[test]
fn a_deployment_gets_from_one_item_the_environment_that_the_operators_secret_gave() {
    let namespace = MAIN.namespace("from-operator");
    namespace.change(&json!({"annotations": {key("env.FROM_CHART"): ""}}));
    images::derive(
        "app:1",
        "has-env:1",
        &[
            "--env=LEVEL=of-the-image".into(),
            "--env=KEPT=of-the-image".into(),
        ],
    );
    let account = yaml(
        r#"[{name: Shop Prod, items: [{title: Main database, urls: [{label: website, href: 'https://db'}], fields: [
            {label: username, value: app}, {label: password, value: "p$(username)\n\""}, {label: API key (new), value: k},
            {label: notesPlain, value: ''}, {label: LEVEL, value: of-the-item}, {label: KUBERNETES_PORT, value: '1'},
            {label: OWN, value: lost}, {label: IMPORTED, value: lost, section: {id: s}}]}]}]"#,
    );
    // What the Operator makes of that item.
    let data = json!({"website": "https://db", "username": "app", "password": "p$(username)\n\"", "API-key-new": "k",
        "LEVEL": "of-the-item", "KUBERNETES_PORT": "1", "OWN": "lost", "IMPORTED": "lost"});
    namespace.add(
        "secrets",
        &json!({"metadata": {"name": "database"}, "stringData": data}),
    );
    namespace.add(
        "configmaps",
        &json!({"metadata": {"name": "own"}, "data": {"IMPORTED": "of-the-map"}}),
    );
    let connect = Connect::start(NODE, &account);

    let shown = |name: &str, settings: &str, first_source: &str| {
        let container = format!(
            "{{name: app, image: '{REGISTRY}/has-env:1', command: [sh, -c, '/show \"$0\" \"$1\"; echo end; sleep 600'], \
            args: ['--user=$(username):$(KUBERNETES_PORT)', '$$(username) $(absent)'], envFrom: [{first_source} {{configMapRef: {{name: own}}}}], \
            env: [{{name: URL, value: '$(username):$(password)@$(OWN)/$(IMPORTED)'}}, {{name: OWN, value: own}}]}}"
        );
        let mut template = one_shot_pod(
            name,
            settings,
            &format!("hostname: same, containers: [{container}]"),
        );
        (
            template["spec"]["restartPolicy"],
            template["metadata"]["labels"],
        ) = (Value::Null, json!({"app": name}));
        let operators = json!({key("item-path"): "vaults/Shop Prod/items/Main database", key("item-name"): "database"});
        let spec = json!({"selector": {"matchLabels": {"app": name}}, "template": {"metadata": template["metadata"], "spec": template["spec"]}});
        let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "annotations": operators}, "spec": spec});
        let applied = kubectl_with_input("apply -n from-operator -f -", &deployment.to_string());
        assert_eq!((applied.code, &*applied.err), (Some(0), ""));
        let log = eventually("the app", || {
            let pods = api::get(&namespace.path(&format!("pods?labelSelector=app%3D{name}")));
            Some(
                namespace
                    .log(pods["items"][0]["metadata"]["name"].as_str()?, "app")
                    .strip_suffix("end\n")?
                    .to_owned(),
            )
        });
        api::delete(&format!(
            "/apis/apps/v1/namespaces/from-operator/deployments/{name}"
        ));
        let shown = Shown::parse(&log);
        (shown.env(), shown.texts("arg"))
    };
    let before = shown("before", "", "{secretRef: {name: database}},");
    assert_eq!(
        [&before.0["URL"], &before.0["LEVEL"]],
        ["app:p$(username)\n\"@lost/of-the-map", "of-the-item"]
    );
    for resolver in ["op", "connect"] {
        let settings = format!(
            "inject: app, mode: isolated, resolver: {resolver}, connect-secret: op, connect-host: '{}', \
            env-from-item: vaults/Shop Prod/items/Main database",
            connect.url
        );
        assert_eq!(shown(resolver, &settings, ""), before, "{resolver}");
    }
}
