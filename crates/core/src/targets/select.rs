//! Picks the containers that `inject` and `exclude` name.

use std::collections::BTreeSet;

use op_contract::diagnostic::{Diagnostic, Location, Quoted};
use op_contract::spelling::closest;

use super::build::BuildTarget;
use super::configure::{self, SelectedContainer};
use super::pod_volumes::PodVolumes;
use super::target::Target;
use crate::codes;
use crate::gateway::RuleCoverage;
use crate::message::{Denial, DenialReason, Warnings};
use crate::names::MAX_NAME_LENGTH;
use crate::observe::{Observation, ObservedContainer};
use crate::pod::{MAX_CONTAINERS, Pod};
use crate::settings::{self, Key, Sources};
use crate::size::{ENV_ENTRY_BYTES, SizeEstimate};

const WILDCARD: &str = "*";
/// The wildcard leaves out these containers, which service meshes add.
const MESH_CONTAINERS: [&str; 7] = [
    "istio-init",
    "istio-proxy",
    "istio-validation",
    "linkerd-debug",
    "linkerd-init",
    "linkerd-network-validator",
    "linkerd-proxy",
];
/// Looking for a spelling suggestion takes time, and a pod's author chooses the number of names.
const MAX_EXCLUSIONS_CHECKED: usize = 16;

/// Returns the targets in the order of the pod's containers.
pub fn select<'a>(
    observation: &'a Observation<'a>,
    sources: &Sources<'a>,
    coverage: RuleCoverage,
    build_target: BuildTarget,
    warnings: &mut Warnings,
) -> Result<Vec<Target<'a>>, Denial> {
    check_container_count(observation)?;
    let selection = ContainerSelection::read(observation, sources, warnings);
    let pod_volumes = PodVolumes::new(observation.pod);
    // Every container gets its own copy of the settings, so a small pod can ask for a huge one.
    let mut size = SizeEstimate::default();
    let mut targets = Vec::new();
    for observed in observation.own_containers() {
        if !selection.includes(observed) || !is_first_of_its_name(observed, observation) {
            continue;
        }
        let name = observed.name();
        check_name_length(name)?;
        let mut settings = sources.for_container(name, observation.earlier_settings(name));
        for setting in settings.iter().filter(|setting| !setting.is_pod_wide()) {
            size.add(setting.name.len() + setting.value.len() + ENV_ENTRY_BYTES)?;
        }
        if observed.was_injected() {
            configure::remove_unusable_defaults(name, &mut settings, warnings);
        }
        let selected = SelectedContainer {
            observed: observed.clone(),
            settings,
            observation,
            pod_volumes: &pod_volumes,
            coverage,
        };
        targets.push(build_target(selected, warnings)?);
    }
    if !targets.is_empty() {
        check_platform(observation.pod)?;
    }
    Ok(targets)
}

/// The names in the settings `inject` and `exclude`.
struct ContainerSelection<'a> {
    injected: BTreeSet<&'a str>,
    excluded: BTreeSet<&'a str>,
}

impl<'a> ContainerSelection<'a> {
    fn read(observation: &Observation<'a>, sources: &Sources<'a>, warnings: &mut Warnings) -> Self {
        let inject = settings::inject(&observation.pod.metadata).unwrap_or_default();
        let exclude = sources.for_pod(Key::Exclude);
        let selection = Self {
            injected: settings::list(inject).collect(),
            excluded: sources.excluded_containers().collect(),
        };
        selection.check_injected_names(observation, warnings);
        if exclude.is_some_and(|setting| setting.source.is_pod()) {
            selection.check_excluded_names(observation, warnings);
        }
        selection
    }

    fn includes(&self, observed: &ObservedContainer<'_>) -> bool {
        let name = observed.name();
        let matches_wildcard = self.injected.contains(WILDCARD)
            && !self.excluded.contains(name)
            && !MESH_CONTAINERS.contains(&name)
            && !observed.is_guest;
        // The spec of a fetch is written anew from the targets. If a container that the fetch
        // already serves were left out, it would stay wrapped but get no secrets.
        matches_wildcard || self.injected.contains(name) || observed.has_fetch_with_spec
    }

    fn check_injected_names(&self, observation: &Observation<'_>, warnings: &mut Warnings) {
        for name in self.injected.iter().filter(|name| **name != WILDCARD) {
            if warnings.is_full() {
                return;
            }
            let (what, remedy) = match observation.named(name) {
                Some(observed) if observed.role.is_none() => continue,
                Some(_) => ("the injector's own", "remove the name".into()),
                None => match closest(name, observation.names()) {
                    Some(meant) => ("no container", format!("did you mean {}?", Quoted(meant))),
                    None => ("no container", "list container names, or use \"*\"".into()),
                },
            };
            let cause = format!("inject names {}, which is {what}", Quoted(name));
            warnings.push(
                Diagnostic::new(codes::UNKNOWN_CONTAINER, cause)
                    .with_remedy(remedy)
                    .at(Location::Setting("inject".into())),
            );
        }
    }

    /// `exclude` often names a sidecar that another webhook adds later. So a name that matches no
    /// container is reported only if it looks like a misspelling of one.
    fn check_excluded_names(&self, observation: &Observation<'_>, warnings: &mut Warnings) {
        let unknown = self
            .excluded
            .iter()
            .filter(|name| observation.named(name).is_none());
        for name in unknown.take(MAX_EXCLUSIONS_CHECKED) {
            let candidates = observation
                .names()
                .filter(|name| !self.excluded.contains(name));
            if let Some(meant) = closest(name, candidates) {
                let cause = format!("exclude names {}, which is no container", Quoted(name));
                warnings.push(
                    Diagnostic::new(codes::UNKNOWN_CONTAINER, cause)
                        .with_remedy(format_args!("did you mean {}?", Quoted(meant)))
                        .at(Location::Setting("exclude".into())),
                );
            }
        }
    }
}

fn is_first_of_its_name(observed: &ObservedContainer<'_>, observation: &Observation<'_>) -> bool {
    observation
        .named(observed.name())
        .is_some_and(|first| first.place == observed.place)
}

fn check_container_count(observation: &Observation<'_>) -> Result<(), Denial> {
    if observation.containers.len() <= MAX_CONTAINERS {
        return Ok(());
    }
    let cause = "the pod has over 1000 containers, more than the injector accepts";
    Err(DenialReason::TooLarge.deny(Diagnostic::new(codes::POD_TOO_LARGE, cause)))
}

/// The API server checks the length only after it has called us. Until then a long name is costly,
/// because the fetch's copy of each variable carries it.
fn check_name_length(container: &str) -> Result<(), Denial> {
    if container.len() <= MAX_NAME_LENGTH {
        return Ok(());
    }
    let diagnostic = Diagnostic::new(
        codes::POD_TOO_LARGE,
        "its name is longer than 63 characters",
    )
    .with_remedy("shorten it")
    .in_container(container);
    Err(DenialReason::TooLarge.deny(diagnostic))
}

fn check_platform(pod: &Pod<'_>) -> Result<(), Denial> {
    let is_windows = match &pod.spec.os {
        Some(os) => &*os.name == "windows",
        None => pod
            .required_of_node("kubernetes.io/os")
            .is_some_and(|systems| systems == ["windows"]),
    };
    if !is_windows {
        return Ok(());
    }
    let cause = "this is a Windows pod, and only Linux is supported";
    let diagnostic = Diagnostic::new(codes::UNSUPPORTED_PLATFORM, cause)
        .with_remedy("remove the inject setting");
    Err(DenialReason::Unsupported.deny(diagnostic))
}
