//! Finds out why a pod that was injected does not get its secrets.

use std::time::{Duration, SystemTime};

use k8s_openapi::api::core::v1::{ContainerStateTerminated, ContainerStatus, Event, Pod};
use kube::ResourceExt;
use kube::api::{Api, ListParams, LogParams};
use op_contract::diagnostic::{Code, Diagnostic};
use op_contract::failure_codes::NO_ANSWER;
use op_contract::op_error::OpErrorKind;
use op_contract::pod_output;
use op_core::observe::{HelperRole, Observation, ObservedContainer};
use op_core::settings::Mode;

use super::context::NamespaceContext;
use super::output::CheckReport;
use super::pod_status::{self, container_statuses, failed_exit, phase, waiting_message};
use super::{helper_logs, token_secrets};
use crate::cli::api_errors::WaitingCause;
use crate::cli::codes;
use crate::cli::report::{ReportEntry, RowStatus};

/// A fetch usually takes a second or two.
const SLOW_FETCH: Duration = Duration::from_secs(15);
const APP_LOG_LINES: i64 = 20;
const MAX_LOG_BYTES: i64 = 64 * 1024;

pub async fn check(
    context: &NamespaceContext<'_>,
    pod: &Pod,
    observation: &Observation<'_>,
    report: &mut CheckReport,
) {
    if phase(pod) != Some("Succeeded") {
        token_secrets::check_existence(context, observation, report).await;
    }
    for status in container_statuses(pod) {
        let Some(observed) = observation.named(&status.name) else {
            continue;
        };
        if observed.role == Some(HelperRole::Fetch)
            && let Some(wait) = explain_wait(context, pod, status).await
        {
            report.fault("container", wait);
            continue;
        }
        let assessment = match observed.role {
            Some(role) => assess_helper(role, writes_records(observed), status, SystemTime::now()),
            None if observed.was_injected() => assess_app(context, pod, observed, status).await,
            None => None,
        };
        if let Some(assessment) = assessment {
            report.add("container", assessment);
        }
    }
    if observation.was_injected() && is_pending_without_reason(pod) {
        check_events(context, pod, report).await;
    }
    token_secrets::check_white_space(context, pod, observation, report).await;
}

/// Returns `None` unless the fetch is running and has logged a passing fault.
async fn explain_wait(
    context: &NamespaceContext<'_>,
    pod: &Pod,
    fetch: &ContainerStatus,
) -> Option<Diagnostic> {
    let started = pod_status::running_since(fetch)?;
    let log = helper_logs::read_fetch_log(context, &pod.name_any(), &fetch.name).await;
    let mut fault = pod_output::cause_of_wait(&log.ok()?)?;
    let seconds = started.elapsed().unwrap_or_default().as_secs();
    fault.cause = format!(
        "init container \"{}\" has waited for {seconds} seconds, as {}",
        fetch.name, fault.cause
    );
    Some(fault)
}

/// Returns `None` if there is nothing to say about the helper.
fn assess_helper(
    role: HelperRole,
    writes_records: bool,
    status: &ContainerStatus,
    now: SystemTime,
) -> Option<ReportEntry> {
    let name = &status.name;
    if let Some((code, message)) = helper_failure(role, writes_records, status) {
        let cause = format!("init container \"{name}\" fails: {message}");
        return Some(ReportEntry::finding(
            RowStatus::Fault,
            Diagnostic::new(code, cause),
        ));
    }
    if role != HelperRole::Fetch {
        return None;
    }
    let started = pod_status::running_since(status)?;
    let waited = now.duration_since(started).unwrap_or_default();
    if waited < SLOW_FETCH {
        let cause = format!("\"{name}\" is still fetching");
        let diagnostic = Diagnostic::new(codes::FETCH_RUNNING, cause).with_remedy("check again");
        return Some(ReportEntry::finding(RowStatus::Warning, diagnostic));
    }
    let seconds = waited.as_secs();
    let cause =
        format!("init container \"{name}\" has had no answer from 1Password for {seconds} seconds");
    let (_, remedy) = OpErrorKind::Silence.explain();
    let diagnostic = Diagnostic::new(NO_ANSWER, cause).with_remedy(remedy);
    Some(ReportEntry::finding(RowStatus::Fault, diagnostic))
}

/// The code and the message for people, if the helper has failed or cannot start.
fn helper_failure(
    role: HelperRole,
    writes_records: bool,
    status: &ContainerStatus,
) -> Option<(Code, String)> {
    // The kubelet stops a sidecar when its pod ends, which is no failure.
    let was_stopped = role == HelperRole::Refresh && pod_status::is_terminated(status);
    if !was_stopped
        && let Some(exit) = failed_exit(status)
        && let Some(output) = exit.message.as_ref().or(exit.reason.as_ref())
    {
        // In a pod with very many containers, the kubelet may have cut the record off.
        let failure = if writes_records {
            pod_output::recorded_failure(output)
        } else {
            pod_output::helper_failure(output)
        };
        let code = failure.map_or(codes::CONTAINER_FAILED, |failure| failure.code);
        return Some((code, pod_output::message_for_people(output)));
    }
    let message = waiting_message(status)?;
    Some((waiting_code(status), message.trim().to_owned()))
}

/// The releases that record a pod's format also write records, and their words must not be read.
fn writes_records(helper: &ObservedContainer<'_>) -> bool {
    op_core::observe::read_spec(helper.container).is_some_and(|spec| spec.pod_format.is_some())
}

fn waiting_code(status: &ContainerStatus) -> Code {
    match pod_status::waiting(status).map(WaitingCause::of) {
        Some(WaitingCause::ImagePull) => codes::IMAGE_PULL_FAILED,
        _ => codes::CONTAINER_CANNOT_START,
    }
}

/// Returns `None` if there is nothing to say about the app.
async fn assess_app(
    context: &NamespaceContext<'_>,
    pod: &Pod,
    app: &ObservedContainer<'_>,
    status: &ContainerStatus,
) -> Option<ReportEntry> {
    let name = &status.name;
    let Some(exit) = failed_exit(status) else {
        let cause = format!("\"{name}\" cannot start: {}", waiting_message(status)?);
        let diagnostic = Diagnostic::new(waiting_code(status), cause);
        return Some(ReportEntry::finding(RowStatus::Fault, diagnostic));
    };
    let exit = describe_exit(exit);
    let params = LogParams {
        container: Some(name.clone()),
        // If the container runs again, the failure is in the log of its previous run.
        previous: pod_status::is_running(status),
        tail_lines: Some(APP_LOG_LINES),
        limit_bytes: Some(MAX_LOG_BYTES),
        ..LogParams::default()
    };
    let pod_name = pod.name_any();
    let Ok(log) = context.pods().logs(&pod_name, &params).await else {
        let cause = format!("\"{name}\" fails with {exit}, and its log cannot be read");
        let diagnostic = Diagnostic::new(codes::CONTAINER_FAILED, cause);
        return Some(ReportEntry::finding(RowStatus::Fault, diagnostic));
    };

    let namespace = context.namespace_name();
    let remedy = format!("see `kubectl logs -n {namespace} {pod_name} -c {name}`");
    let failure = app
        .wrapper
        .and_then(|wrapper| wrapper_failure(&log, wrapper.mode));
    let (row_status, diagnostic) = if let Some(failure) = failure {
        let cause = format!("\"{name}\" fails: {failure}");
        (RowStatus::Fault, Diagnostic::new(failure.code, cause))
    } else {
        let cause =
            format!("\"{name}\" has ended with {exit}, for no cause of ours that its log shows");
        (
            RowStatus::Warning,
            Diagnostic::new(codes::CONTAINER_FAILED, cause),
        )
    };
    Some(ReportEntry::finding(
        row_status,
        diagnostic.with_remedy(remedy),
    ))
}

fn describe_exit(exit: &ContainerStateTerminated) -> String {
    let reason = exit.reason.as_deref().unwrap_or("Error");
    format!("exit code {} ({reason})", exit.exit_code)
}

/// Why the wrapper did not start the app. The result quotes neither the app's own lines, which may
/// be private, nor the words of `op`, which may hold the token.
fn wrapper_failure(log: &str, mode: Mode) -> Option<Diagnostic> {
    if mode != Mode::Run {
        return pod_output::launch_failure(log);
    }
    let logged = pod_output::read_op_error(log).filter(|logged| logged.is_surely_from_op)?;
    Some(Diagnostic {
        detail: None,
        ..logged.failure
    })
}

/// A pod's status gives no reason while the pod waits for a node or for its volumes.
fn is_pending_without_reason(pod: &Pod) -> bool {
    phase(pod) == Some("Pending") && container_statuses(pod).all(waits_without_reason)
}

fn waits_without_reason(status: &ContainerStatus) -> bool {
    let is_waiting = status.state.is_none() || pod_status::waiting(status).is_some();
    is_waiting && waiting_message(status).is_none()
}

async fn check_events(context: &NamespaceContext<'_>, pod: &Pod, report: &mut CheckReport) {
    let uid = pod.uid().unwrap_or_default();
    let params = ListParams::default().fields(&format!("involvedObject.uid={uid},type=Warning"));
    let api = Api::<Event>::namespaced(context.client.clone(), &context.namespace_name());
    let events = api
        .list(&params)
        .await
        .map(|list| list.items)
        .unwrap_or_default();
    if let Some(message) = last_message(&events, "FailedMount") {
        let cause = format!("it cannot start: {message}");
        report.fault("pod", Diagnostic::new(codes::MOUNT_FAILED, cause));
    } else {
        let message =
            last_message(&events, "FailedScheduling").unwrap_or("check again, or see its Events");
        let cause = format!("it has not started: {message}");
        report.warning("pod", Diagnostic::new(codes::POD_PENDING, cause));
    }
}

fn last_message<'a>(events: &'a [Event], reason: &str) -> Option<&'a str> {
    let event = events
        .iter()
        .rfind(|event| event.reason.as_deref() == Some(reason))?;
    event.message.as_deref()
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use serde_json::{Value, json};

    use super::{HelperRole, NO_ANSWER, RowStatus, assess_helper, codes};
    use crate::cli::report::ReportEntry;

    fn assess(role: HelperRole, state: &Value, seconds_since_epoch: u64) -> Option<ReportEntry> {
        let status = serde_json::from_value(json!({"name": "helper", "state": state})).unwrap();
        assess_helper(
            role,
            true,
            &status,
            UNIX_EPOCH + Duration::from_secs(seconds_since_epoch),
        )
    }

    #[test]
    fn a_running_fetch_becomes_a_fault_after_15_seconds() {
        let running = json!({"running": {"startedAt": "1970-01-01T00:00:00Z"}});
        let early = assess(HelperRole::Fetch, &running, 14).unwrap();
        assert_eq!(early.status, RowStatus::Warning);
        assert_eq!(early.code(), Some(&codes::FETCH_RUNNING));
        let late = assess(HelperRole::Fetch, &running, 15).unwrap();
        assert_eq!(late.status, RowStatus::Fault);
        assert_eq!(late.code(), Some(&NO_ANSWER));
        assert!(assess(HelperRole::Refresh, &running, 15).is_none());
    }

    #[test]
    fn a_killed_fetch_is_a_fault_but_a_stopped_sidecar_is_not() {
        let killed = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled"}});
        let fetch = assess(HelperRole::Fetch, &killed, 0).unwrap();
        assert_eq!(fetch.message, "init container \"helper\" fails: OOMKilled");
        assert_eq!(fetch.code(), Some(&codes::CONTAINER_FAILED));
        assert!(assess(HelperRole::Refresh, &killed, 0).is_none());
    }
}
