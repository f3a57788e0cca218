//! Installs of the chart. Each serves only the namespaces labelled `install: <its name>`.

use std::process::Command;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::namespace::Namespace;
use super::{NODE, REGISTRY, api, images, kubectl, path_from, tool};
use crate::support::{Ran, items, run, until, yaml};

pub const CHART: &str = "charts/op-injector";

/// The install that most tests share.
pub static MAIN: LazyLock<Install> = LazyLock::new(|| {
    let values = format!(
        "webhook: {{objectSelector: {{matchExpressions: [{{key: skip, operator: DoesNotExist}}]}}}}
namespaces: {{always: [listed]}}
defaults: {{env.FROM_CHART: $(NOWHERE)}}
registry: {{insecure: ['{REGISTRY}', '{NODE}:5001']}}"
    );
    Install::new("main", &values)
});

pub fn helm(major: u8) -> Command {
    tool(if major == 3 {
        path_from("CLUSTER_TOOLS").join("helm3/bin/helm")
    } else {
        "helm".into()
    })
}

pub struct Install {
    /// Of the release, its namespace and its objects.
    pub name: &'static str,
    pub helm_major: u8,
    values: Value,
}

impl Install {
    /// Makes the release's namespace, which enforces `restricted`, and installs nothing yet.
    pub fn prepare(name: &'static str, values: &str) -> Self {
        LazyLock::force(&images::PUSHED);
        Namespace::with(
            name,
            &json!({"labels": {"install": name, "pod-security.kubernetes.io/enforce": "restricted"}}),
        );
        let mut all = json!({
            "injector": {"applicationName": name, "imageRepository": format!("{REGISTRY}/op-injector"), "version": "dev"},
            "registry": {"insecure": [REGISTRY], "mirrors": {"docker.io": format!("http://{REGISTRY}")}},
            "webhook": {"namespaceSelector": {"matchLabels": {"install": name}}},
        });
        json_patch::merge(&mut all, &yaml(values));
        Self {
            name,
            helm_major: 4,
            values: all,
        }
    }

    pub fn new(name: &'static str, values: &str) -> Self {
        let this = Self::prepare(name, values);
        this.upgrade(&[]);
        this
    }

    pub fn helm(&self, subcommand: &str, flags: &[&str]) -> Ran {
        let mut command = helm(self.helm_major);
        command
            .args([
                subcommand,
                self.name,
                CHART,
                "--namespace",
                self.name,
                "--values",
                "-",
            ])
            .args(flags);
        run(&mut command, self.values.to_string())
    }

    /// Returns the chart's notes.
    pub fn upgrade(&self, flags: &[&str]) -> String {
        let notes = self
            .helm("upgrade", &[&["--install", "--wait"], flags].concat())
            .ok();
        self.await_answers();
        notes
    }

    /// A ready pod is not yet a route: kube-proxy follows a moment later.
    pub fn await_answers(&self) {
        let malformed = crate::support::pod(
            "inject: app",
            "containers: [{name: app, image: x, command: [x]}]",
        );
        until("the webhook to answer", || {
            Namespace::existing(self.name)
                .dry_run(&malformed)
                .err()
                .is_none_or(|error| !error.contains("failed calling"))
        });
    }

    pub fn uninstall(&self) {
        run(
            helm(self.helm_major).args(["uninstall", self.name, "--namespace", self.name]),
            "",
        )
        .ok();
    }

    /// A new namespace that has opted in, with the Secret `op`.
    pub fn namespace(&self, name: &str) -> Namespace {
        Namespace::with(
            name,
            &json!({"labels": {"install": self.name, "secrets-injection": "enabled"}}),
        )
    }

    pub fn pods(&self) -> Vec<Value> {
        items(
            &api::get(&format!(
                "/api/v1/namespaces/{0}/pods?labelSelector=app%3D{0}",
                self.name
            ))["items"],
        )
        .to_vec()
    }

    /// Until exactly so many pods exist, all ready and current.
    pub fn await_replicas(&self, count: usize) {
        kubectl(&format!(
            "-n {0} rollout status deployment/{0} --timeout=240s",
            self.name
        ))
        .ok();
        until("old replicas to go", || self.pods().len() == count);
    }

    pub fn scale(&self, count: usize) {
        kubectl(&format!(
            "-n {0} scale deployment/{0} --replicas={count}",
            self.name
        ))
        .ok();
        self.await_replicas(count);
    }

    pub fn pod_path(&self, pod: &Value) -> String {
        format!(
            "/api/v1/namespaces/{}/pods/{}",
            self.name,
            pod["metadata"]["name"].as_str().unwrap()
        )
    }

    pub fn metrics(&self, pod: &Value) -> String {
        api::text(&format!("{}:8080/proxy/metrics", self.pod_path(pod))).unwrap_or_default()
    }

    pub fn configuration(&self) -> String {
        format!("{}/{}", api::MUTATING, self.name)
    }

    pub fn bundle(&self) -> String {
        decode(&api::get(&self.configuration())["webhooks"][0]["clientConfig"]["caBundle"])
    }

    pub fn set_bundle(&self, pem: &str) {
        let change = json!({"name": "inject.op-injector.internal", "clientConfig": {"caBundle": BASE64_STANDARD.encode(pem)}});
        api::patch(&self.configuration(), &json!({"webhooks": [change]}));
    }
}

pub fn decode(base64: &Value) -> String {
    String::from_utf8(
        BASE64_STANDARD
            .decode(base64.as_str().unwrap_or_default())
            .unwrap(),
    )
    .unwrap()
}

/// The first process of a container that a test started, by the id in its status.
pub fn process_of(status: &Value) -> u32 {
    let id = status["containerID"]
        .as_str()
        .unwrap()
        .trim_start_matches("containerd://");
    let mut processes = std::fs::read_dir("/proc").unwrap().flatten();
    let found = processes.find(|process| {
        std::fs::read_to_string(process.path().join("cgroup"))
            .is_ok_and(|groups| groups.contains(id))
    });
    found
        .unwrap()
        .file_name()
        .to_string_lossy()
        .parse()
        .unwrap()
}
