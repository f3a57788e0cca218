//! Workloads whose items change, and a restarter that a test can kill.

use serde_json::{Value, json};

use super::install::MAIN;
use super::namespace::{Namespace, once};
use super::{NODE, api, path_from, tool};
use crate::support::connect::Connect;
use crate::support::running::Running;
use crate::support::server::client_builder;
use crate::support::{Ran, eventually, items, key, run, until, yaml};

/// It prints its secret, and is ready unless that is `bad`.
pub const APP: &str = r#"name: app, command: [sh, -c, 'echo "$A"; exec sleep 9999'],
    readinessProbe: {exec: {command: [sh, -c, '[ "$A" != bad ]']}, periodSeconds: 2}"#;

/// A namespace whose pods read its own Connect server.
pub struct Scene {
    pub namespace: Namespace,
    pub connect: Connect,
}

/// The vault `name`, in which each item has a field `f` that holds `1`.
pub fn vault(name: &str, titles: &[&str]) -> Value {
    let item = |title| json!({"title": title, "fields": [{"label": "f", "value": "1"}]});
    json!({"name": name, "items": titles.iter().map(item).collect::<Value>()})
}

/// Of one replica, and opted in to restarts. `spec` is its pod's.
pub fn workload(kind: &str, name: &str, settings: &str, spec: &str) -> Value {
    let mut pod = once(name, settings, spec);
    (
        pod["spec"]["restartPolicy"],
        pod["spec"]["terminationGracePeriodSeconds"],
    ) = ("Always".into(), 1.into());
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels, "annotations": pod["metadata"]["annotations"]}, "spec": pod["spec"]});
    json!({
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "annotations": {key("auto-restart"): "true"}},
        "spec": {"selector": {"matchLabels": labels}, "template": template},
    })
}

/// An [`APP`] that holds one item's `f`.
pub fn holding(kind: &str, name: &str, item: &str, settings: &str) -> Value {
    let spec = format!("containers: [{{{APP}, env: [{{name: A, value: 'op://{item}/f'}}]}}]");
    workload(kind, name, &format!("inject: app, {settings}"), &spec)
}

impl Scene {
    /// With the items `x` and `y` in the vault `v`.
    pub fn new(name: &str) -> Self {
        Self::with(MAIN.namespace(name), &json!([vault("v", &["x", "y"])]))
    }

    pub fn with(namespace: Namespace, account: &Value) -> Self {
        let connect = Connect::start(NODE, account);
        namespace.change(&json!({"annotations": {
            key("mode"): "isolated",
            key("resolver"): "connect",
            key("connect-secret"): "op",
            key("connect-host"): connect.url,
        }}));
        Self { namespace, connect }
    }

    /// `rest` starts with a resource of the group `apps`.
    pub fn path(&self, rest: &str) -> String {
        format!("/apis/apps/v1/namespaces/{}/{rest}", self.namespace.0)
    }

    pub fn add(&self, workload: &Value) {
        api::post(
            &self.path(&format!(
                "{}s",
                workload["kind"].as_str().unwrap().to_lowercase()
            )),
            workload,
        )
        .unwrap();
    }

    /// Adds each, and waits until it holds `1`.
    pub fn start(&self, workloads: &[Value]) {
        workloads.iter().for_each(|workload| self.add(workload));
        for workload in workloads {
            self.await_value(workload["metadata"]["name"].as_str().unwrap(), "1");
        }
    }

    pub fn change(&self, title: &str, value: &str) {
        self.connect.state().edit(title, &[("f", value)]);
    }

    pub fn pods(&self, name: &str) -> Vec<Value> {
        items(
            &api::get(
                &self
                    .namespace
                    .path(&format!("pods?labelSelector=app%3D{name}")),
            )["items"],
        )
        .to_vec()
    }

    /// Until all the workload's pods are ready, and have last printed this.
    #[track_caller]
    pub fn await_value(&self, name: &str, value: &str) {
        let holds = |pod: &Value| {
            pod["status"]["containerStatuses"][0]["ready"] == true
                && self
                    .namespace
                    .log(pod["metadata"]["name"].as_str().unwrap(), "app")
                    .lines()
                    .last()
                    == Some(value)
        };
        until(&format!("{name} to hold {value}"), || {
            let pods = self.pods(name);
            !pods.is_empty() && pods.iter().all(holds)
        });
    }

    /// As the workload's own controller has counted them.
    pub fn rollouts(&self, name: &str) -> usize {
        let count = |resource| {
            items(&api::get(&self.path(&format!("{resource}?labelSelector=app%3D{name}")))["items"])
                .len()
        };
        count("replicasets") + count("controllerrevisions") - 1
    }

    /// The messages of the workload's Events with this reason.
    pub fn events(&self, name: &str, reason: &str) -> Vec<String> {
        let events = api::get(&self.namespace.path(&format!(
            "events?fieldSelector=reason%3D{reason},involvedObject.name%3D{name}"
        )));
        items(&events["items"])
            .iter()
            .map(|event| event["message"].as_str().unwrap().into())
            .collect()
    }

    #[track_caller]
    pub fn await_stuck(&self, name: &str, cause: &str) {
        until(&format!("an Event that says {cause:?}"), || {
            self.events(name, "RestartStuck").concat().contains(cause)
        });
    }

    /// `op-injector list`, by one who has a token of this server.
    pub fn list(&self, flags: &[&str]) -> Ran {
        let mut command = tool(path_from("ROOTFS").join("op-injector"));
        command.args(["list", "-n", &self.namespace.0]).args(flags);
        run(
            command
                .env("OP_CONNECT_HOST", &self.connect.url)
                .env("OP_CONNECT_TOKEN", "test-caller"),
            "",
        )
    }

    pub fn restarter(&self) -> Restarter {
        Restarter::start(
            &self.connect,
            &["--namespaces", &self.namespace.0, "--interval=1s"],
        )
    }
}

/// The image's program, as a process with the administrator's rights. Dropping it kills it.
pub struct Restarter {
    pub process: Running,
    address: String,
}

impl Restarter {
    pub fn start(connect: &Connect, flags: &[&str]) -> Self {
        let mut command = tool(path_from("ROOTFS").join("op-injector"));
        command
            .args([
                "restarter",
                "--admin-listen=127.0.0.1:0",
                "--connect-host",
                &connect.url,
            ])
            .args(flags);
        let process = Running::start(command.env("OP_CONNECT_TOKEN", "test-restarter"));
        let address = eventually("its address", || {
            yaml(process.log().split_once('\n')?.0)["admin_address"]
                .as_str()
                .map(String::from)
        });
        Self { process, address }
    }

    pub fn get(&self, route: &str) -> String {
        let client = client_builder().build().unwrap();
        client
            .get(format!("http://{}/{route}", self.address))
            .send()
            .unwrap()
            .error_for_status()
            .unwrap()
            .text()
            .unwrap()
    }

    /// `series` is without the prefix, and with its labels.
    pub fn metric(&self, series: &str) -> u64 {
        let (text, start) = (
            self.get("metrics"),
            format!("op_injector_restarter_{series} "),
        );
        text.lines()
            .find_map(|line| line.strip_prefix(&start))
            .map_or(0, |value| value.parse().unwrap())
    }

    pub fn stale(&self, state: &str) -> u64 {
        self.metric(&format!("stale_workloads{{state=\"{state}\"}}"))
    }

    /// Long enough for it to have acted on all that is so now. `outcome` is `good` or `failed`.
    pub fn await_polls(&self, outcome: &str) {
        let polls = || self.metric(&format!("polls_total{{outcome=\"{outcome}\"}}"));
        let wanted = polls() + 4;
        until(&format!("{outcome} polls"), || polls() >= wanted);
    }

    /// Until it has no rollout open or waiting.
    pub fn await_rest(&self) {
        self.await_polls("good");
        until("the rollouts to be ready", || {
            self.stale("rolling") + self.stale("waiting") == 0
        });
        self.await_polls("good");
    }
}
