//! Creates one pod, waits for its outcome, and deletes it.

use std::time::Duration;

use k8s_openapi::api::core::v1::{ContainerStateTerminated, ContainerStatus, Pod, PodStatus};
use kube::api::{Api, DeleteParams, LogParams, PostParams};
use kube::{Client, ResourceExt};
use op_runtime::api_error;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::interruption::Interruption;
use super::pod_base::APP;
use crate::cli::api_errors::{RefusalCause, WaitingCause};
use crate::cli::output::print_to_stderr;

const POLL_INTERVAL: Duration = Duration::from_millis(500);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(15);
/// A quota goes on counting a deleted pod for a moment.
const QUOTA_LAG: Duration = Duration::from_secs(15);
const MAX_LOG_BYTES: i64 = 16 * 1024;

pub enum PodOutcome {
    /// The app has succeeded. The log is empty if it could not be read.
    Succeeded {
        log: String,
    },
    /// The app or an init container has failed.
    Failed(FailedContainer),
    Refused {
        message: String,
    },
    CannotPull {
        image: String,
        message: String,
    },
    CannotStart {
        container: String,
        message: String,
    },
    TimedOut {
        waiting_for: String,
    },
    /// The pod was evicted, or can no longer be read.
    Lost {
        reason: String,
    },
    Interrupted,
}

pub struct FailedContainer {
    pub name: String,
    /// If the container left no message, this has the kubelet's reason and the exit code.
    pub termination_message: String,
    /// This is empty if the log could not be read.
    pub log: String,
}

pub struct UndeletedPod {
    pub name: String,
    pub error: String,
}

pub struct Runner {
    pods: Api<Pod>,
    timeout: Duration,
    interruption: Interruption,
    pub undeleted: Option<UndeletedPod>,
}

impl Runner {
    pub fn new(
        client: &Client,
        namespace: &str,
        timeout: Duration,
        interruption: Interruption,
    ) -> Self {
        Self {
            pods: Api::namespaced(client.clone(), namespace),
            timeout,
            interruption,
            undeleted: None,
        }
    }

    pub fn was_interrupted(&self) -> bool {
        self.interruption.was_received
    }

    /// Why no further pod may be created.
    pub fn stop_reason(&self) -> Option<&'static str> {
        if self.was_interrupted() {
            Some("interrupted")
        } else if self.undeleted.is_some() {
            Some("a pod could not be deleted")
        } else {
            None
        }
    }

    pub async fn run(&mut self, manifest: &Value) -> PodOutcome {
        // A signal does not cancel the creation. The pod might be created all the same, and could
        // not be deleted without its name.
        let name = match self.create(manifest).await {
            Ok(name) => name,
            Err(message) => return PodOutcome::Refused { message },
        };
        let outcome = tokio::select! {
            outcome = await_outcome(&self.pods, &name, self.timeout) => outcome,
            () = self.interruption.wait() => PodOutcome::Interrupted,
        };
        self.delete(name).await;
        outcome
    }

    /// Returns the pod's name, or the message with which the pod was refused.
    async fn create(&self, manifest: &Value) -> Result<String, String> {
        let pod: Pod =
            serde_json::from_value(manifest.clone()).map_err(|error| error.to_string())?;
        let started = Instant::now();
        loop {
            let message = match self.pods.create(&PostParams::default(), &pod).await {
                Ok(created) => return Ok(created.name_any()),
                Err(error) => api_error::describe(&error),
            };
            let is_over_quota = RefusalCause::of(&message) == RefusalCause::QuotaExceeded;
            if !is_over_quota || started.elapsed() >= QUOTA_LAG {
                return Err(message);
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    async fn delete(&mut self, name: String) {
        let params = DeleteParams::default().grace_period(0);
        match self.pods.delete(&name, &params).await {
            Ok(_) => {}
            Err(kube::Error::Api(status)) if status.is_not_found() => {}
            Err(error) => {
                let error = api_error::describe(&error);
                self.undeleted = Some(UndeletedPod { name, error });
            }
        }
    }
}

/// The outcome comes from the containers and not from the pod's phase, because the sidecar of a
/// service mesh may never end.
async fn await_outcome(pods: &Api<Pod>, name: &str, timeout: Duration) -> PodOutcome {
    let started = Instant::now();
    let mut last_progress = started;
    loop {
        let status = match pods.get(name).await {
            Ok(pod) => pod.status.unwrap_or_default(),
            Err(error) => {
                let reason = api_error::describe(&error);
                return PodOutcome::Lost { reason };
            }
        };
        for container in init_containers_and_app(&status) {
            if let Some(outcome) = outcome_of_container(pods, name, container).await {
                return outcome;
            }
        }
        if status.phase.as_deref() == Some("Failed") {
            let reason = status.message.unwrap_or_default();
            return PodOutcome::Lost { reason };
        }
        let waiting_for = describe_wait(&status);
        if started.elapsed() > timeout {
            return PodOutcome::TimedOut { waiting_for };
        }
        if last_progress.elapsed() > PROGRESS_INTERVAL {
            print_to_stderr(format_args!("      pod {name}: {waiting_for}"));
            last_progress = Instant::now();
        }
        sleep(POLL_INTERVAL).await;
    }
}

fn init_containers_and_app(status: &PodStatus) -> Vec<&ContainerStatus> {
    let init_containers = status.init_container_statuses.iter().flatten();
    let app = status
        .container_statuses
        .iter()
        .flatten()
        .find(|container| container.name == APP);
    init_containers.chain(app).collect()
}

/// Returns `None` if the container's state does not decide the pod's outcome.
async fn outcome_of_container(
    pods: &Api<Pod>,
    pod_name: &str,
    status: &ContainerStatus,
) -> Option<PodOutcome> {
    let state = status.state.as_ref()?;
    if let Some(exit) = &state.terminated {
        if exit.exit_code == 0 && status.name != APP {
            return None;
        }
        let log = read_log(pods, pod_name, &status.name).await;
        return Some(outcome_of_exit(&status.name, exit, log));
    }
    let waiting = state.waiting.as_ref()?;
    let message = waiting.message.clone().unwrap_or_default();
    match WaitingCause::of(waiting) {
        WaitingCause::ImagePull => Some(PodOutcome::CannotPull {
            image: status.image.clone(),
            message,
        }),
        WaitingCause::CannotCreate => Some(PodOutcome::CannotStart {
            container: status.name.clone(),
            message,
        }),
        WaitingCause::Other => None,
    }
}

fn outcome_of_exit(
    name: &str,
    exit: &ContainerStateTerminated,
    log: kube::Result<String>,
) -> PodOutcome {
    if exit.exit_code == 0 {
        let log = log.unwrap_or_default();
        return PodOutcome::Succeeded { log };
    }
    // A helper repeats its failure in its termination message, but an app has only its log.
    if name == APP
        && let Err(error) = &log
    {
        let reason = format!(
            "it failed, and its log cannot be read: {}",
            api_error::describe(error)
        );
        return PodOutcome::Lost { reason };
    }
    let reason = exit.reason.as_deref().unwrap_or_default();
    let summary = format!("{reason} (exit code {})", exit.exit_code);
    PodOutcome::Failed(FailedContainer {
        name: name.into(),
        termination_message: exit.message.clone().unwrap_or(summary),
        log: log.unwrap_or_default(),
    })
}

async fn read_log(pods: &Api<Pod>, pod_name: &str, container: &str) -> kube::Result<String> {
    let params = LogParams {
        container: Some(container.into()),
        limit_bytes: Some(MAX_LOG_BYTES),
        ..LogParams::default()
    };
    pods.logs(pod_name, &params).await
}

fn describe_wait(status: &PodStatus) -> String {
    for container in init_containers_and_app(status) {
        let Some(state) = &container.state else {
            continue;
        };
        if state.running.is_some() {
            return format!("container \"{}\" is still running", container.name);
        }
        if state.terminated.is_none() {
            return format!("container \"{}\" has not started", container.name);
        }
    }
    let mut conditions = status.conditions.iter().flatten();
    let message = conditions.find_map(|condition| condition.message.as_deref());
    let reason = message.unwrap_or("no node has taken it");
    format!("the pod has not started: {reason}")
}
