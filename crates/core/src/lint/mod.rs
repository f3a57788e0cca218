//! Warnings about likely mistakes that do not stop a pod from being injected.

pub mod imported;
mod pod;
mod references;
mod refresh;
mod restarts;
mod settings;
mod syntax;
mod volumes;

use std::collections::BTreeSet;

use super::observe::Observation;
use super::targets::Target;
use crate::message::Warnings;
use crate::pod::Pod;
use crate::pod::workload::Workload;
use crate::settings::{INJECT, Key, Sources, inject, on_object};
use op_contract::backend::Backend;

pub use restarts::about_auto_restart;

pub fn about_pod(
    observation: &Observation<'_>,
    sources: &Sources<'_>,
    targets: &[Target<'_>],
    warnings: &mut Warnings,
) {
    settings::about_keys(observation, sources.all().iter().copied(), warnings);
    for observed in &observation.containers {
        let scoped = sources.scoped_to(Some(observed.name()));
        if let Ok(index) =
            targets.binary_search_by_key(&observed.place, |target| target.observed.place)
        {
            settings::about_idle_ones(observation, &targets[index], warnings);
            references::about_target(&targets[index], warnings);
            pod::about_capabilities(observation.pod, &targets[index], warnings);
        } else if let Some(setting) = scoped
            .iter()
            .find(|setting| setting.source.is_pod() && !setting.value.is_empty())
        {
            let message = format_args!(
                "{setting} has no effect, as the container is not injected; add it to inject"
            );
            warnings.about(observed.name(), message);
        } else {
            references::about_bystander(observed, warnings);
        }
    }
    if !targets.is_empty() {
        pod::about_mounts(observation, targets, warnings);
        volumes::about_rendering(observation, sources, targets, warnings);
        refresh::about_refresh(targets, warnings);
    }
    if targets.iter().any(|target| target.backend == Backend::Op) {
        pod::about_memory(observation.pod, warnings);
    }
}

/// For a pod that names no container to inject.
pub fn about_unrequested(pod: &Pod<'_>, warnings: &mut Warnings) {
    let observation = Observation::of(pod);
    settings::about_keys(&observation, on_object(&pod.metadata), warnings);
    // One cause is enough, and an empty `inject` says that none is wanted.
    if !warnings.messages().is_empty() || inject(&pod.metadata).is_some() {
        return;
    }
    if on_object(&pod.metadata).any(|setting| setting.key != Some(Key::Status))
        || observation
            .containers
            .iter()
            .any(|observed| references::unresolved_in(observed).is_some())
    {
        warnings.add(format_args!(
            "the pod has settings or references, but is not injected; add the annotation {INJECT}"
        ));
    }
}

/// For settings on a workload's own metadata, which its pods do not inherit.
pub fn about_workload(workload: &Workload<'_>, warnings: &mut Warnings) {
    // Charts often put the same annotations in both places.
    let on_template: BTreeSet<&str> = on_object(&workload.pod.metadata)
        .map(|setting| setting.written)
        .collect();
    for setting in workload.outer.iter().flat_map(on_object) {
        if setting.key != Some(Key::Status) && !on_template.contains(setting.written) {
            let template = workload.path.join(".");
            warnings.add(format_args!(
                "{setting} has no effect on the workload; move it to {template}.metadata"
            ));
        }
    }
}
