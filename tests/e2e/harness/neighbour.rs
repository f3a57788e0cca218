//! A second mutating webhook that runs beside ours.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::install::MAIN;
use super::namespace::{Namespace, pod_with_secret};
use super::{NODE, api};
use crate::support::certificates::Ca;
use crate::support::mock::{Mock, Reply};
use crate::support::{key, until};

/// Creates a namespace whose pods also pass through `mutate`, which returns a JSON patch.
///
/// `name` also names the webhook's configuration. The API server calls webhooks in the order of
/// those names, so a name that sorts before `main` runs before our webhook.
pub fn namespace_with_webhook(name: &str, mutate: fn(&Value) -> Value) -> Namespace {
    let namespace = MAIN.namespace(name);
    add_webhook(&namespace, mutate);
    namespace
}

/// Like [`namespace_with_webhook`], for a namespace that exists.
pub fn add_webhook(namespace: &Namespace, mutate: fn(&Value) -> Value) {
    let name = &namespace.name;
    let ca = Ca::new("neighbour");
    let mock = Mock::start(NODE, Some(&ca.issue(NODE, 2090)), move |request| {
        let request = &serde_json::from_str::<Value>(&request.body).unwrap()["request"];
        let patch = BASE64_STANDARD.encode(mutate(&request["object"]).to_string());
        let response = json!({"uid": request["uid"], "allowed": true, "patchType": "JSONPatch", "patch": patch});
        Reply::ok(
            json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}).to_string(),
        )
        .with("content-type", "application/json")
    });
    let webhook = json!({
        "name": "neighbour.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"url": format!("https://{}", mock.host), "caBundle": BASE64_STANDARD.encode(ca.pem())},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
        "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}],
    });
    api::post(
        api::MUTATING,
        &json!({"metadata": {"name": name}, "webhooks": [webhook]}),
    )
    .unwrap();
    until("the neighbour to be called", || {
        namespace.dry_run(&pod_with_secret("probe", "")).is_ok() && !mock.requests().is_empty()
    });
}

/// The patch of 1Password's own injector, from the description of what it adds.
pub fn old_injector(pod: &Value) -> Value {
    if pod["metadata"]["annotations"][key("status")] == "injected" {
        return json!([]);
    }
    let copy = json!({"name": "copy-op-bin", "image": "1password/op:2", "command": ["sh", "-c", "cp /usr/local/bin/op /op/bin/"], "volumeMounts": [{"name": "op-bin", "mountPath": "/op/bin/"}]});
    json!([
        {"op": "add", "path": "/spec/volumes/-", "value": {"name": "op-bin", "emptyDir": {"medium": "Memory"}}},
        {"op": "add", "path": "/spec/initContainers", "value": [copy]},
        {"op": "add", "path": "/spec/containers/0/command", "value": ["/op/bin/op", "run", "--", "/show"]},
        {"op": "add", "path": "/spec/containers/0/volumeMounts/-", "value": {"name": "op-bin", "mountPath": "/op/bin/", "readOnly": true}},
        {"op": "add", "path": "/metadata/annotations/operator.1password.io~1status", "value": "injected"},
    ])
}
