//! Warnings about `render-volumes`.

use std::collections::BTreeSet;

use crate::message::Warnings;
use crate::names::{self, RENDERED_PREFIX};
use crate::observe::Observation;
use crate::settings::{self, Key, Sources};
use crate::targets::Target;
use op_contract::diagnostic::Quoted;
use op_contract::spelling::closest;

pub fn about_rendering(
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
    about_names(observation, sources, &rendered, warnings);
    if rendered.is_empty() {
        return;
    }
    let excluded: BTreeSet<&str> = sources
        .for_pod(Key::Exclude)
        .iter()
        .flat_map(|setting| settings::list(setting.value))
        .collect();
    for observed in observation
        .containers
        .iter()
        .filter(|observed| observed.role.is_none())
    {
        let name = observed.name();
        let is_left_out = targets
            .binary_search_by_key(&observed.place, |target| target.observed.place)
            .is_err();
        let own_copies = names::rendered_volume(name);
        for mount in observed.container.volume_mounts.iter() {
            if mount.name.starts_with(RENDERED_PREFIX) && *mount.name != *own_copies {
                let message = "so it can read another container's secrets; remove the mount unless that is meant";
                warnings.about(
                    name,
                    format_args!("it mounts {}, {message}", Quoted(&mount.name)),
                );
            } else if is_left_out && !excluded.contains(name) && rendered.contains(&*mount.name) {
                let message =
                    "as it is not injected; add it to inject, or to exclude if that is meant";
                warnings.about(
                    name,
                    format_args!(
                        "it sees the references in volume {}, {message}",
                        Quoted(&mount.name)
                    ),
                );
            }
        }
    }
}

/// A namespace's list is for many pods, so only the pod's own is judged.
fn about_names(
    observation: &Observation<'_>,
    sources: &Sources<'_>,
    rendered: &BTreeSet<&str>,
    warnings: &mut Warnings,
) {
    let all = || {
        observation
            .pod
            .spec
            .volumes
            .iter()
            .map(|volume| &*volume.name)
    };
    let declared = std::cell::LazyCell::new(|| all().collect::<BTreeSet<&str>>());
    let own = sources
        .all()
        .iter()
        .filter(|setting| setting.key == Some(Key::RenderVolumes) && setting.source.is_pod());
    for setting in own.filter(|setting| setting.value.trim() != settings::NONE) {
        for name in settings::list(setting.value).filter(|name| !rendered.contains(name)) {
            if warnings.is_full() {
                return;
            }
            let fault = if declared.contains(name) {
                "which no injected container mounts; correct it, or inject one that does".into()
            } else if let Some(meant) = closest(name, all()) {
                format!("which is no volume; did you mean {}?", Quoted(meant))
            } else {
                "which is no volume; use a name from spec.volumes, not that of a Secret".into()
            };
            warnings.add(format_args!("{setting} names {}, {fault}", Quoted(name)));
        }
    }
}
