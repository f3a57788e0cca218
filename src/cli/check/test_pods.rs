//! The pods that `check` sends through the API server as dry runs.

use std::collections::BTreeMap;

use op_core::description::DESCRIPTION;
use op_core::pod::DOMAIN;
use op_core::settings::INJECT;
use serde_json::{Value, json};

use crate::cli::webhooks::{self, DRY_RUN_IMAGE};

pub const NAME_PREFIX: &str = "op-injector-check-";
/// A test pod asks for this variable, so the variable proves that our webhook has answered. The
/// `status` annotation would not prove that, because 1Password's injector writes it too.
pub const MARKER_VARIABLE: &str = "OP_INJECTOR_CHECK";

pub type Labels = BTreeMap<String, String>;

pub fn asking_for_injection(labels: &Labels) -> Value {
    let marker = format!("{DOMAIN}/env.{MARKER_VARIABLE}");
    test_pod(labels, &json!({INJECT: "app", marker: "1"}))
}

/// The empty `inject` gets the webhook called, and the pod past the guard.
pub fn asking_for_description(labels: &Labels) -> Value {
    test_pod(labels, &json!({INJECT: "", DESCRIPTION: ""}))
}

/// No injector injects this pod, so it shows what the guard does.
pub fn missing_injection() -> Value {
    test_pod(&Labels::new(), &json!({INJECT: "no-such-container"}))
}

/// The pod passes Pod Security `restricted`, and quotas that ask for limits.
fn test_pod(labels: &Labels, annotations: &Value) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"generateName": NAME_PREFIX, "labels": labels, "annotations": annotations},
        "spec": {"containers": [{
            "name": "app",
            "image": DRY_RUN_IMAGE,
            "command": ["/app"],
            "resources": {"limits": {"cpu": "100m", "memory": "128Mi"}},
            "securityContext": webhooks::restricted_security_context(),
        }]},
    })
}
