//! Asks the restarter how it is doing.

use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, ListParams};
use kube::{Client, ResourceExt};
use op_contract::diagnostic::Diagnostic;
use op_restarter::Status as RestarterStatus;

use super::admin_status;
use super::output::CheckReport;
use crate::cli::codes;

const CHECK: &str = "restarter";

/// `install_name` is the name of the webhook's Deployment. If `checked_namespace` is set, findings
/// about the workloads of other namespaces are left out.
pub async fn check(
    client: &Client,
    install_namespace: &str,
    install_name: &str,
    checked_namespace: Option<&str>,
    report: &mut CheckReport,
) {
    let selector = format!("app={install_name}-restarter");
    let api = Api::<Pod>::namespaced(client.clone(), install_namespace);
    let result = api.list(&ListParams::default().labels(&selector)).await;
    let what = format!("the pods in {install_namespace}");
    let Some(pods) = report.value_or_report(CHECK, what, result) else {
        return;
    };
    let newest = pods.items.iter().max_by_key(|pod| pod.creation_timestamp());
    let Some(pod) = newest.filter(|pod| admin_status::is_running(pod)) else {
        let remedy = format!("see `kubectl -n {install_namespace} describe pods -l {selector}`");
        let diagnostic = Diagnostic::new(codes::RESTARTER_NOT_RUNNING, "it is not running");
        report.fault(CHECK, diagnostic.with_remedy(remedy));
        return;
    };
    match admin_status::read(client, pod).await {
        Ok(status) => report_status(status, checked_namespace, report),
        Err(not_checked) => report.warning(CHECK, *not_checked),
    }
}

fn report_status(
    mut status: RestarterStatus,
    checked_namespace: Option<&str>,
    report: &mut CheckReport,
) {
    if let Some(checked) = checked_namespace {
        for findings in [&mut status.faults, &mut status.warnings] {
            findings.retain(|finding| {
                finding
                    .namespace
                    .as_deref()
                    .is_none_or(|name| name == checked)
            });
        }
    }
    if status.faults.is_empty() && status.has_polled {
        let message = format!(
            "it polls 1Password; workloads with auto-restart: {}, stale: {}",
            status.restartable_workloads, status.stale_workloads
        );
        report.ok(CHECK, message);
    } else if status.faults.is_empty() {
        let cause = "it has not finished its first poll";
        let diagnostic = Diagnostic::new(codes::RESTARTER_STARTING, cause);
        report.warning(CHECK, diagnostic.with_remedy("check again in a minute"));
    }
    for finding in &status.faults {
        report.fault(CHECK, problem(&finding.message));
    }
    for finding in &status.warnings {
        report.warning(CHECK, problem(&finding.message));
    }
}

/// The message may quote names from any namespace, so its control characters are removed.
fn problem(message: &str) -> Diagnostic {
    Diagnostic::new(
        codes::RESTARTER_PROBLEM,
        message.replace(char::is_control, " "),
    )
}
