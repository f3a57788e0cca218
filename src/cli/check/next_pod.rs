//! Checks whether a workload's next pod would be admitted, and would get its token.

use op_contract::diagnostic::Diagnostic;
use op_core::lint;
use op_core::message::Warnings;
use op_core::observe::Observation;
use op_core::pod::{Pod, workload};
use serde_json::Value;

use super::context::NamespaceContext;
use super::explain::{PodOrigin, explain_pod};
use super::output::CheckReport;
use super::{probe, test_pods, token_secrets};
use crate::cli::api_errors::RefusalCause;
use crate::cli::codes;
use crate::cli::input::template_path;
use crate::cli::report::{ReportEntry, RowStatus};
use crate::cli::webhooks::{self, DryRun};

/// The pod that the workload's controller would create.
pub fn build(workload: &Value) -> Option<Value> {
    let Ok(Some(path)) = template_path(workload) else {
        return None;
    };
    let template = path.iter().fold(workload, |value, field| &value[field]);
    let mut pod = workload::next_pod(workload, template);
    pod["metadata"]["generateName"] = test_pods::NAME_PREFIX.into();
    Some(pod)
}

pub async fn check(context: &NamespaceContext<'_>, workload: &Value, report: &mut CheckReport) {
    let Some(pod) = build(workload) else { return };
    let would_be_injected =
        explain_pod(context, &pod.to_string(), PodOrigin::Template, report).await;
    check_workload_metadata(context, workload, report);
    if !would_be_injected {
        return;
    }
    // Only a dry run shows the result of entrypoint look-ups, quotas and other webhooks.
    match webhooks::dry_run(context.client, &context.namespace_name(), &pod).await {
        Ok(DryRun::Admitted { pod, .. }) => check_admitted(context, &pod.to_string(), report).await,
        Ok(DryRun::Refused { message, .. }) => report_refusal(workload, &message, report),
        Err(error) => report.fault("dry-run", probe::api_server_failure(&error)),
    }
}

fn check_workload_metadata(
    context: &NamespaceContext<'_>,
    object: &Value,
    report: &mut CheckReport,
) {
    let Ok(Some(path)) = template_path(object) else {
        return;
    };
    let json = object.to_string();
    let Ok(workload) = workload::read(&json, path) else {
        return;
    };
    let mut warnings = Warnings::default();
    lint::about_workload(&workload, &mut warnings);
    let kind = object["kind"].as_str().unwrap_or_default();
    // The check of the pods names the controller that owns such a ReplicaSet.
    let is_owned_replica_set =
        kind == "ReplicaSet" && object["metadata"]["ownerReferences"].is_array();
    if !is_owned_replica_set {
        let has_restarter = context.install.may_restart_in(&context.namespace_name());
        lint::about_auto_restart(&workload, kind, has_restarter, &mut warnings);
    }
    for warning in warnings.diagnostics() {
        let assessment = ReportEntry::one_line_finding(RowStatus::Warning, warning.clone());
        report.add("workload", assessment);
    }
}

async fn check_admitted(context: &NamespaceContext<'_>, json: &str, report: &mut CheckReport) {
    let Ok(pod) = serde_json::from_str::<Pod<'_>>(json) else {
        return;
    };
    let observation = Observation::of(&pod);
    if observation.was_injected() {
        report.ok("dry-run", "a new pod is admitted");
        token_secrets::check_existence(context, &observation, report).await;
        return;
    }
    let cause = "a new pod is admitted without injection, and would get its references as text";
    let remedy = if context.is_served() {
        "the injector is not called for it, so check the install and its selectors"
    } else {
        "have the namespace served"
    };
    report.fault(
        "dry-run",
        Diagnostic::new(codes::INJECTION_MISSED, cause).with_remedy(remedy),
    );
}

fn report_refusal(workload: &Value, message: &str, report: &mut CheckReport) {
    let cause = RefusalCause::of(message);
    let diagnostic = Diagnostic::new(
        codes::POD_REFUSED,
        format_args!("a new pod is refused: {message}"),
    );
    if cause == RefusalCause::Forbidden {
        report.lacks_right("dry-run", "create pods");
    } else if cause.is_ours() || lacks_pods(workload) {
        report.fault("dry-run", diagnostic);
    } else {
        // The workload's own pods may have filled a quota, and then nothing is wrong.
        report.warning("dry-run", diagnostic);
    }
}

/// Whether the workload has fewer pods than it wants.
fn lacks_pods(workload: &Value) -> bool {
    let (spec, status) = (&workload["spec"], &workload["status"]);
    let is_blocked_job = workload["kind"] == "Job"
        && count(&status["active"]) == 0
        && spec["suspend"] != true
        && !is_finished_job(workload);
    is_blocked_job
        || count(&status["replicas"]) < count(&spec["replicas"])
        || count(&status["currentNumberScheduled"]) < count(&status["desiredNumberScheduled"])
        || has_condition(workload, "ReplicaFailure")
}

/// Kubernetes leaves out a count that is zero.
fn count(field: &Value) -> u64 {
    field.as_u64().unwrap_or(0)
}

pub fn is_finished_job(workload: &Value) -> bool {
    has_condition(workload, "Complete") || has_condition(workload, "Failed")
}

fn has_condition(workload: &Value, name: &str) -> bool {
    let Some(conditions) = workload["status"]["conditions"].as_array() else {
        return false;
    };
    conditions
        .iter()
        .any(|condition| condition["type"] == name && condition["status"] == "True")
}
