//! An install with a gateway, in front of a double that runs in the test's process.

use serde_json::{Value, json};

use super::install::Install;
use super::namespace::Namespace;
use super::{NODE, api, service};
use crate::support::connect::Connect;
use crate::support::gateway::{AMPLE_QUOTA, Upstream};
use crate::support::{items, yaml};

pub struct GatewayInstall {
    pub install: Install,
    pub store: Connect,
    /// The chart's value `gateway`, without the rules.
    values: Value,
}

impl GatewayInstall {
    /// Installs nothing yet. `values` are as for [`Install::prepare`].
    pub fn prepare(name: &'static str, values: &str, upstream: Upstream, account: &Value) -> Self {
        let store = Connect::start(NODE, account);
        store.state().daily_limit = AMPLE_QUOTA;
        let install = Install::prepare(name, values);
        let values = match upstream {
            Upstream::Connect => {
                json!({"enabled": true, "connectHost": store.url, "connectSecret": "op"})
            }
            Upstream::ServiceAccount => {
                let proxy = json!({"name": "HTTPS_PROXY", "value": store.url});
                json!({"enabled": true, "serviceAccountSecret": "op", "customEnvVars": [proxy]})
            }
        };
        Self {
            install,
            store,
            values,
        }
    }

    pub fn new(name: &'static str, upstream: Upstream, account: &Value, rules: &str) -> Self {
        let gateway = Self::prepare(name, "injector: {replicas: 1}", upstream, account);
        gateway.upgrade(rules);
        gateway
    }

    pub fn with_replicas(mut self, count: usize) -> Self {
        self.values["replicas"] = count.into();
        self
    }

    /// The flag that gives Helm the gateway's values, with `rules` in YAML.
    pub fn helm_flag(&self, rules: &str) -> String {
        let mut values = self.values.clone();
        values["rules"] = yaml(rules);
        format!("--set-json=gateway={values}")
    }

    /// Installs or upgrades the release, and returns the chart's notes.
    pub fn upgrade(&self, rules: &str) -> String {
        let notes = self.install.upgrade(&[&self.helm_flag(rules)]);
        service::await_route(&self.own_namespace(), &self.name());
        notes
    }

    /// The name of the gateway's objects.
    pub fn name(&self) -> String {
        format!("{}-gateway", self.install.name)
    }

    pub fn own_namespace(&self) -> Namespace {
        Namespace::existing(self.install.name)
    }

    /// Creates a namespace that this install's selector matches, but that has not opted in and has
    /// no token.
    pub fn namespace(&self, name: &str) -> Namespace {
        let namespace = Namespace::with(name, &json!({"labels": {"install": self.install.name}}));
        api::delete(&namespace.path("secrets/op"));
        namespace
    }

    pub fn pods(&self) -> Vec<Value> {
        let selected = format!("pods?labelSelector=app%3D{}", self.name());
        items(&api::get(&self.own_namespace().path(&selected))["items"]).to_vec()
    }

    /// Both logs of every replica.
    pub fn logs(&self) -> String {
        let log_of = |pod: &Value| {
            let name = pod["metadata"]["name"].as_str().unwrap();
            self.own_namespace().log(name, "gateway")
        };
        self.pods().iter().map(log_of).collect()
    }

    /// The audit lines about one namespace's pods.
    pub fn audit_of(&self, namespace: &str) -> Vec<Value> {
        let parse = |line| serde_json::from_str::<Value>(line).unwrap();
        let mut lines: Vec<Value> = self.logs().lines().map(parse).collect();
        lines.retain(|line| line["namespace"] == namespace && line["references"].is_array());
        lines
    }
}
