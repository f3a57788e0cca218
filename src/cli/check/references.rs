//! Finds the places where a container gets a reference in place of its secret. Such a pod often
//! looks healthy, so each of these findings is a fault unless the reference may be meant as text.

use op_contract::diagnostic::{Diagnostic, Quoted};
use op_contract::failure_codes::NOT_ALLOWED;
use op_core::codes::{BAD_TOKEN_SECRET, NOT_INJECTED, UNDEFINED_VARIABLE, UNRESOLVED_REFERENCE};
use op_core::lint::imported::{self, Finding, KnownNamespace};
use op_core::lint::{first_unresolved, has_wrong_prefix, resolves_references_itself};
use op_core::observe::{Observation, ObservedContainer};
use op_core::settings::{self, INJECT, Sources};
use op_core::targets::Target;

use super::context::NamespaceContext;
use super::imports::PodImports;
use crate::cli::report::{ReportEntry, RowStatus};

/// The findings about the Secrets and `ConfigMap`s that the pod uses.
pub fn assess_imports(
    context: &NamespaceContext<'_>,
    observation: &Observation<'_>,
    targets: &[Target<'_>],
    imports: &PodImports,
) -> Vec<ReportEntry> {
    // Another injector, or `op-injector inject`, has seen to a pod that has lost its key.
    if targets.is_empty() && observation.was_injected() {
        return Vec::new();
    }
    let known = KnownNamespace {
        contents: imports,
        has_settings: context.install.are_values_known,
        is_served: context.is_served(),
        gateway: context.gateway(),
    };
    let sources = context.sources(&observation.pod.metadata);
    imported::about_imports(observation, &sources, targets, known)
        .into_iter()
        // The module `token_secrets` reports these, from the pod as the cluster admits it.
        .filter(|finding| finding.diagnostic.code != BAD_TOKEN_SECRET)
        .map(assess_import)
        .collect()
}

fn assess_import(finding: Finding) -> ReportEntry {
    // Another webhook may define a variable that seems to be missing.
    let is_fault = finding.is_certain && finding.diagnostic.code != UNDEFINED_VARIABLE;
    ReportEntry::one_line_finding(RowStatus::fault_if(is_fault), finding.diagnostic)
}

/// Whether one of admission's warnings says that a container gets a reference as text, or that the
/// gateway will refuse it.
///
/// `may_have_added_containers` is for a controller's pod. Its template is judged too, so any further
/// container is another tool's, which may have copied the app's env without reading it.
pub fn is_fault(
    warning: &Diagnostic,
    observation: &Observation<'_>,
    sources: &Sources<'_>,
    may_have_added_containers: bool,
) -> bool {
    if warning.code == NOT_ALLOWED {
        return true;
    }
    let container = warning.container.as_deref();
    let Some(observed) = container.and_then(|name| observation.named(name)) else {
        return false;
    };
    let mut excluded = sources.excluded_containers();
    let is_left_out_by_mistake = warning.code == NOT_INJECTED
        && first_unresolved(observed).is_some()
        && !may_have_added_containers
        && !observed.is_guest
        && !excluded.any(|name| name == observed.name());
    (is_left_out_by_mistake || warning.code == UNRESOLVED_REFERENCE)
        && !resolves_references_itself(observed)
}

/// The first container with a reference in its `env` that nothing resolves, and that variable.
pub fn first_in_env<'a>(
    observation: &'a Observation<'a>,
) -> Option<(&'a ObservedContainer<'a>, &'a str)> {
    let mut containers = observation.own_containers();
    containers.find_map(|observed| Some((observed, first_unresolved(observed)?)))
}

/// The finding for a pod that has no `inject` key. `imported` are the findings about its imports.
pub fn assess_missing_inject(
    observation: &Observation<'_>,
    imported: &[ReportEntry],
) -> ReportEntry {
    let mut cause = "it names no container to inject".to_owned();
    let mut remedy = format!("put the annotation {INJECT} on the pod or its template");
    let in_env = first_in_env(observation);
    if let Some((observed, variable)) = in_env {
        let (container, variable) = (Quoted(observed.name()), Quoted(variable));
        cause = format!("{cause}, so {container} gets the reference in env {variable} as text");
    }
    let has_references = in_env.is_some() || !imported.is_empty();
    if has_references {
        remedy += ", with an empty value if the pod resolves references by itself";
    }

    let metadata = &observation.pod.metadata;
    let has_settings = settings::on_object(metadata).next().is_some() || has_wrong_prefix(metadata);
    // The guard refuses a reference in `env` even if the container calls `op` by itself.
    let is_certain = in_env.is_some() || imported.iter().any(|row| row.status == RowStatus::Fault);
    let may_be_meant = has_references && !has_settings && !is_certain;
    let diagnostic = Diagnostic::new(NOT_INJECTED, cause).with_remedy(remedy);
    ReportEntry::one_line_finding(RowStatus::fault_if(!may_be_meant), diagnostic)
}
