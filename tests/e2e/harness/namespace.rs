//! A test's own namespace, and the pods in it.

use serde_json::{Value, json};

use super::{api, images};
use crate::support::doubles::Shown;
use crate::support::{eventually, items, key, pod, until};

pub const RESTRICTED: &str = "securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, \
    runAsNonRoot: true, runAsUser: 1000, readOnlyRootFilesystem: true, seccompProfile: {type: RuntimeDefault}}";

/// A pod that runs once. Containers without an image get [`images::APP`].
pub fn once(name: &str, settings: &str, spec: &str) -> Value {
    let mut pod = pod(
        settings,
        &format!("{{restartPolicy: Never, terminationGracePeriodSeconds: 5, {spec}}}"),
    );
    pod["metadata"]["name"] = name.into();
    for list in ["containers", "initContainers"] {
        for container in pod["spec"]
            .get_mut(list)
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            container
                .as_object_mut()
                .unwrap()
                .entry("image")
                .or_insert(images::APP.into());
        }
    }
    pod
}

/// Shows the secret in `A`, under any Pod Security level.
pub fn usual(name: &str, settings: &str) -> Value {
    let spec = format!(
        "containers: [{{name: app, command: [/show], env: [{{name: A, value: 'op://v/i/a'}}], {RESTRICTED}}}]"
    );
    once(
        name,
        &format!("inject: app, service-account-secret: op, {settings}"),
        &spec,
    )
}

pub fn is_injected(pod: &Value) -> bool {
    pod["metadata"]["annotations"][key("status")] == "injected"
        && pod["spec"]["containers"][0]["command"][0]
            .as_str()
            .is_some_and(|program| program.starts_with("/op/bin/"))
}

/// In mode `run`, `op` writes to the app's log.
pub fn without_notices(log: &str) -> String {
    log.split_inclusive('\n')
        .filter(|line| !line.starts_with("Using configuration at"))
        .collect()
}

pub struct Namespace(pub String, Origin);

#[derive(PartialEq)]
enum Origin {
    Made,
    Found,
}

/// Pods that stay would slow the later tests with their probes and restarts. A failed test's stay, to be looked at.
impl Drop for Namespace {
    fn drop(&mut self) {
        if self.1 == Origin::Found || std::thread::panicking() {
            return;
        }
        for (group, resource) in [
            ("apps", "deployments"),
            ("apps", "statefulsets"),
            ("apps", "daemonsets"),
            ("batch", "cronjobs"),
            ("batch", "jobs"),
        ] {
            api::delete(&format!(
                "/apis/{group}/v1/namespaces/{}/{resource}?propagationPolicy=Background",
                self.0
            ));
        }
        api::delete(&self.path("pods?gracePeriodSeconds=1"));
    }
}

impl Namespace {
    pub fn existing(name: &str) -> Self {
        Self(name.into(), Origin::Found)
    }

    pub fn with(name: &str, metadata: &Value) -> Self {
        let mut metadata = metadata.clone();
        metadata["name"] = name.into();
        api::post("/api/v1/namespaces", &json!({"metadata": metadata})).unwrap();
        let this = Self(name.into(), Origin::Made);
        this.add(
            "secrets",
            &json!({"metadata": {"name": "op"}, "stringData": {"token": "test-t0ken"}}),
        );
        until("the default service account", || {
            api::text(&this.path("serviceaccounts/default")).is_ok()
        });
        this
    }

    pub fn change(&self, metadata: &Value) {
        api::patch(
            &format!("/api/v1/namespaces/{}", self.0),
            &json!({"metadata": metadata}),
        );
    }

    pub fn path(&self, rest: &str) -> String {
        format!("/api/v1/namespaces/{}/{rest}", self.0)
    }

    #[track_caller]
    pub fn add(&self, resource: &str, object: &Value) -> Value {
        api::post(&self.path(resource), object).unwrap()
    }

    pub fn dry_run(&self, pod: &Value) -> Result<Value, String> {
        api::post(&self.path("pods?dryRun=All"), pod)
    }

    pub fn pod(&self, name: &str) -> Value {
        api::get(&self.path(&format!("pods/{name}")))
    }

    pub fn log(&self, pod: &str, container: &str) -> String {
        let log = api::text(&self.path(&format!("pods/{pod}/log?container={container}")));
        without_notices(&log.unwrap_or_else(|error| error))
    }

    pub fn shown(&self, pod: &str, container: &str) -> Shown {
        Shown::parse(&self.log(pod, container))
    }

    pub fn await_end(&self, name: &str) -> Value {
        eventually(&format!("pod {name} to end"), || {
            Some(self.pod(name)).filter(|pod| {
                pod["status"]["phase"] == "Succeeded" || pod["status"]["phase"] == "Failed"
            })
        })
    }

    pub fn await_ready(&self, name: &str) {
        until(&format!("pod {name} to be ready"), || {
            self.pod(name)["status"]["containerStatuses"][0]["ready"] == true
        });
    }

    #[track_caller]
    pub fn await_success(&self, name: &str) -> Value {
        let ended = self.await_end(name);
        let logs = || {
            items(&ended["spec"]["containers"])
                .iter()
                .map(|container| self.log(name, container["name"].as_str().unwrap()))
                .collect::<String>()
        };
        assert_eq!(
            ended["status"]["phase"],
            "Succeeded",
            "{:#}\n{}",
            ended["status"],
            logs()
        );
        ended
    }

    /// Creates the pod and waits for it to succeed.
    #[track_caller]
    pub fn run(&self, pod: &Value) -> Value {
        self.add("pods", pod);
        self.await_success(pod["metadata"]["name"].as_str().unwrap())
    }

    #[track_caller]
    pub fn assert_gets_secret(&self, pod: &Value) {
        self.run(pod);
        assert_eq!(
            self.shown(pod["metadata"]["name"].as_str().unwrap(), "app")
                .env()["A"],
            "v.i.a.s3cret"
        );
    }
}
