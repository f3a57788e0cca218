//! Reads a pod's status, in which nearly every field is optional.

use std::time::SystemTime;

use k8s_openapi::api::core::v1::{
    ContainerStateTerminated, ContainerStateWaiting, ContainerStatus, Pod,
};

pub fn phase(pod: &Pod) -> Option<&str> {
    pod.status.as_ref()?.phase.as_deref()
}

/// The statuses of the init containers, and then of the other containers.
pub fn container_statuses(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    pod.status
        .iter()
        .flat_map(|status| [&status.init_container_statuses, &status.container_statuses])
        .flatten()
        .flatten()
}

pub fn waiting(status: &ContainerStatus) -> Option<&ContainerStateWaiting> {
    status.state.as_ref()?.waiting.as_ref()
}

/// Why the container is waiting, in the kubelet's words. An ordinary wait has no message.
pub fn waiting_message(status: &ContainerStatus) -> Option<&str> {
    waiting(status)?.message.as_deref()
}

pub fn is_running(status: &ContainerStatus) -> bool {
    status
        .state
        .as_ref()
        .is_some_and(|state| state.running.is_some())
}

pub fn running_since(status: &ContainerStatus) -> Option<SystemTime> {
    let running = status.state.as_ref()?.running.as_ref()?;
    Some(running.started_at.as_ref()?.0.into())
}

pub fn is_terminated(status: &ContainerStatus) -> bool {
    status
        .state
        .as_ref()
        .is_some_and(|state| state.terminated.is_some())
}

/// The container's last exit, if that exit was a failure and the container is not ready again.
pub fn failed_exit(status: &ContainerStatus) -> Option<&ContainerStateTerminated> {
    let exit = match &status.state.as_ref()?.terminated {
        Some(exit) => exit,
        None if status.ready => return None,
        None => status.last_state.as_ref()?.terminated.as_ref()?,
    };
    (exit.exit_code != 0).then_some(exit)
}
