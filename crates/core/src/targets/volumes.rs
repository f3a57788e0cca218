//! Finds the volumes in which a container may meet references, and decides whether the fetch
//! renders each volume or only searches it.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use op_contract::diagnostic::{Diagnostic, Location, Quoted};
use op_contract::spec::ReferenceHandling;

use super::configure::ConfiguredContainer;
use super::pod_volumes::{PodVolumes, SubPath};
use crate::message::{Denial, DenialReason, Warnings};
use crate::observe::ObservedContainer;
use crate::pod::{Projection, Volume, VolumeOrigin, segments};
use crate::settings::{Key, Setting};
use crate::{codes, names};

/// One of the pod's volumes, with one container's mounts of it.
pub struct MountedVolume<'a> {
    pub volume: &'a Volume<'a>,
    pub projection: Projection,
    pub handling: ReferenceHandling,
    pub mounts: Vec<MountUse<'a>>,
}

impl MountedVolume<'_> {
    /// A `subPath` mount stays bound to the files that it first found, and a refresh would delete
    /// those. So only a rendered volume that is mounted whole can be refreshed.
    pub fn can_be_refreshed(&self) -> bool {
        self.handling == ReferenceHandling::Render
            && self
                .mounts
                .iter()
                .all(|mount| segments(mount.sub_path.text).is_empty())
    }
}

/// One of a container's mounts of a volume.
pub struct MountUse<'a> {
    /// The mount's index in the container's `volumeMounts`.
    pub index: usize,
    /// The part of the volume that the pod's author chose to mount.
    pub sub_path: SubPath<'a>,
    /// Whether an earlier pass has pointed the mount at the rendered copy.
    pub shows_copy: bool,
}

/// Returns the volumes that the container's fetch must read, in the order of their names.
pub fn choose_handling<'a>(
    container: &ConfiguredContainer<'a>,
    pod_volumes: &PodVolumes<'a>,
    warnings: &mut Warnings,
) -> Result<Vec<MountedVolume<'a>>, Denial> {
    let Some(files) = container.delivery.file_options() else {
        return Ok(Vec::new());
    };
    let listed = files.volumes.as_ref();
    let is_listed_by_pod = container
        .setting(Key::RenderVolumes)
        .is_some_and(|setting| setting.source.is_pod());
    // A list with a misspelt name, or one that is meant for other pods, does not show that the
    // author meant to leave the other volumes unrendered.
    let unlisted_are_intended =
        listed.is_some_and(|names| names.iter().all(|name| pod_volumes.contains(name)));

    let mut mounts_by_volume = mounts_by_volume(&container.observed);
    if is_listed_by_pod {
        // Listing a volume that cannot be rendered is a mistake, even if this container does not
        // mount that volume.
        for name in listed
            .into_iter()
            .flatten()
            .filter(|name| pod_volumes.contains(name))
        {
            mounts_by_volume.entry(name).or_default();
        }
    }

    let mut chosen = Vec::new();
    for (name, mounts) in mounts_by_volume {
        let projected = pod_volumes.projected(name);
        let was_rendered = mounts.iter().any(|mount| mount.shows_copy);
        let is_listed = pod_volumes.contains(name) && listed.is_some_and(|all| all.contains(name));
        let mut is_rendered = was_rendered || is_listed;
        if is_rendered && let Some(diagnostic) = why_not_renderable(container, name, projected) {
            // A default that is newer than the pod must not get a copy of the pod denied.
            let is_newer_default =
                container.observed.was_injected() && !was_rendered && !is_listed_by_pod;
            if !is_newer_default {
                return Err(DenialReason::InvalidSetting.deny(diagnostic));
            }
            warnings.push(diagnostic);
            is_rendered = false;
        }

        let Some((volume, projection)) = projected else {
            continue;
        };
        let handling = if is_rendered {
            Some(ReferenceHandling::Render)
        } else {
            handling_if_not_rendered(projection, unlisted_are_intended)
        };
        if let Some(handling) = handling
            && !mounts.is_empty()
        {
            chosen.push(MountedVolume {
                volume,
                projection,
                handling,
                mounts,
            });
        }
    }
    Ok(chosen)
}

/// What the fetch does about references in a volume that it does not render. Returns `None` if the
/// fetch does not search the volume at all.
fn handling_if_not_rendered(
    projection: Projection,
    is_intended: bool,
) -> Option<ReferenceHandling> {
    match projection.origin {
        VolumeOrigin::Secret if is_intended => Some(ReferenceHandling::Mention),
        VolumeOrigin::Secret => Some(ReferenceHandling::Refuse),
        // This leaves out the volume with the service account's token, which nearly every pod has.
        VolumeOrigin::ConfigMap if !projection.expires => Some(ReferenceHandling::Mention),
        VolumeOrigin::ConfigMap | VolumeOrigin::Other => None,
    }
}

fn why_not_renderable(
    container: &ConfiguredContainer<'_>,
    volume: &str,
    projected: Option<(&Volume<'_>, Projection)>,
) -> Option<Diagnostic> {
    let (reason, advice) = match projected {
        None => (
            "the pod has no Secret, ConfigMap or projected volume of that name",
            "take it",
        ),
        Some((_, projection)) if projection.expires => (
            "a copy of its token would expire",
            "give the token a volume of its own, or take this one",
        ),
        Some(_) => return None,
    };
    let setting = container.setting(Key::RenderVolumes);
    let list = setting.map_or_else(|| "render-volumes".into(), ToString::to_string);
    let location = match setting.map(Setting::location) {
        None | Some(Location::Whole) => Location::Mount(volume.into()),
        Some(location) => location,
    };
    let cause = format!("volume {} cannot be rendered, as {reason}", Quoted(volume));
    let diagnostic = Diagnostic::new(codes::CANNOT_RENDER, cause)
        .with_remedy(format_args!("{advice} out of {list}"))
        .in_container(container.name())
        .at(location);
    Some(diagnostic)
}

/// The container's mounts, by the name of the pod's own volume. A mount that an earlier pass has
/// pointed at a rendered copy is listed under the original volume.
fn mounts_by_volume<'a>(observed: &ObservedContainer<'a>) -> BTreeMap<&'a str, Vec<MountUse<'a>>> {
    let copies_volume = LazyCell::new(|| names::rendered_volume(observed.name()));
    let mut by_volume: BTreeMap<&str, Vec<MountUse<'a>>> = BTreeMap::new();
    for (index, mount) in observed.container.volume_mounts.iter().enumerate() {
        let mut volume = &*mount.name;
        let mut sub_path = SubPath::of(mount);
        let shows_copy = volume.starts_with(names::RENDERED_PREFIX) && volume == *copies_volume;
        if shows_copy {
            // Each copy is a folder that has the name of the original volume.
            (volume, sub_path.text) = sub_path.text.split_once('/').unwrap_or((sub_path.text, ""));
        }
        by_volume.entry(volume).or_default().push(MountUse {
            index,
            sub_path,
            shows_copy,
        });
    }
    by_volume
}
