//! Warnings about `render-volumes`.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use op_contract::diagnostic::{Diagnostic, Location, Quoted};
use op_contract::spelling::closest;

use super::find_target;
use super::pod::mount_exposes_secrets;
use crate::codes;
use crate::message::Warnings;
use crate::names::{self, RENDERED_PREFIX};
use crate::observe::Observation;
use crate::pod::Pod;
use crate::settings::{self, Key, Setting, Sources};
use crate::targets::Target;

pub fn check_rendering(
    observation: &Observation<'_>,
    sources: &Sources<'_>,
    targets: &[Target<'_>],
    warnings: &mut Warnings,
) {
    let rendered: BTreeSet<&str> = targets
        .iter()
        .flat_map(Target::rendered)
        .map(|mounted| &*mounted.volume.name)
        .collect();
    check_listed_names(observation.pod, sources, &rendered, warnings);
    if rendered.is_empty() {
        return;
    }
    let excluded: BTreeSet<&str> = sources.excluded_containers().collect();
    for observed in observation.own_containers() {
        let container = observed.name();
        let is_overlooked =
            find_target(targets, observed).is_none() && !excluded.contains(container);
        let own_rendered_volume = names::rendered_volume(container);
        for mount in observed.container.volume_mounts.iter() {
            let volume = &*mount.name;
            if volume.starts_with(RENDERED_PREFIX) && volume != own_rendered_volume {
                warnings.push(mount_exposes_secrets(container, volume));
            } else if is_overlooked && rendered.contains(volume) {
                warnings.push(sees_unrendered_volume(container, volume));
            }
        }
    }
}

fn sees_unrendered_volume(container: &str, volume: &str) -> Diagnostic {
    let cause = format!(
        "it sees the references in volume {}, as it is not injected",
        Quoted(volume)
    );
    Diagnostic::new(codes::NOT_INJECTED, cause)
        .with_remedy("add it to inject, or to exclude if that is meant")
        .in_container(container)
        .at(Location::Mount(volume.into()))
}

/// Warns of each name in the pod's own `render-volumes` that is not rendered. An inherited list
/// serves many pods, so it may rightly name volumes that this pod lacks.
fn check_listed_names(
    pod: &Pod<'_>,
    sources: &Sources<'_>,
    rendered: &BTreeSet<&str>,
    warnings: &mut Warnings,
) {
    let declared = LazyCell::new(|| volume_names(pod).collect::<BTreeSet<&str>>());
    for setting in sources.all() {
        if setting.key != Some(Key::RenderVolumes)
            || !setting.source.is_pod()
            || setting.value.trim() == settings::NONE
        {
            continue;
        }
        for name in settings::list(setting.value).filter(|name| !rendered.contains(name)) {
            // A spelling suggestion is costly, and the list may be very long.
            if warnings.is_full() {
                return;
            }
            let diagnostic = if declared.contains(name) {
                unmounted_volume(setting, name)
            } else {
                unknown_volume(setting, name, pod)
            };
            warnings.push(diagnostic.at(setting.location()));
        }
    }
}

fn unmounted_volume(setting: &Setting<'_>, name: &str) -> Diagnostic {
    let cause = format!(
        "{setting} names {}, which no injected container mounts",
        Quoted(name)
    );
    Diagnostic::new(codes::SETTING_HAS_NO_EFFECT, cause)
        .with_remedy("correct it, or inject one that does")
}

fn unknown_volume(setting: &Setting<'_>, name: &str, pod: &Pod<'_>) -> Diagnostic {
    let cause = format!("{setting} names {}, which is no volume", Quoted(name));
    let remedy = match closest(name, volume_names(pod)) {
        Some(suggestion) => format!("did you mean {}?", Quoted(suggestion)),
        None => "use a name from spec.volumes, not that of a Secret".into(),
    };
    Diagnostic::new(codes::UNKNOWN_VOLUME, cause).with_remedy(remedy)
}

fn volume_names<'a>(pod: &'a Pod<'_>) -> impl Iterator<Item = &'a str> {
    pod.spec.volumes.iter().map(|volume| &*volume.name)
}
