//! Reports what the logs of a pod's fetches and sidecars say.

use kube::api::LogParams;
use op_contract::diagnostic::Diagnostic;
use op_contract::pod_output;
use op_core::observe::{HelperRole, Observation};

use super::context::NamespaceContext;
use super::output::CheckReport;
use crate::cli::codes;

const SIDECAR_LOG_LINES: i64 = 100;
const MAX_LOG_BYTES: i64 = 64 * 1024;

pub async fn check(
    context: &NamespaceContext<'_>,
    pod_name: &str,
    observation: &Observation<'_>,
    report: &mut CheckReport,
) {
    for observed in &observation.containers {
        let is_sidecar = match observed.role {
            Some(HelperRole::Fetch) => false,
            Some(HelperRole::Refresh) => true,
            _ => continue,
        };
        let name = observed.name();
        let params = LogParams {
            container: Some(name.into()),
            limit_bytes: Some(MAX_LOG_BYTES),
            tail_lines: is_sidecar.then_some(SIDECAR_LOG_LINES),
            ..LogParams::default()
        };
        match context.pods().logs(pod_name, &params).await {
            Ok(log) if is_sidecar => check_sidecar_log(name, &log, report),
            Ok(log) => check_fetch_log(name, &log, report),
            Err(kube::Error::Api(status)) if status.is_forbidden() => {
                report.lacks_right("container", "read the fetch's log");
                return;
            }
            // The helper has not started, or its log is gone.
            Err(_) => {}
        }
    }
}

fn check_sidecar_log(name: &str, log: &str, report: &mut CheckReport) {
    if let Some(failure) = pod_output::refresh_failure(log) {
        let cause = format!("\"{name}\" cannot refresh: {}", failure.message);
        report.fault("container", Diagnostic::new(failure.code, cause));
    } else {
        report.ok("container", format_args!("\"{name}\" reports no failure"));
    }
}

fn check_fetch_log(name: &str, log: &str, report: &mut CheckReport) {
    for note in pod_output::fetch_notes(log) {
        let cause = format!("\"{name}\": {note}");
        report.warning("container", Diagnostic::new(codes::FETCH_NOTE, cause));
    }
}
