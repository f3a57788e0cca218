//! Why a pod that was injected does not get its secrets.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use k8s_openapi::api::core::v1::{ContainerStateTerminated, ContainerStatus, Event, Pod};
use kube::ResourceExt;
use kube::api::{Api, ListParams, LogParams};
use op_contract::credentials::is_token;
use op_contract::op_error::{OpError, OpErrorKind};

use super::namespace::Site;
use super::output::{Report, Status};
use crate::cli::tokens;
use op_core::observe::{HelperRole, Observation, Observed};
use op_core::pod::imports::ImportKind;
use op_core::settings::Mode;

/// A fetch usually takes a second or two.
const SLOW_FETCH: Duration = Duration::from_secs(15);
const LOG_LINES: i64 = 20;

pub fn statuses(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    let lists = pod
        .status
        .iter()
        .flat_map(|status| [&status.init_container_statuses, &status.container_statuses]);
    lists.flatten().flatten()
}

pub async fn check(site: &Site<'_>, pod: &Pod, observation: &Observation<'_>, report: &mut Report) {
    if phase(pod) != Some("Succeeded") {
        check_token_secrets(site, observation, report).await;
    }
    for status in statuses(pod) {
        match observation.named(&status.name) {
            Some(Observed {
                role: Some(role), ..
            }) => check_helper(*role, status, report),
            Some(app) if app.was_injected() => check_app(site, pod, app, status, report).await,
            _ => {}
        }
    }
    if observation.was_injected() {
        check_start(site, pod, report).await;
    }
    hint_at_line_breaks(site, pod, observation, report).await;
}

/// Until the kubelet has made its volumes, only Events tell what holds a pod up.
async fn check_start(site: &Site<'_>, pod: &Pod, report: &mut Report) {
    let is_untouched = |status: &ContainerStatus| {
        status
            .state
            .as_ref()
            .is_none_or(|state| state.waiting.is_some())
            && obstacle(status).is_none()
    };
    if phase(pod) != Some("Pending") || !statuses(pod).all(is_untouched) {
        return;
    }
    let selector = format!(
        "involvedObject.uid={},type=Warning",
        pod.uid().unwrap_or_default()
    );
    let api = Api::<Event>::namespaced(site.client.clone(), &site.name());
    let events = api
        .list(&ListParams::default().fields(&selector))
        .await
        .map(|list| list.items)
        .unwrap_or_default();
    let said = |reason: &str| {
        events
            .iter()
            .rfind(|event| event.reason.as_deref() == Some(reason))?
            .message
            .as_deref()
    };
    if let Some(message) = said("FailedMount") {
        return report.add(
            Status::Fault,
            "pod",
            format_args!("it cannot start: {message}"),
        );
    }
    let cause = said("FailedScheduling").unwrap_or("check again, or see its Events");
    report.add(
        Status::Warning,
        "pod",
        format_args!("it has not started: {cause}"),
    );
}

pub fn phase(pod: &Pod) -> Option<&str> {
    pod.status.as_ref()?.phase.as_deref()
}

/// A pod that runs needs it too, at its next start.
pub async fn check_token_secrets(
    site: &Site<'_>,
    observation: &Observation<'_>,
    report: &mut Report,
) {
    let apps = observation
        .containers
        .iter()
        .filter(|app| app.role.is_none() && app.was_injected());
    let entries = apps.flat_map(|app| {
        app.container
            .env
            .iter()
            .map(|entry| (&*entry.name, entry))
            .chain(app.copies.iter().copied())
    });
    let tokens = entries
        .filter(|(name, _)| is_token(name))
        .filter_map(|(_, entry)| entry.import());
    let needed =
        tokens.filter(|token| !token.is_optional && token.import.kind == ImportKind::Secret);
    for (import, key) in needed
        .map(|token| (token.import, token.key))
        .collect::<BTreeSet<_>>()
    {
        // Most users may not read it, and the pod's status then has to tell.
        let fault = match site.secrets().get_opt(&import.name).await {
            Ok(None) => {
                format!("the token's {import} does not exist; create it, with the key \"{key}\"")
            }
            Ok(Some(secret))
                if secret
                    .data
                    .as_ref()
                    .is_none_or(|data| !data.contains_key(&key)) =>
            {
                format!(
                    "the token's {import} has no key \"{key}\"; add it, or name another as name/key"
                )
            }
            _ => continue,
        };
        report.add(Status::Fault, "token", fault);
    }
}

/// How it last ended, if that was a failure from which it has not recovered.
fn failure(status: &ContainerStatus) -> Option<&ContainerStateTerminated> {
    let earlier = || {
        status
            .last_state
            .as_ref()
            .filter(|_| !status.ready)?
            .terminated
            .as_ref()
    };
    status
        .state
        .as_ref()?
        .terminated
        .as_ref()
        .or_else(earlier)
        .filter(|ended| ended.exit_code != 0)
}

fn obstacle(status: &ContainerStatus) -> Option<&String> {
    status.state.as_ref()?.waiting.as_ref()?.message.as_ref()
}

fn check_helper(role: HelperRole, status: &ContainerStatus, report: &mut Report) {
    let name = &status.name;
    // The kubelet stops a sidecar when its pod ends.
    let is_stopped = role == HelperRole::Refresh
        && status
            .state
            .as_ref()
            .is_some_and(|state| state.terminated.is_some());
    let cause = failure(status)
        .filter(|_| !is_stopped)
        .and_then(|ended| ended.message.as_ref().or(ended.reason.as_ref()));
    if let Some(cause) = cause.or(obstacle(status)) {
        return report.add(
            Status::Fault,
            "container",
            format_args!("init container \"{name}\" fails: {}", cause.trim()),
        );
    }
    let started = status
        .state
        .as_ref()
        .and_then(|state| state.running.as_ref()?.started_at.as_ref());
    let Some(started) = started.filter(|_| role == HelperRole::Fetch) else {
        return;
    };
    let waited = SystemTime::from(started.0).elapsed().unwrap_or_default();
    if waited < SLOW_FETCH {
        return report.add(
            Status::Warning,
            "container",
            format_args!("\"{name}\" is still fetching; check again"),
        );
    }
    let (seconds, (_, remedy)) = (waited.as_secs(), OpErrorKind::Silence.explain());
    let fault = format_args!(
        "init container \"{name}\" has had no answer from 1Password for {seconds} seconds; {remedy}"
    );
    report.add(Status::Fault, "container", fault);
}

async fn check_app(
    site: &Site<'_>,
    pod: &Pod,
    app: &Observed<'_>,
    status: &ContainerStatus,
    report: &mut Report,
) {
    let name = &status.name;
    let Some(ended) = failure(status) else {
        if let Some(message) = obstacle(status) {
            report.add(
                Status::Fault,
                "container",
                format_args!("\"{name}\" cannot start: {message}"),
            );
        }
        return;
    };
    let is_restarted = status
        .state
        .as_ref()
        .is_some_and(|state| state.running.is_some());
    let params = LogParams {
        container: Some(name.clone()),
        previous: is_restarted,
        tail_lines: Some(LOG_LINES),
        limit_bytes: Some(64 * 1024),
        ..LogParams::default()
    };
    let see = format!(
        "`kubectl logs -n {} {} -c {name}`",
        site.name(),
        pod.name_any()
    );
    let end = format!(
        "exit code {} ({})",
        ended.exit_code,
        ended.reason.as_deref().unwrap_or("Error")
    );
    let (level, message) = match (
        site.pods().logs(&pod.name_any(), &params).await,
        app.wrapper,
    ) {
        (Ok(log), wrapper) => match wrapper.and_then(|wrapper| cause_in(&log, wrapper.mode)) {
            Some(cause) => (Status::Fault, format!("fails: {cause}; see {see}")),
            None => (
                Status::Warning,
                format!("has ended with {end}, for no cause of ours that its log shows; see {see}"),
            ),
        },
        (Err(_), _) => (
            Status::Fault,
            format!("fails with {end}, and its log cannot be read"),
        ),
    };
    report.add(level, "container", format_args!("\"{name}\" {message}"));
}

/// The app's own lines are never quoted, and neither are `op`'s, which may hold the token.
fn cause_in(log: &str, mode: Mode) -> Option<String> {
    if mode != Mode::Run {
        let last = log.lines().last()?.strip_prefix("op-launch: ")?;
        return (!last.starts_with("files have changed")).then(|| last.into());
    }
    // `op` fails before the app has written anything.
    let mut lines = log
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with("Using configuration at"));
    lines.next()?.strip_prefix("[ERROR] ")?;
    // Many apps log in the same form, and have network errors of their own.
    let OpError {
        cause,
        cost_no_quota,
        words,
    } = OpError::read(log);
    let is_vague = matches!(
        cause,
        OpErrorKind::Unknown | OpErrorKind::Network | OpErrorKind::Certificate
    );
    let names_1password = ["1password", "op://", "/v1/vaults"]
        .iter()
        .any(|sign| words.to_lowercase().contains(sign));
    (!is_vague || cost_no_quota || names_1password)
        .then(|| <[&str; 2]>::from(cause.explain()).join("; "))
}

/// Only in mode `run`: a fetch trims its token.
async fn hint_at_line_breaks(
    site: &Site<'_>,
    pod: &Pod,
    observation: &Observation<'_>,
    report: &mut Report,
) {
    let containers = pod.spec.iter().flat_map(|spec| {
        spec.init_containers
            .iter()
            .flatten()
            .chain(&spec.containers)
    });
    for container in containers {
        let wrapper = observation
            .named(&container.name)
            .and_then(|observed| observed.wrapper);
        if wrapper.is_none_or(|wrapper| wrapper.mode != Mode::Run) {
            continue;
        }
        let has_failed =
            statuses(pod).any(|status| status.name == container.name && failure(status).is_some());
        for token in tokens::read(
            &site.secrets(),
            container.env.as_deref().unwrap_or_default(),
        )
        .await
        {
            if let Some(hint) = token.line_break_hint(has_failed) {
                report.add(
                    Status::Warning,
                    "container",
                    format_args!("\"{}\": {hint}", container.name),
                );
            }
        }
    }
}
