//! Warnings about likely mistakes that do not stop a pod from being injected.
//!
//! The list of warnings is cut at a limit, so the order of the checks decides which warnings the
//! author of a pod with many mistakes sees.

mod commands;
pub mod imported;
mod keys;
mod own_op;
mod pod;
mod quota;
mod references;
mod refresh;
mod rules;
mod settings;
mod syntax;
mod volumes;
mod workload;

use op_contract::backend::Backend;
use op_contract::diagnostic::Diagnostic;

use crate::codes;
use crate::gateway::GatewayFacts;
use crate::message::Warnings;
use crate::observe::{Observation, ObservedContainer};
use crate::pod::Pod;
use crate::settings::{INJECT, Key, Sources, inject, on_object};
use crate::targets::Target;

pub use keys::{about_key_without_pod, has_wrong_prefix};
pub use own_op::resolves_references_itself;
pub use references::first_unresolved;
pub use workload::{about_auto_restart, about_workload};

/// Checks a pod that names containers to inject.
pub(crate) fn check_pod(
    observation: &Observation<'_>,
    sources: &Sources<'_>,
    targets: &[Target<'_>],
    gateway: GatewayFacts<'_>,
    warnings: &mut Warnings,
) {
    keys::check_prefixes(&observation.pod.metadata, warnings);
    settings::check_keys(observation, sources.all().iter().copied(), warnings);
    for observed in &observation.containers {
        match find_target(targets, observed) {
            Some(target) => check_target(observation, target, warnings),
            None => check_container_left_out(observed, sources, warnings),
        }
    }
    if !targets.is_empty() {
        rules::check_targets(observation.pod, targets, gateway, warnings);
        pod::check_mounts(observation, targets, warnings);
        volumes::check_rendering(observation, sources, targets, warnings);
        refresh::check_refresh(targets, warnings);
        refresh::check_shared_volumes(targets, warnings);
        pod::check_runtime(observation.pod, targets, warnings);
        quota::check_schedule(observation.pod, targets, warnings);
    }
    if targets.iter().any(|target| target.backend == Backend::Op) {
        pod::check_memory_limit(observation.pod, warnings);
    }
}

/// Checks a pod that names no container to inject.
pub fn about_unrequested(pod: &Pod<'_>, warnings: &mut Warnings) {
    let observation = Observation::of(pod);
    keys::check_prefixes(&pod.metadata, warnings);
    settings::check_keys(&observation, on_object(&pod.metadata), warnings);
    // An earlier warning, such as one about a misspelt `inject`, already explains why the pod is
    // not injected. An empty `inject` says that the author wants no injection.
    if !warnings.is_empty() || inject(&pod.metadata).is_some() {
        return;
    }
    let has_settings = on_object(&pod.metadata).any(|setting| setting.key != Some(Key::Status));
    let mut containers = observation.containers.iter();
    if has_settings || containers.any(|observed| references::first_unresolved(observed).is_some()) {
        let cause = "the pod has settings or references, but is not injected";
        warnings.push(
            Diagnostic::new(codes::NOT_INJECTED, cause)
                .with_remedy(format_args!("add the annotation {INJECT}")),
        );
    }
}

fn check_target(observation: &Observation<'_>, target: &Target<'_>, warnings: &mut Warnings) {
    settings::check_effects(observation, target, warnings);
    let secret_variables = references::check_env(target, warnings);
    references::check_files(target, warnings);
    references::check_items(target, warnings);
    commands::check_commands(target, &secret_variables, warnings);
    pod::check_capabilities(observation.pod, target, warnings);
}

/// Warns if a container that is not injected has a setting of its own, or else a reference.
fn check_container_left_out(
    observed: &ObservedContainer<'_>,
    sources: &Sources<'_>,
    warnings: &mut Warnings,
) {
    let mut scoped = sources.scoped_to(Some(observed.name())).iter();
    let Some(setting) = scoped.find(|setting| setting.is_set_by_pod()) else {
        references::check_container_left_out(observed, warnings);
        return;
    };
    let cause = format!("{setting} has no effect, as the container is not injected");
    warnings.push(
        Diagnostic::new(codes::NOT_INJECTED, cause)
            .with_remedy("add it to inject")
            .in_container(observed.name())
            .at(setting.location()),
    );
}

/// The container's target, if the container is injected. `targets` are in the pod's order.
fn find_target<'t, 'a>(
    targets: &'t [Target<'a>],
    observed: &ObservedContainer<'_>,
) -> Option<&'t Target<'a>> {
    let index = targets
        .binary_search_by_key(&observed.place, |target| target.observed.place)
        .ok()?;
    Some(&targets[index])
}
