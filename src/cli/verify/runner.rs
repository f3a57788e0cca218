//! Creates one pod, waits for its outcome, and deletes it.

use std::time::Duration;

use k8s_openapi::api::core::v1::{ContainerStatus, Pod, PodStatus};
use kube::api::{Api, DeleteParams, LogParams, PostParams};
use kube::{Client, ResourceExt};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::interruption::Interruption;
use super::output::progress;
use super::preflight::APP;

const POLL: Duration = Duration::from_millis(500);
/// A quota goes on counting a deleted pod for a moment.
const QUOTA_LAG: Duration = Duration::from_secs(15);
const PULL_FAILURES: [&str; 4] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
];

pub enum Ending {
    Refused(String),
    CannotPull {
        image: String,
        message: String,
    },
    CannotStart {
        container: String,
        message: String,
    },
    /// The app, or a container before it that failed. `output` is its log, or else what the kubelet says.
    Ended {
        container: String,
        succeeded: bool,
        output: String,
    },
    /// With what the pod was waiting for.
    TimedOut(String),
    /// The pod could no longer be read.
    Lost(String),
    Interrupted,
}

pub struct Runner {
    pods: Api<Pod>,
    timeout: Duration,
    interruption: Interruption,
    /// A pod that could not be deleted, and why.
    pub left_behind: Option<(String, String)>,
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
            left_behind: None,
        }
    }

    pub fn was_interrupted(&self) -> bool {
        self.interruption.has_come
    }

    pub async fn run(&mut self, manifest: &Value) -> Ending {
        // This is never cancelled: the pod might be made all the same, and its name would not be known.
        let name = match self.create(manifest).await {
            Ok(name) => name,
            Err(error) => return Ending::Refused(error.to_string()),
        };
        let ending = tokio::select! {
            ending = await_ending(&self.pods, &name, self.timeout) => ending,
            () = self.interruption.wait() => Ending::Interrupted,
        };
        match self
            .pods
            .delete(&name, &DeleteParams::default().grace_period(0))
            .await
        {
            Err(kube::Error::Api(status)) if status.is_not_found() => {}
            Err(error) => self.left_behind = Some((name, message_of(&error))),
            Ok(_) => {}
        }
        ending
    }

    async fn create(&self, manifest: &Value) -> anyhow::Result<String> {
        let pod: Pod = serde_json::from_value(manifest.clone())?;
        let started = Instant::now();
        loop {
            match self
                .pods
                .create(&PostParams::default(), &pod)
                .await
                .map_err(|error| message_of(&error))
            {
                Err(message)
                    if message.contains("exceeded quota") && started.elapsed() < QUOTA_LAG =>
                {
                    sleep(POLL).await;
                }
                outcome => {
                    return outcome
                        .map(|pod| pod.name_any())
                        .map_err(anyhow::Error::msg);
                }
            }
        }
    }
}

fn message_of(error: &kube::Error) -> String {
    if let kube::Error::Api(status) = error {
        status.message.clone()
    } else {
        error.to_string()
    }
}

/// Judges by containers and not by the pod's phase, as a mesh's sidecar may never end.
async fn await_ending(pods: &Api<Pod>, name: &str, timeout: Duration) -> Ending {
    let started = Instant::now();
    let mut last_told = started;
    loop {
        let status = match pods.get(name).await {
            Ok(pod) => pod.status.unwrap_or_default(),
            Err(error) => return Ending::Lost(message_of(&error)),
        };
        if let Some(mut ending) = containers(&status).find_map(ending_of) {
            if let Ending::Ended {
                container,
                succeeded,
                output,
            } = &mut ending
            {
                match read_log(pods, name, container).await {
                    Ok(log) if !log.trim().is_empty() => *output = log,
                    // A fetch repeats its log in its status, and an app does not.
                    Err(error) if container == APP && !*succeeded => {
                        return Ending::Lost(format!(
                            "it failed, and its log cannot be read: {}",
                            message_of(&error)
                        ));
                    }
                    _ => {}
                }
            }
            return ending;
        }
        if status.phase.as_deref() == Some("Failed") {
            return Ending::Lost(status.message.unwrap_or_default());
        }
        if started.elapsed() > timeout {
            return Ending::TimedOut(waiting_for(&status));
        }
        if last_told.elapsed() > Duration::from_secs(15) {
            progress(format_args!("      pod {name}: {}", waiting_for(&status)));
            last_told = Instant::now();
        }
        sleep(POLL).await;
    }
}

fn containers(status: &PodStatus) -> impl Iterator<Item = &ContainerStatus> {
    let apps = status
        .container_statuses
        .iter()
        .flatten()
        .filter(|container| container.name == APP);
    status.init_container_statuses.iter().flatten().chain(apps)
}

fn ending_of(status: &ContainerStatus) -> Option<Ending> {
    let (container, state) = (status.name.clone(), status.state.clone()?);
    if let Some(ended) = state.terminated {
        let succeeded = ended.exit_code == 0;
        let brief = format!(
            "{} (exit code {})",
            ended.reason.unwrap_or_default(),
            ended.exit_code
        );
        let output = if succeeded {
            String::new()
        } else {
            ended.message.unwrap_or(brief)
        };
        return (container == APP || !succeeded).then_some(Ending::Ended {
            container,
            succeeded,
            output,
        });
    }
    let waiting = state.waiting?;
    let (reason, message) = (waiting.reason?, waiting.message.unwrap_or_default());
    if PULL_FAILURES.contains(&&*reason) {
        return Some(Ending::CannotPull {
            image: status.image.clone(),
            message,
        });
    }
    // The kubelet tries again when its cache of Secrets was only slow.
    (reason.starts_with("CreateContainer") && !message.contains("timed out"))
        .then_some(Ending::CannotStart { container, message })
}

async fn read_log(pods: &Api<Pod>, name: &str, container: &str) -> kube::Result<String> {
    let options = LogParams {
        container: Some(container.into()),
        limit_bytes: Some(16 * 1024),
        ..LogParams::default()
    };
    pods.logs(name, &options).await
}

fn waiting_for(status: &PodStatus) -> String {
    let is_unfinished = |container: &&ContainerStatus| {
        container
            .state
            .as_ref()
            .is_some_and(|state| state.terminated.is_none())
    };
    match containers(status).find(is_unfinished) {
        Some(container)
            if container
                .state
                .as_ref()
                .is_some_and(|state| state.running.is_some()) =>
        {
            format!("container \"{}\" is still running", container.name)
        }
        Some(container) => format!("container \"{}\" has not started", container.name),
        None => {
            let why = status
                .conditions
                .iter()
                .flatten()
                .find_map(|condition| condition.message.as_deref());
            format!(
                "the pod has not started: {}",
                why.unwrap_or("no node has taken it")
            )
        }
    }
}
