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
use op_core::message::{Denial, Warnings};
use op_core::observe::Observation;
use op_core::pod::{Pod, any_entrypoints};
use op_core::settings::{self, Key, Mode, Setting, SettingSource};
use op_core::targets::{Target, is_bare_sidecar};
use op_core::{Config, lint};

use super::context::NamespaceContext;
use super::imports::PodImports;
use super::object_name::resource_of_kind;
use super::output::CheckReport;
use super::{references, rendered_copies};
use crate::cli::codes;
use crate::cli::report::{ReportEntry, RowStatus};

#[derive(Clone, Copy)]
pub enum PodOrigin<'a> {
    /// The pod does not exist yet, and was built from a workload's template.
    Template,
    /// The pod exists, so it has been through admission.
    Cluster(&'a k8s::Pod),
}

/// One pod, with all that its explanation draws on.
struct ExplainedPod<'a> {
    context: &'a NamespaceContext<'a>,
    json: &'a str,
    observation: &'a Observation<'a>,
    origin: PodOrigin<'a>,
    imports: &'a PodImports,
}

/// Returns true if the pod asks for injection, and may get it.
pub async fn explain_pod(
    context: &NamespaceContext<'_>,
    json: &str,
    origin: PodOrigin<'_>,
    report: &mut CheckReport,
) -> bool {
    let Ok(pod) = serde_json::from_str::<Pod<'_>>(json) else {
        report.fault(
            "pod",
            Diagnostic::new(MALFORMED_INPUT, "the pod cannot be read"),
        );
        return false;
    };
    let imports = context.imports.read_for(&pod, report).await;
    let explained = ExplainedPod {
        context,
        json,
        observation: &Observation::of(&pod),
        origin,
        imports: &imports,
    };
    if settings::is_requested(&pod.metadata) {
        return explained.explain_requested(report);
    }
    explained.explain_unrequested(report);
    false
}

impl ExplainedPod<'_> {
    fn explain_unrequested(&self, report: &mut CheckReport) {
        let pod = self.observation.pod;
        let imported =
            references::assess_imports(self.context, self.observation, &[], self.imports);
        if settings::inject(&pod.metadata).is_some() {
            report.info("pod", "its empty inject says that it needs no injection");
        } else {
            report.add(
                "pod",
                references::assess_missing_inject(self.observation, &imported),
            );
        }
        let mut warnings = Warnings::default();
        lint::about_unrequested(pod, &mut warnings);
        // The row above has said that the pod is not injected.
        let others = warnings.diagnostics().iter();
        for warning in others.filter(|warning| warning.code != NOT_INJECTED) {
            self.add_warning(warning, report);
        }
        for assessment in imported {
            report.add("container", assessment);
        }
    }

    /// Returns true if the pod may be admitted, with at least one container injected.
    fn explain_requested(&self, report: &mut CheckReport) -> bool {
        if !self.observation.was_injected() {
            self.check_labels(report);
        }
        let config = Config {
            defaults: self.context.install.defaults.clone(),
            ..Config::default()
        };
        let input = DecisionInput {
            observation: self.observation,
            pod_bytes: self.json.len(),
            namespace: &self.context.defaults,
            config: &config,
            gateway: self.context.gateway(),
        };
        let mut warnings = Warnings::default();
        // `check` asks no registry, so it assumes that every image has an entrypoint.
        let decision = decide(
            input,
            |images| Ok::<_, Infallible>(any_entrypoints(images)),
            &mut warnings,
        );
        let may_be_injected = match decision {
            Ok(decision) => {
                self.explain_containers(&decision.targets, report);
                !decision.targets.is_empty()
            }
            Err(Undecided::Denied(denial)) => {
                report.add("pod", self.assess_denial(denial));
                !self.context.install.are_values_known
            }
        };
        for warning in warnings.diagnostics() {
            self.add_warning(warning, report);
        }
        may_be_injected
    }

    fn check_labels(&self, report: &mut CheckReport) {
        // The core's view of a pod keeps only our own labels, so the metadata is read again.
        let pod = serde_json::from_str::<PartialObjectMeta<k8s::Pod>>(self.json).ok();
        let labels = pod.and_then(|pod| pod.metadata.labels).unwrap_or_default();
        if !self.context.install.selects_pod(&labels) {
            let cause = "its labels do not match webhook.objectSelector";
            let diagnostic = Diagnostic::new(codes::LABELS_NOT_SELECTED, cause);
            report.fault("pod", diagnostic.with_remedy("change one or the other"));
        }
    }

    fn assess_denial(&self, denial: Denial) -> ReportEntry {
        let is_certain = self.context.install.are_values_known;
        let prefix = if is_certain {
            "it would be denied today"
        } else {
            "unless the chart's defaults prevent it, it would be denied today"
        };
        ReportEntry::one_line_finding(RowStatus::fault_if(is_certain), *denial.diagnostic)
            .with_prefix(prefix)
    }

    fn add_warning(&self, warning: &Diagnostic, report: &mut CheckReport) {
        let sources = self.context.sources(&self.observation.pod.metadata);
        let is_fault = self.is_mode_known()
            && references::is_fault(
                warning,
                self.observation,
                &sources,
                self.has_known_template(),
            );
        report.add(
            "pod",
            ReportEntry::one_line_finding(RowStatus::fault_if(is_fault), warning.clone()),
        );
    }

    /// Whether the pod exists, and comes from a workload whose template `check` judges too.
    fn has_known_template(&self) -> bool {
        let PodOrigin::Cluster(pod) = self.origin else {
            return false;
        };
        let kind = self.context.workload_of(pod).kind;
        kind != "Pod" && resource_of_kind(&kind).is_some()
    }

    /// The chart's defaults may choose a mode that resolves more references than mode `run` does.
    fn is_mode_known(&self) -> bool {
        self.context.install.are_values_known || self.observation.was_injected()
    }

    fn explain_containers(&self, targets: &[Target<'_>], report: &mut CheckReport) {
        if targets.is_empty() {
            let diagnostic = Diagnostic::new(NOT_INJECTED, "inject matches none of its containers");
            report.fault("pod", diagnostic.with_remedy("name one, or use \"*\""));
        }
        for observed in self.observation.own_containers() {
            let name = observed.name();
            if let Some(target) = targets.iter().find(|target| target.name() == name) {
                self.explain_target(target, report);
            } else {
                let message = format!("\"{name}\" is not injected: inject does not cover it");
                report.info("container", message);
            }
        }
        for mut assessment in
            references::assess_imports(self.context, self.observation, targets, self.imports)
        {
            // A container that the template lacks is another tool's, as for `references::is_fault`.
            let may_be_added =
                self.has_known_template() && assessment.code() == Some(&NOT_INJECTED);
            if may_be_added || !self.is_mode_known() {
                assessment.status = RowStatus::Warning;
            }
            report.add("container", assessment);
        }
    }

    fn explain_target(&self, target: &Target<'_>, report: &mut CheckReport) {
        let name = target.name();
        match self.origin {
            PodOrigin::Template => report.ok("container", describe_injection(target)),
            PodOrigin::Cluster(pod) if target.observed.was_injected() => {
                report.ok("container", describe_injection(target));
                check_for_later_settings(target, report);
                rendered_copies::check(pod, target, self.imports, report);
            }
            PodOrigin::Cluster(_) if self.was_passed_over(target) => {
                let message =
                    format!("\"{name}\" was passed over: it has no env, mounts or command");
                return report.info("container", message);
            }
            PodOrigin::Cluster(_) => {
                let cause = format!("\"{name}\" asks for injection but was not injected");
                let remedy = "only new pods are, so mend any fault above and create it again";
                report.fault(
                    "container",
                    Diagnostic::new(codes::INJECTION_MISSED, cause).with_remedy(remedy),
                );
            }
        }
        for setting in &target.settings {
            if setting.key != Some(Key::Status) {
                let description = describe_setting(setting);
                report.info("setting", format_args!("\"{name}\": {description}"));
            }
        }
    }

    fn was_passed_over(&self, target: &Target<'_>) -> bool {
        self.observation.was_injected() && is_bare_sidecar(self.observation.pod, target)
    }
}

/// An injected container that still lacks a variable is older than the setting that adds it.
fn check_for_later_settings(target: &Target<'_>, report: &mut CheckReport) {
    if let Some(addition) = target.additions.first() {
        let cause = format!("\"{}\" was made before {}", target.name(), addition.setting);
        let remedy = "delete the pod, or run kubectl rollout restart";
        report.warning(
            "container",
            Diagnostic::new(codes::POD_OUTDATED, cause).with_remedy(remedy),
        );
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
    let is_private = setting.key.is_some_and(|key| !key.facts().is_shown);
    // No source gives this value today: it is a default of ours, or its source has been changed.
    let is_only_recorded = setting.shown_source == SettingSource::Earlier;
    match (is_only_recorded, is_private) {
        _ if setting.value.is_empty() => format!("{name} is cancelled by {setting}"),
        (true, true) => format!("{name} is as it was when the pod was created"),
        (true, false) => format!("{name} is {:?}, as when the pod was created", setting.value),
        (false, true) => format!("{name} comes from {setting}"),
        (false, false) => format!("{name} is {:?}, from {setting}", setting.value),
    }
}
