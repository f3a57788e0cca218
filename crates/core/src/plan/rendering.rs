//! What a fetch needs in order to render or search an app's volumes, and what the app needs in
//! order to mount the rendered copies.
//!
//! A container's copies are folders on one in-memory volume, and each is mounted by `subPath`. A
//! copy cannot lie at the top of such a volume: everyone may write there, and Linux does not let
//! the app follow another user's symbolic links in such a folder.

use std::collections::{BTreeMap, BTreeSet};

use op_contract::paths::{BIN_DIR, SECRETS_DIR};
use op_contract::spec::{ReferenceHandling, VolumeSpec};

use super::changes::MovedMount;
use crate::mount::Mount;
use crate::names;
use crate::pod::{Pod, VolumeOrigin, segments};
use crate::settings::Mode;
use crate::targets::{MountUse, MountedVolume, Target};

/// The target's mounts that must be pointed at a rendered copy.
pub fn moved_mounts(target: &Target<'_>) -> Vec<MovedMount> {
    let mut moved = Vec::new();
    for mounted in target.rendered() {
        let folder = &*mounted.volume.name;
        for mount in mounted.mounts.iter().filter(|mount| !mount.shows_copy) {
            moved.push(MovedMount {
                index: mount.index,
                volume: names::rendered_volume(target.name()),
                sub_path_field: if mount.sub_path.is_expression {
                    "subPathExpr"
                } else {
                    "subPath"
                },
                sub_path: match mount.sub_path.text {
                    "" => folder.into(),
                    part => format!("{folder}/{part}"),
                },
            });
        }
    }
    moved
}

/// The mounts that a fetch needs for those of the targets' volumes that `is_needed` picks.
pub fn mounts_in_fetch<'t>(
    pod: &Pod<'_>,
    targets: impl Iterator<Item = &'t Target<'t>>,
    is_needed: fn(&MountedVolume<'_>) -> bool,
) -> Vec<Mount> {
    let mut mounts = Vec::new();
    let mut originals = BTreeSet::new();
    let mut twins = BTreeMap::new();
    for target in targets {
        if target.rendered().any(is_needed) {
            mounts.push(Mount::copies(target.name()));
        }
        for mounted in target.volumes.iter().filter(|mounted| is_needed(mounted)) {
            let name = &*mounted.volume.name;
            let has_twin = needs_twin(pod, mounted);
            if has_twin {
                twins.insert(name, mounted.volume);
            }
            // Even if the fetch reads a twin, a copy takes its file modes from the original.
            if !has_twin || mounted.handling == ReferenceHandling::Render {
                originals.insert(name);
            }
        }
    }
    mounts.extend(originals.into_iter().map(Mount::source));
    mounts.extend(twins.into_values().map(Mount::twin_of));
    mounts
}

/// Whether the fetch must not read the volume, because it has a service account token, or cannot
/// read it. With an `fsGroup`, every container of the pod can read every file.
fn needs_twin(pod: &Pod<'_>, mounted: &MountedVolume<'_>) -> bool {
    mounted.projection.expires || (mounted.projection.is_private && !pod.has_fs_group())
}

/// The target's volumes, as the fetch spec describes them.
pub fn describe(pod: &Pod<'_>, target: &Target<'_>) -> Vec<VolumeSpec> {
    let mut mount_points = nested_mount_points(target);
    let mut specs = Vec::new();
    for mounted in &target.volumes {
        let name = &*mounted.volume.name;
        specs.push(VolumeSpec {
            name: name.into(),
            stand_in: needs_twin(pod, mounted).then(|| names::twin_volume(name)),
            is_secret: mounted.projection.origin == VolumeOrigin::Secret,
            handling: mounted.handling,
            paths: mounted_paths(mounted),
            mount_points: mount_points.remove(name).into_iter().flatten().collect(),
            is_refreshed: target.refresh.is_some() && mounted.can_be_refreshed(),
            mounts_to_confirm: mounts_to_confirm(pod, target, mounted),
        });
    }
    specs
}

fn mounts_to_confirm(
    pod: &Pod<'_>,
    target: &Target<'_>,
    mounted: &MountedVolume<'_>,
) -> Vec<(String, String)> {
    if pod.possible_sandbox().is_none() || mounted.handling != ReferenceHandling::Render {
        return Vec::new();
    }
    let mut mounts = Vec::new();
    for mount in mounted
        .mounts
        .iter()
        .filter(|mount| !mount.sub_path.is_expression)
    {
        let mount_path = &target.container().volume_mounts[mount.index].mount_path;
        mounts.push((
            mount_path.to_string(),
            segments(mount.sub_path.text).join("/"),
        ));
    }
    mounts
}

/// The paths in the volume that the container mounts. The list is empty if any mount may show the
/// whole volume.
fn mounted_paths(mounted: &MountedVolume<'_>) -> Vec<String> {
    let mut paths = BTreeSet::new();
    for mount in &mounted.mounts {
        let steps = segments(mount.sub_path.text);
        // `..data` is the kubelet's link to the current version of the whole volume.
        let steps = steps.strip_prefix(&["..data"]).unwrap_or(&steps);
        if steps.is_empty() || mount.sub_path.is_expression {
            return Vec::new();
        }
        paths.insert(steps.join("/"));
    }
    paths.into_iter().collect()
}

/// A path at which the container has a mount.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct MountPoint<'a> {
    steps: Vec<&'a str>,
    /// The mount's index in the container's `volumeMounts`, or [`NOT_ADDED_YET`].
    index: usize,
}

const NOT_ADDED_YET: usize = usize::MAX;

/// For each rendered volume, the paths inside it at which the container mounts other volumes. The
/// fetch must make those folders, because the runtime cannot make them in a read-only copy.
fn nested_mount_points<'a>(target: &Target<'a>) -> BTreeMap<&'a str, BTreeSet<String>> {
    let mut rendered_by_index: BTreeMap<usize, (&str, &MountUse<'_>)> = BTreeMap::new();
    for mounted in target.rendered() {
        for mount in mounted
            .mounts
            .iter()
            .filter(|mount| !mount.sub_path.is_expression)
        {
            rendered_by_index.insert(mount.index, (&mounted.volume.name, mount));
        }
    }
    let mut nested: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    if rendered_by_index.is_empty() {
        return nested;
    }

    // In sorted order, the mounts that enclose a path come before it. The stack holds those mounts,
    // with the innermost on top.
    let mount_points = sorted_mount_points(target);
    let mut enclosing: Vec<&MountPoint<'_>> = Vec::new();
    for inner in &mount_points {
        while enclosing
            .last()
            .is_some_and(|outer| !inner.steps.starts_with(&outer.steps))
        {
            enclosing.pop();
        }
        if let Some(outer) = enclosing.last()
            && let Some((volume, mount)) = rendered_by_index.get(&outer.index)
        {
            let mut steps = segments(mount.sub_path.text);
            steps.extend(&inner.steps[outer.steps.len()..]);
            nested.entry(volume).or_default().insert(steps.join("/"));
        }
        enclosing.push(inner);
    }
    nested
}

/// The container's own mounts, and those that the first pass is about to add.
fn sorted_mount_points<'a>(target: &Target<'a>) -> Vec<MountPoint<'a>> {
    let mut all = Vec::new();
    for (index, mount) in target.container().volume_mounts.iter().enumerate() {
        all.push(MountPoint {
            steps: segments(&mount.mount_path),
            index,
        });
    }
    if target.delivery.mode() == Mode::Isolated {
        all.push(MountPoint {
            steps: segments(BIN_DIR),
            index: NOT_ADDED_YET,
        });
    }
    all.push(MountPoint {
        steps: segments(SECRETS_DIR),
        index: NOT_ADDED_YET,
    });
    all.sort();
    all
}
