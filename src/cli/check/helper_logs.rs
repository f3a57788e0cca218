//! Reports what the logs of a pod's fetches and sidecars say.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::LogParams;
use op_contract::diagnostic::Diagnostic;
use op_contract::log_record::RefreshedContainer;
use op_contract::pod_output;
use op_core::observe::wrapper::NOTIFY;
use op_core::observe::{HelperRole, Observation};

use super::context::NamespaceContext;
use super::output::CheckReport;
use crate::cli::output::name_a_few;
use crate::cli::{codes, sidecar_log};

const MAX_LOG_BYTES: i64 = 64 * 1024;
/// The sidecar notices an app's watcher well within this time.
const TIME_TO_NOTICE_A_WATCHER: Duration = Duration::from_secs(20);

pub async fn check(
    context: &NamespaceContext<'_>,
    pod: &Pod,
    observation: &Observation<'_>,
    report: &mut CheckReport,
) {
    let pod_name = pod.name_any();
    for observed in &observation.containers {
        let name = observed.name();
        let log = match observed.role {
            Some(HelperRole::Fetch) => read_fetch_log(context, &pod_name, name).await,
            Some(HelperRole::Refresh) => sidecar_log::read(&context.pods(), &pod_name, name).await,
            _ => continue,
        };
        match log {
            Ok(log) if observed.role == Some(HelperRole::Fetch) => {
                check_fetch_log(name, &log, report);
            }
            Ok(log) => {
                let containers = pod_output::refresh_report(&log).unwrap_or_default();
                check_sidecar_log(name, &log, &containers, report);
                check_watchers(pod, observation, &containers, report);
            }
            Err(kube::Error::Api(status)) if status.is_forbidden() => {
                report.lacks_right("container", "read the fetch's log");
                return;
            }
            // The helper has not started, or its log is gone.
            Err(_) => {}
        }
    }
}

pub async fn read_fetch_log(
    context: &NamespaceContext<'_>,
    pod: &str,
    fetch: &str,
) -> kube::Result<String> {
    let params = LogParams {
        container: Some(fetch.into()),
        limit_bytes: Some(MAX_LOG_BYTES),
        ..LogParams::default()
    };
    context.pods().logs(pod, &params).await
}

fn check_sidecar_log(
    name: &str,
    log: &str,
    containers: &[RefreshedContainer],
    report: &mut CheckReport,
) {
    let holdings = describe_holdings(containers);
    if let Some(failure) = pod_output::refresh_failure(log) {
        let cause = format!("\"{name}\" cannot refresh: {}", failure.message);
        report.fault("container", Diagnostic::new(failure.code, cause));
    } else {
        report.ok(
            "container",
            format_args!("\"{name}\" reports no failure{holdings}"),
        );
    }
}

/// Returns text such as `, and holds op://v/a in version 7, op://v/b as of 2026-01-02T03:04:05Z`.
fn describe_holdings(containers: &[RefreshedContainer]) -> String {
    let mut items = BTreeSet::new();
    for receipt in containers
        .iter()
        .filter_map(RefreshedContainer::decode_receipt)
    {
        for entry in &receipt.entries {
            let which = match entry.item_version.as_ref().and_then(|ids| ids.version) {
                Some(version) => format!("in version {version}"),
                None => format!(
                    "as of {}",
                    humantime::format_rfc3339_seconds(receipt.fetched)
                ),
            };
            // The pod's author chooses the name.
            items.insert(format!("{} {which}", entry.name).replace(char::is_control, " "));
        }
    }
    if items.is_empty() {
        return String::new();
    }
    format!(", and holds {}", name_a_few(items))
}

/// A sandbox may hide the watcher's lock from the sidecar, so its pods are not checked.
fn check_watchers(
    pod: &Pod,
    observation: &Observation<'_>,
    containers: &[RefreshedContainer],
    report: &mut CheckReport,
) {
    if observation.pod.possible_sandbox().is_some() {
        return;
    }
    for container in containers.iter().filter(|each| !each.has_watcher) {
        let Some(app) = observation.named(&container.name) else {
            continue;
        };
        let argv: Vec<&str> = app.container.argv().collect();
        if argv.windows(2).any(|words| words == NOTIFY) && has_run_for_a_while(pod, app.name()) {
            let cause = "the process that sends its refresh-signal has ended";
            let remedy = "restart the pod, and keep the app from killing children it did not start";
            let diagnostic = Diagnostic::new(codes::SIGNAL_NOT_SENT, cause).with_remedy(remedy);
            report.fault("container", diagnostic.in_container(app.name()));
        }
    }
}

fn has_run_for_a_while(pod: &Pod, container: &str) -> bool {
    let running_time = pod.status.as_ref().and_then(|status| {
        let lists = [&status.init_container_statuses, &status.container_statuses];
        let own = lists
            .into_iter()
            .flatten()
            .flatten()
            .find(|each| each.name == container)?;
        let started = own.state.as_ref()?.running.as_ref()?.started_at.as_ref()?;
        SystemTime::from(started.0).elapsed().ok()
    });
    running_time.is_some_and(|time| time > TIME_TO_NOTICE_A_WATCHER)
}

fn check_fetch_log(name: &str, log: &str, report: &mut CheckReport) {
    for note in pod_output::fetch_notes(log) {
        let cause = format!("\"{name}\": {note}");
        report.warning("container", Diagnostic::new(codes::FETCH_NOTE, cause));
    }
}
