//! The fields that all pods of `verify` have in common.

use std::collections::BTreeMap;

use op_core::pod::DOMAIN;
use op_core::settings::Mode;
use serde_json::{Value, json};

use crate::cli::webhooks;

/// The name of the container that is to get the secret.
pub const APP: &str = "app";
/// The manual tells users to find a forgotten pod by this label.
const VERIFY_LABEL: &str = "op-injector.internal/verify";
/// Defaults for these settings may suit the namespace's own apps, and yet break our pods.
const CANCELLED_SETTINGS: [&str; 5] = [
    "env-file",
    "file-mode",
    "render-volumes",
    "env-from-item",
    "files-from-item",
];

pub struct PodBase {
    labels: BTreeMap<String, String>,
    /// The settings of every injected pod, by name.
    settings: BTreeMap<String, String>,
    /// With `None`, the pods run as the namespace's default account.
    service_account: Option<String>,
    resources: Value,
}

impl PodBase {
    pub fn new(
        mut labels: BTreeMap<String, String>,
        settings: BTreeMap<String, String>,
        service_account: Option<String>,
    ) -> Self {
        labels.insert(VERIFY_LABEL.into(), "true".into());
        let mut base = Self {
            labels,
            settings,
            service_account,
            resources: json!({"limits": {"cpu": "100m", "memory": "128Mi"}}),
        };
        for name in CANCELLED_SETTINGS {
            base.cancel_setting(name);
        }
        base
    }

    /// An empty value cancels the default that the namespace or the chart gives.
    pub fn cancel_setting(&mut self, name: &str) {
        self.settings.insert(name.into(), String::new());
    }

    pub fn remove_resource_limits(&mut self) {
        self.resources = json!({});
    }

    pub fn container(&self, name: &str, image: &str, command: &[&str]) -> Value {
        json!({
            "name": name,
            "image": image,
            "command": command,
            "resources": self.resources,
            "securityContext": webhooks::restricted_security_context(),
        })
    }

    /// A pod that does not ask for injection.
    pub fn plain_pod(&self, app: &Value) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {
                "generateName": "op-injector-verify-",
                "labels": self.labels,
                "annotations": {},
            },
            "spec": {
                "containers": [app],
                "restartPolicy": "Never",
                "serviceAccountName": self.service_account,
                "automountServiceAccountToken": false,
                "nodeSelector": {"kubernetes.io/os": "linux"},
            },
        })
    }

    /// A pod that asks for `app` to be injected in this mode.
    pub fn injected_pod(&self, mode: Mode, app: &Value) -> Value {
        let mut pod = self.plain_pod(app);
        for (name, value) in &self.settings {
            add_setting(&mut pod, name, value);
        }
        add_setting(&mut pod, "inject", APP);
        add_setting(&mut pod, "mode", mode.name());
        pod
    }
}

pub fn add_setting(pod: &mut Value, name: &str, value: &str) {
    pod["metadata"]["annotations"][format!("{DOMAIN}/{name}")] = value.into();
}
