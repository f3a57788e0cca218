//! Checks that a Deployment of the chart has its replicas.

use k8s_openapi::api::apps::v1::Deployment;
use kube::ResourceExt;
use op_contract::diagnostic::Diagnostic;

use super::output::CheckReport;
use crate::cli::codes;

pub fn ready_replicas(deployment: &Deployment) -> i32 {
    let status = deployment.status.as_ref();
    status.and_then(|status| status.ready_replicas).unwrap_or(0)
}

pub fn check(check: &'static str, deployment: &Deployment, report: &mut CheckReport) {
    let spec = deployment.spec.as_ref();
    let wanted = spec.and_then(|spec| spec.replicas).unwrap_or(1);
    let ready = ready_replicas(deployment);
    let summary = format!("{ready} of {wanted} replicas are ready");
    if ready > 0 && ready >= wanted {
        report.ok(check, summary);
        return;
    }
    let remedy = format!(
        "see `kubectl -n {} describe pods -l app={}`",
        deployment.namespace().unwrap_or_default(),
        deployment.name_any()
    );
    let diagnostic = Diagnostic::new(codes::REPLICAS_NOT_READY, summary).with_remedy(remedy);
    if ready == 0 {
        report.fault(check, diagnostic);
    } else {
        report.warning(check, diagnostic);
    }
}
