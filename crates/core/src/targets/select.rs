//! Picks the containers that `inject` and `exclude` name.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use super::configure;
use super::target::Target;
use super::volumes::Volumes;
use crate::message::{Denial, DenialReason, Warnings};
use crate::names::MAX_NAME_LENGTH;
use crate::observe::Observation;
use crate::pod::{MAX_CONTAINERS, Pod};
use crate::settings::{self, Key, Sources};
use crate::size::Size;
use op_contract::diagnostic::Quoted;
use op_contract::spelling::closest;

const MESH_CONTAINERS: [&str; 7] = [
    "istio-init",
    "istio-proxy",
    "istio-validation",
    "linkerd-debug",
    "linkerd-init",
    "linkerd-network-validator",
    "linkerd-proxy",
];

/// In the pod's order.
pub fn select<'a>(
    observation: &'a Observation<'a>,
    sources: &Sources<'a>,
    warnings: &mut Warnings,
) -> Result<Vec<Target<'a>>, Denial> {
    if observation.containers.len() > MAX_CONTAINERS {
        return Err(Denial::new(
            DenialReason::TooLarge,
            "the pod has over 1000 containers, more than the injector accepts",
        ));
    }
    let inject = settings::inject(&observation.pod.metadata);
    let names: BTreeSet<&str> = settings::list(inject.unwrap_or_default()).collect();
    let exclude = sources.for_pod(Key::Exclude);
    let excluded: BTreeSet<&str> = exclude
        .iter()
        .flat_map(|setting| settings::list(setting.value))
        .collect();
    warn_of_names(&names, observation, warnings);
    if exclude.is_some_and(|setting| setting.source.is_pod()) {
        warn_of_exclusions(&excluded, observation, warnings);
    }

    let mut targets = Vec::new();
    let volumes = LazyCell::new(|| Volumes::of(observation.pod));
    // Every container gets its own copy of the settings, so a small pod can ask for a huge one.
    let mut size = Size::default();
    for observed in observation
        .containers
        .iter()
        .filter(|observed| observed.role.is_none())
    {
        let name = observed.name();
        let by_wildcard = names.contains("*")
            && !excluded.contains(name)
            && !MESH_CONTAINERS.contains(&name)
            && !observed.is_guest;
        let is_first_of_its_name = observation
            .named(name)
            .is_some_and(|first| first.place == observed.place);
        // Dropping one from a shared fetch would leave it wrapped, and without its secrets.
        let is_served = observed.fetch.is_some() && !observation.is_format_1;
        if (by_wildcard || names.contains(name) || is_served) && is_first_of_its_name {
            // Each copy of a variable carries the name, and the API server checks it only after us.
            if name.len() > MAX_NAME_LENGTH {
                return Err(Denial::about(
                    name,
                    DenialReason::TooLarge,
                    "its name is longer than 63 characters; shorten it",
                ));
            }
            let settings = sources.for_container(name, observation.earlier_settings(name));
            for setting in settings.iter().filter(|setting| !setting.is_pod_wide()) {
                size.add_entry(setting.name.len() + setting.value.len())?;
            }
            targets.push(configure::target(
                observed.clone(),
                settings,
                observation,
                &volumes,
                warnings,
            )?);
        }
    }
    if !targets.is_empty() {
        check_platform(observation.pod)?;
    }
    Ok(targets)
}

fn warn_of_names(names: &BTreeSet<&str>, observation: &Observation<'_>, warnings: &mut Warnings) {
    for name in names.iter().filter(|name| **name != "*") {
        if warnings.is_full() {
            return;
        }
        let fault = match observation.named(name) {
            Some(observed) if observed.role.is_some() => {
                "the injector's own; remove the name".into()
            }
            Some(_) => continue,
            None => match closest(name, observation.names()) {
                Some(meant) => format!("no container; did you mean {}?", Quoted(meant)),
                None => "no container; list container names, or use \"*\"".into(),
            },
        };
        warnings.add(format_args!(
            "inject names {}, which is {fault}",
            Quoted(name)
        ));
    }
}

/// `exclude` often names a sidecar that is added later, so only near misses are reported.
fn warn_of_exclusions(
    excluded: &BTreeSet<&str>,
    observation: &Observation<'_>,
    warnings: &mut Warnings,
) {
    for name in excluded
        .iter()
        .filter(|name| observation.named(name).is_none())
        .take(16)
    {
        if let Some(meant) = closest(
            name,
            observation.names().filter(|name| !excluded.contains(name)),
        ) {
            warnings.add(format_args!(
                "exclude names {}, which is no container; did you mean {}?",
                Quoted(name),
                Quoted(meant)
            ));
        }
    }
}

fn check_platform(pod: &Pod<'_>) -> Result<(), Denial> {
    let is_windows = match &pod.spec.os {
        Some(os) => &*os.name == "windows",
        None => pod
            .required_of_node("kubernetes.io/os")
            .is_some_and(|systems| systems == ["windows"]),
    };
    if is_windows {
        return Err(Denial::new(
            DenialReason::Unsupported,
            "this is a Windows pod, and only Linux is supported; remove the inject setting",
        ));
    }
    Ok(())
}
