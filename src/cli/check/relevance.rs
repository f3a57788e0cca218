//! Tells which of a namespace's workloads and pods are worth checking.

use op_contract::reference::SCHEME;
use op_core::lint::has_wrong_prefix;
use op_core::observe::Observation;
use op_core::pod::{Metadata, Pod};
use op_core::settings;
use serde_json::Value;

use super::context::NamespaceContext;
use super::output::CheckReport;
use super::{next_pod, references};

/// Whether the workload or pod asks for injection, or has references and has forgotten to ask.
pub async fn is_relevant(
    context: &NamespaceContext<'_>,
    object: &Value,
    report: &mut CheckReport,
) -> bool {
    if seems_to_want_injection(object) {
        return true;
    }
    // In a namespace that is not served, references are likely to be meant for another tool.
    match next_pod::build(object) {
        Some(pod) if context.is_served() => {
            has_references_without_inject(context, &pod.to_string(), report).await
        }
        _ => false,
    }
}

/// This is also true if `inject` is misspelt, or is on the workload in place of its template.
pub fn seems_to_want_injection(workload: &Value) -> bool {
    let Some(pod) = next_pod::build(workload) else {
        return false;
    };
    [workload, &pod].into_iter().any(|object| {
        metadata_passes(object, settings::is_requested) || metadata_passes(object, has_wrong_prefix)
    }) || (pod.to_string().contains(SCHEME) && metadata_passes(&pod, has_settings_without_inject))
}

fn has_settings_without_inject(metadata: &Metadata<'_>) -> bool {
    settings::inject(metadata).is_none() && settings::on_object(metadata).next().is_some()
}

/// The core's `Metadata` borrows from JSON text, so it can be tested here but not returned.
fn metadata_passes(object: &Value, test: fn(&Metadata<'_>) -> bool) -> bool {
    let json = object["metadata"].to_string();
    serde_json::from_str(&json).is_ok_and(|metadata| test(&metadata))
}

async fn has_references_without_inject(
    context: &NamespaceContext<'_>,
    json: &str,
    report: &mut CheckReport,
) -> bool {
    let Ok(pod) = serde_json::from_str::<Pod<'_>>(json) else {
        return false;
    };
    let observation = Observation::of(&pod);
    if settings::inject(&pod.metadata).is_some() || observation.was_injected() {
        return false;
    }
    if references::first_in_env(&observation).is_some() {
        return true;
    }
    let imports = context.imports.read_for(&pod, report).await;
    !references::assess_imports(context, &observation, &[], &imports).is_empty()
}
