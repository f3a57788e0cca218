//! What it takes for a fetch to render or search an app's volumes, and for the app to mount the copies.
//!
//! A container's copies are folders on one in-memory volume, each mounted by `subPath`. The top of such a volume will
//! not do: all may write there, so Linux would not let the app follow links that the fetch has made.

use std::collections::{BTreeMap, BTreeSet};

use op_contract::paths::{BIN_DIR, SECRETS_DIR};
use op_contract::spec::{Handling, VolumeSpec};

use super::changes::MovedMount;
use crate::mount::Mount;
use crate::names;
use crate::pod::{Pod, VolumeOrigin, segments};
use crate::settings::Mode;
use crate::targets::{MountUse, MountedVolume, Target};

pub fn moved_mounts(target: &Target<'_>) -> Vec<MovedMount> {
    let mut moved = Vec::new();
    for mounted in target.rendered() {
        for mount in mounted.mounts.iter().filter(|mount| !mount.is_moved) {
            let folder = &*mounted.volume.name;
            let path = if mount.part.is_empty() {
                folder.into()
            } else {
                format!("{folder}/{}", mount.part)
            };
            let field = if mount.has_variables {
                "subPathExpr"
            } else {
                "subPath"
            };
            moved.push(MovedMount {
                index: mount.index,
                volume: names::rendered_volume(target.name()),
                sub_path: (field, path),
            });
        }
    }
    moved
}

/// For the targets' volumes that `is_needed` picks.
pub fn mounts_in_fetch<'t>(
    pod: &Pod<'_>,
    targets: impl Iterator<Item = &'t Target<'t>>,
    is_needed: fn(&MountedVolume<'_>) -> bool,
) -> Vec<Mount> {
    let (mut mounts, mut originals, mut twins) = (Vec::new(), BTreeSet::new(), BTreeMap::new());
    for target in targets {
        mounts.extend(
            target
                .rendered()
                .find(|mounted| is_needed(mounted))
                .map(|_| Mount::copies(target.name())),
        );
        for mounted in target.volumes.iter().filter(|mounted| is_needed(mounted)) {
            let name = &*mounted.volume.name;
            if needs_twin(pod, mounted) {
                twins.insert(name, mounted.volume);
            }
            // A copy takes its modes from the original.
            if !needs_twin(pod, mounted) || mounted.handling == Handling::Render {
                originals.insert(name);
            }
        }
    }
    mounts.extend(
        originals
            .into_iter()
            .map(Mount::source)
            .chain(twins.into_values().map(Mount::twin_of)),
    );
    mounts
}

/// With an `fsGroup`, every container can read every file.
fn needs_twin(pod: &Pod<'_>, mounted: &MountedVolume<'_>) -> bool {
    mounted.projection.expires || (mounted.projection.is_private && !pod.has_fs_group())
}

pub fn describe(pod: &Pod<'_>, target: &Target<'_>) -> Vec<VolumeSpec> {
    let mut mount_points = mount_points(target);
    let describe = |mounted: &MountedVolume<'_>| {
        let name = &*mounted.volume.name;
        let parts: Option<BTreeSet<String>> = mounted.mounts.iter().map(known_part).collect();
        VolumeSpec {
            name: name.into(),
            stand_in: needs_twin(pod, mounted).then(|| names::twin_volume(name)),
            is_secret: mounted.projection.origin == VolumeOrigin::Secret,
            handling: mounted.handling,
            paths: parts.into_iter().flatten().collect(),
            mount_points: mount_points.remove(name).into_iter().flatten().collect(),
            is_refreshed: target.refresh.is_some() && mounted.can_be_refreshed(),
        }
    };
    target.volumes.iter().map(describe).collect()
}

/// `None` if the mount may show all of the volume.
fn known_part(mount: &MountUse<'_>) -> Option<String> {
    let steps = segments(mount.part);
    let steps = steps.strip_prefix(&["..data"]).unwrap_or(&steps);
    (!steps.is_empty() && !mount.has_variables).then(|| steps.join("/"))
}

/// For each rendered volume, where the container mounts others inside it.
fn mount_points(target: &Target<'_>) -> BTreeMap<String, BTreeSet<String>> {
    let rendered = target
        .rendered()
        .flat_map(|mounted| mounted.mounts.iter().map(move |mount| (mounted, mount)));
    let rendered: BTreeMap<usize, _> = rendered
        .map(|(mounted, mount)| (mount.index, (mounted, mount)))
        .collect();
    let mut found: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    if rendered.is_empty() {
        return found;
    }
    let all = target.container().volume_mounts.iter().enumerate();
    let mut by_path: Vec<(Vec<&str>, usize)> = all
        .map(|(index, mount)| (segments(&mount.mount_path), index))
        .collect();
    // A first pass has yet to add our own mounts.
    let wrapper_folder = (target.delivery.mode() == Mode::Isolated).then_some(BIN_DIR);
    by_path.extend(
        wrapper_folder
            .into_iter()
            .chain([SECRETS_DIR])
            .map(|path| (segments(path), usize::MAX)),
    );
    by_path.sort();

    let mut enclosing: Vec<&(Vec<&str>, usize)> = Vec::new();
    for inner in &by_path {
        while enclosing
            .pop_if(|(path, _)| !inner.0.starts_with(path))
            .is_some()
        {}
        if let Some((outer_path, outer)) = enclosing.last()
            && let Some((mounted, mount)) = rendered
                .get(outer)
                .filter(|(_, mount)| !mount.has_variables)
        {
            let steps = [&segments(mount.part), &inner.0[outer_path.len()..]].concat();
            found
                .entry(mounted.volume.name.to_string())
                .or_default()
                .insert(steps.join("/"));
        }
        enclosing.push(inner);
    }
    found
}
