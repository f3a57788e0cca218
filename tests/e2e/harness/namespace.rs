//! A test's own namespace, and the pods in it.

use serde_json::{Value, json};

use super::{api, images};
use crate::support::doubles::Shown;
use crate::support::{eventually, key, names, pod, until};

/// A container's `securityContext`, in YAML, that meets the Pod Security level `restricted`.
pub const RESTRICTED: &str = "securityContext: {allowPrivilegeEscalation: false, \
    capabilities: {drop: [ALL]}, runAsNonRoot: true, runAsUser: 1000, \
    readOnlyRootFilesystem: true, seccompProfile: {type: RuntimeDefault}}";

/// A pod that is never restarted. `settings` and `spec` are the entries of YAML maps.
/// Containers without an image get [`images::APP`].
pub fn one_shot_pod(name: &str, settings: &str, spec: &str) -> Value {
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

/// A pod that asks for a secret in the variable `A`, and prints its environment with `/show`.
/// Every Pod Security level admits the pod.
pub fn pod_with_secret(name: &str, settings: &str) -> Value {
    let spec = format!(
        "containers: [{{name: app, command: [/show], \
         env: [{{name: A, value: 'op://v/i/a'}}], {RESTRICTED}}}]"
    );
    one_shot_pod(
        name,
        &format!("inject: app, service-account-secret: op, {settings}"),
        &spec,
    )
}

/// True if the pod is marked as injected, and its first container's command has a wrapper.
pub fn is_injected(pod: &Value) -> bool {
    pod["metadata"]["annotations"][key("status")] == "injected"
        && pod["spec"]["containers"][0]["command"][0]
            .as_str()
            .is_some_and(|program| program.starts_with("/op/bin/"))
}

/// Removes the notices that `op` writes to the app's log in mode `run`.
pub fn without_op_notices(log: &str) -> String {
    log.split_inclusive('\n')
        .filter(|line| !line.starts_with("Using configuration at"))
        .collect()
}

pub struct Namespace {
    pub name: String,
    /// True if this value created the namespace, and so cleans it up when dropped.
    is_owned: bool,
}

/// Deletes the test's workloads and pods, whose probes and restarts would slow the later tests.
/// The pods of a failed test are kept, so that a person can look at them.
impl Drop for Namespace {
    fn drop(&mut self) {
        if !self.is_owned || std::thread::panicking() {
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
                self.name
            ));
        }
        api::delete(&self.path("pods?gracePeriodSeconds=1"));
    }
}

impl Namespace {
    pub fn existing(name: &str) -> Self {
        Self {
            name: name.into(),
            is_owned: false,
        }
    }

    /// Creates a namespace, with a Secret `op` that holds a token which the doubles accept.
    pub fn with(name: &str, metadata: &Value) -> Self {
        let mut metadata = metadata.clone();
        metadata["name"] = name.into();
        api::post("/api/v1/namespaces", &json!({"metadata": metadata})).unwrap();
        let namespace = Self {
            name: name.into(),
            is_owned: true,
        };
        namespace.add(
            "secrets",
            &json!({"metadata": {"name": "op"}, "stringData": {"token": "test-t0ken"}}),
        );
        until("the default service account", || {
            api::text(&namespace.path("serviceaccounts/default")).is_ok()
        });
        namespace
    }

    /// Patches the namespace's own metadata.
    pub fn change(&self, metadata: &Value) {
        api::patch(
            &format!("/api/v1/namespaces/{}", self.name),
            &json!({"metadata": metadata}),
        );
    }

    /// The API path of a core resource in this namespace, such as `pods/web`.
    pub fn path(&self, rest: &str) -> String {
        format!("/api/v1/namespaces/{}/{rest}", self.name)
    }

    #[track_caller]
    pub fn add(&self, resource: &str, object: &Value) -> Value {
        api::post(&self.path(resource), object).unwrap()
    }

    /// Returns the pod as the API server would create it, or the reason for refusing it.
    pub fn dry_run(&self, pod: &Value) -> Result<Value, String> {
        api::post(&self.path("pods?dryRun=All"), pod)
    }

    pub fn pod(&self, name: &str) -> Value {
        api::get(&self.path(&format!("pods/{name}")))
    }

    /// The container's log, or the API server's error while there is no log yet.
    pub fn log(&self, pod: &str, container: &str) -> String {
        let log = api::text(&self.path(&format!("pods/{pod}/log?container={container}")));
        without_op_notices(&log.unwrap_or_else(|error| error))
    }

    /// What `/show` printed in the container.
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

    /// A container's log can be read some time before the pod's status shows that it runs.
    pub fn await_running_fetch(&self, pod: &str) {
        until(&format!("the fetch of pod {pod} to run"), || {
            self.pod(pod)["status"]["initContainerStatuses"][0]["state"]["running"].is_object()
        });
    }

    pub fn await_ready(&self, name: &str) {
        until(&format!("pod {name} to be ready"), || {
            self.pod(name)["status"]["containerStatuses"][0]["ready"] == true
        });
    }

    #[track_caller]
    pub fn await_success(&self, name: &str) -> Value {
        let ended = self.await_end(name);
        assert_eq!(
            ended["status"]["phase"],
            "Succeeded",
            "{:#}\n{}",
            ended["status"],
            self.all_logs(&ended)
        );
        ended
    }

    fn all_logs(&self, pod: &Value) -> String {
        let name = pod["metadata"]["name"].as_str().unwrap();
        names(&pod["spec"]["containers"])
            .into_iter()
            .map(|container| self.log(name, container))
            .collect()
    }

    /// Creates the pod and waits for it to succeed.
    #[track_caller]
    pub fn run(&self, pod: &Value) -> Value {
        self.add("pods", pod);
        self.await_success(pod["metadata"]["name"].as_str().unwrap())
    }

    /// Runs a pod like that of [`pod_with_secret`], and checks that the app got the secret.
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
