//! Explains why a pod is or is not injected, and where its settings come from.
//!
//! This module runs the webhook's own code on the pod. So it gets each warning and denial as a
//! diagnostic, and need not read the webhook's answer.

use std::convert::Infallible;

use k8s_openapi::api::core::v1 as k8s;
use kube::core::PartialObjectMeta;
use op_contract::diagnostic::Diagnostic;
use op_core::codes::{MALFORMED_INPUT, NOT_INJECTED};
use op_core::decide::{DecisionInput, Undecided, decide};
use op_core::message::Warnings;
use op_core::observe::Observation;
use op_core::pod::{Pod, any_entrypoints};
use op_core::settings::{self, INJECT, Key, Mode, Setting};
use op_core::targets::Target;
use op_core::{Config, lint, scope};

use super::context::NamespaceContext;
use super::output::CheckReport;
use crate::cli::report::{ReportEntry, RowStatus};
use crate::cli::{codes, webhooks};

#[derive(Clone, Copy, PartialEq)]
pub enum PodOrigin {
    /// The pod does not exist yet, and was built from a workload's template.
    Template,
    /// The pod exists, so it has been through admission.
    Cluster,
}

/// Returns true if the pod asks for injection, and would get it.
pub fn explain_pod(
    context: &NamespaceContext<'_>,
    json: &str,
    origin: PodOrigin,
    report: &mut CheckReport,
) -> bool {
    let Ok(pod) = serde_json::from_str::<Pod<'_>>(json) else {
        report.fault(
            "pod",
            Diagnostic::new(MALFORMED_INPUT, "the pod cannot be read"),
        );
        return false;
    };
    let mut warnings = Warnings::default();
    let mut would_be_injected = false;
    if settings::is_requested(&pod.metadata) {
        let observation = Observation::of(&pod);
        if !observation.was_injected() {
            check_labels(context, json, report);
        }
        let namespace = scope::Namespace::from(context.namespace.metadata.clone());
        let config = Config {
            defaults: context.install.defaults.clone(),
            ..Config::default()
        };
        let input = DecisionInput {
            observation: &observation,
            pod_bytes: json.len(),
            namespace: &namespace.defaults,
            config: &config,
        };
        would_be_injected = explain_decision(input, origin, &mut warnings, report);
    } else {
        let remedy = format!("put the annotation {INJECT} on the pod or its template");
        let diagnostic = Diagnostic::new(NOT_INJECTED, "it names no container to inject");
        report.fault("pod", diagnostic.with_remedy(remedy));
        lint::about_unrequested(&pod, &mut warnings);
    }
    for warning in warnings.diagnostics() {
        report.add(
            "pod",
            ReportEntry::one_line_finding(RowStatus::Warning, warning.clone()),
        );
    }
    would_be_injected
}

fn check_labels(context: &NamespaceContext<'_>, json: &str, report: &mut CheckReport) {
    // The core's view of a pod keeps only our own labels, so the metadata is read again.
    let pod = serde_json::from_str::<PartialObjectMeta<k8s::Pod>>(json).ok();
    let labels = pod.and_then(|pod| pod.metadata.labels).unwrap_or_default();
    if !webhooks::selects(context.install.webhook.object_selector.as_ref(), &labels) {
        let cause = "its labels do not match webhook.objectSelector";
        let diagnostic = Diagnostic::new(codes::LABELS_NOT_SELECTED, cause);
        report.fault("pod", diagnostic.with_remedy("change one or the other"));
    }
}

/// Returns true if the pod would be admitted, with at least one container injected.
fn explain_decision(
    input: DecisionInput<'_>,
    origin: PodOrigin,
    warnings: &mut Warnings,
    report: &mut CheckReport,
) -> bool {
    // `check` asks no registry, so it assumes that every image has an entrypoint.
    let decision = decide(
        input,
        |images| Ok::<_, Infallible>(any_entrypoints(images)),
        warnings,
    );
    let targets = match decision {
        Ok(decision) => decision.targets,
        Err(Undecided::Denied(denial)) => {
            let assessment = ReportEntry::one_line_finding(RowStatus::Fault, *denial.diagnostic);
            report.add("pod", assessment.with_prefix("it would be denied today"));
            return false;
        }
    };
    if targets.is_empty() {
        let diagnostic = Diagnostic::new(NOT_INJECTED, "inject matches none of its containers");
        report.fault("pod", diagnostic.with_remedy("name one, or use \"*\""));
    }
    for observed in input.observation.own_containers() {
        let name = observed.name();
        if let Some(target) = targets.iter().find(|target| target.name() == name) {
            explain_target(target, origin, report);
        } else {
            let message = format!("\"{name}\" is not injected: inject does not cover it");
            report.info("container", message);
        }
    }
    !targets.is_empty()
}

fn explain_target(target: &Target<'_>, origin: PodOrigin, report: &mut CheckReport) {
    let name = target.name();
    let was_injected = target.observed.was_injected();
    if was_injected || origin == PodOrigin::Template {
        report.ok("container", describe_injection(target));
    } else {
        let cause = format!("\"{name}\" asks for injection but was not injected");
        let remedy = "only new pods are, so mend any fault above and create it again";
        report.fault(
            "container",
            Diagnostic::new(codes::INJECTION_MISSED, cause).with_remedy(remedy),
        );
    }
    // An injected container that still lacks a variable is older than the setting that adds it.
    if was_injected && let Some(addition) = target.additions.first() {
        let cause = format!("\"{name}\" was made before {}", addition.setting);
        let remedy = "delete the pod, or run kubectl rollout restart";
        report.warning(
            "container",
            Diagnostic::new(codes::POD_OUTDATED, cause).with_remedy(remedy),
        );
    }
    for setting in &target.settings {
        if setting.key != Some(Key::Status) {
            let description = describe_setting(setting);
            report.info("setting", format_args!("\"{name}\": {description}"));
        }
    }
}

fn describe_injection(target: &Target<'_>) -> String {
    let mode = target.delivery.mode();
    let start = format!("\"{}\" is injected in mode {mode}", target.name());
    if mode == Mode::Run {
        start
    } else {
        format!("{start}, with resolver {}", target.backend)
    }
}

/// Names the setting's source. The value is left out if it could be private.
pub fn describe_setting(setting: &Setting<'_>) -> String {
    let name = setting.name;
    if setting.value.is_empty() {
        format!("{name} is cancelled by {setting}")
    } else if setting.key.is_some_and(|key| !key.facts().is_shown) {
        format!("{name} comes from {setting}")
    } else {
        format!("{name} is {:?}, from {setting}", setting.value)
    }
}
