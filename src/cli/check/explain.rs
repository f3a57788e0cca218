//! Explains why a namespace or a pod is or is not injected, and where its settings come from.

use std::convert::Infallible;

use k8s_openapi::api::core::v1 as k8s;
use kube::core::PartialObjectMeta;
use kube::{Api, Client};

use super::install::Install;
use super::namespace::Site;
use super::output::{Report, Status};
use super::{health, helper_logs, mounts};
use crate::cli::webhooks;
use op_core::decide::{DecisionInput, Undecided, decide};
use op_core::lint;
use op_core::message::Warnings;
use op_core::observe::{Observation, Observed};
use op_core::pod::{Metadata, Pod, any_entrypoints};
use op_core::scope;
use op_core::settings::{self, INJECT, Key, Mode, Setting, Sources, options};

pub async fn namespace(
    client: &Client,
    install: &Install,
    name: &str,
    report: &mut Report,
) -> Option<k8s::Namespace> {
    let found = Api::<k8s::Namespace>::all(client.clone()).get(name).await;
    let namespace = report.read("namespace", format_args!("namespace \"{name}\""), found)?;
    match install.why_unserved(&namespace) {
        Some(why) if install.is_guess && install.selects(&namespace) => {
            report.add(
                Status::Warning,
                "namespace",
                format_args!("unless the chart's values serve it, {why}"),
            );
        }
        Some(why) => report.add(Status::Fault, "namespace", why),
        None => report.add(
            Status::Ok,
            "namespace",
            format_args!("namespace \"{name}\" is served"),
        ),
    }
    let (own, no_pod) = (
        scope::Namespace::from(namespace.metadata.clone()),
        Metadata::default(),
    );
    for setting in Sources::new(&no_pod, &own.defaults, &install.defaults).for_container("", []) {
        match options::check_default(setting) {
            Ok(()) => report.add(Status::Info, "default", describe(&setting)),
            Err(mistake) => report.add(Status::Fault, "default", mistake),
        }
    }
    Some(namespace)
}

/// Whether the pod exists, or is the one that a template would give.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Template,
    Created,
}

pub async fn pod(site: &Site<'_>, found: &k8s::Pod, report: &mut Report) {
    let json = serde_json::to_string(found).unwrap_or_default();
    explain(site, &json, Stage::Created, report);
    let Ok(pod) = serde_json::from_str::<Pod<'_>>(&json) else {
        return;
    };
    let observation = Observation::of(&pod);
    health::check(site, found, &observation, report).await;
    helper_logs::repeat(site.client, found, &observation, report).await;
    mounts::search(site, &observation, report).await;
}

/// Returns whether the pod asks for injection, and would get it.
pub fn explain(site: &Site<'_>, json: &str, stage: Stage, report: &mut Report) -> bool {
    let Ok(pod) = serde_json::from_str::<Pod<'_>>(json) else {
        report.add(Status::Fault, "pod", "the pod cannot be read");
        return false;
    };
    let (observation, mut warnings) = (Observation::of(&pod), Warnings::default());
    let is_admitted = if settings::is_requested(&pod.metadata) {
        // The narrow view has only our own labels.
        let whole = serde_json::from_str::<PartialObjectMeta<k8s::Pod>>(json);
        let labels = whole
            .ok()
            .and_then(|whole| whole.metadata.labels)
            .unwrap_or_default();
        if !observation.was_injected()
            && !webhooks::matches(site.install.webhook.object_selector.as_ref(), &labels)
        {
            report.add(
                Status::Fault,
                "pod",
                "its labels do not match webhook.objectSelector; change one or the other",
            );
        }
        let namespace = scope::Namespace::from(site.namespace.metadata.clone());
        let config = op_core::Config {
            defaults: site.install.defaults.clone(),
            ..op_core::Config::default()
        };
        let case = DecisionInput {
            observation: &observation,
            pod_bytes: json.len(),
            namespace: &namespace.defaults,
            config: &config,
        };
        explain_containers(case, stage, &mut warnings, report)
    } else {
        report.add(
            Status::Fault,
            "pod",
            format_args!("it names no container to inject; put the annotation {INJECT} on the pod or its template"),
        );
        lint::about_unrequested(&pod, &mut warnings);
        false
    };
    for warning in warnings.messages() {
        report.add(Status::Warning, "pod", warning);
    }
    is_admitted
}

fn explain_containers(
    case: DecisionInput<'_>,
    stage: Stage,
    warnings: &mut Warnings,
    report: &mut Report,
) -> bool {
    let targets = match decide(
        case,
        |images| Ok::<_, Infallible>(any_entrypoints(images)),
        warnings,
    ) {
        Ok(decision) => decision.targets,
        Err(Undecided::Denied(denial)) => {
            report.add(
                Status::Fault,
                "pod",
                format_args!("it would be denied today: {denial}"),
            );
            return false;
        }
    };
    if targets.is_empty() {
        report.add(
            Status::Fault,
            "pod",
            "inject matches none of its containers; name one, or use \"*\"",
        );
    }
    for name in case
        .observation
        .containers
        .iter()
        .filter(|observed| observed.role.is_none())
        .map(Observed::name)
    {
        let Some(target) = targets.iter().find(|target| target.name() == name) else {
            report.add(
                Status::Info,
                "container",
                format_args!("\"{name}\" is not injected: inject does not cover it"),
            );
            continue;
        };
        if target.observed.was_injected() || stage == Stage::Template {
            let mode = target.delivery.mode();
            let resolver = if mode == Mode::Run {
                String::new()
            } else {
                format!(", with resolver {}", target.backend)
            };
            report.add(
                Status::Ok,
                "container",
                format_args!("\"{name}\" is injected in mode {mode}{resolver}"),
            );
        } else {
            let remedy = "only new pods are, so mend any fault above and create it again";
            report.add(
                Status::Fault,
                "container",
                format_args!("\"{name}\" asks for injection but was not injected; {remedy}"),
            );
        }
        if let Some(addition) = target
            .additions
            .first()
            .filter(|_| target.observed.was_injected())
        {
            let remedy = "delete the pod, or run kubectl rollout restart";
            report.add(
                Status::Warning,
                "container",
                format_args!("\"{name}\" was made before {}; {remedy}", addition.setting),
            );
        }
        for setting in target
            .settings
            .iter()
            .filter(|setting| setting.key != Some(Key::Status))
        {
            report.add(
                Status::Info,
                "setting",
                format_args!("\"{name}\": {}", describe(setting)),
            );
        }
    }
    !targets.is_empty()
}

fn describe(setting: &Setting<'_>) -> String {
    let name = setting.name;
    if setting.value.is_empty() {
        format!("{name} is cancelled by {setting}")
    } else if setting.key.is_some_and(|key| !key.facts().is_shown) {
        format!("{name} comes from {setting}")
    } else {
        format!("{name} is {:?}, from {setting}", setting.value)
    }
}
