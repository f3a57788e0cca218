//! Finds which of our volumes and mounts the pod lacks, and where ours clash with the pod's own.

use std::collections::{BTreeMap, BTreeSet};

use op_contract::diagnostic::{Diagnostic, Quoted};

use super::changes::ContainerChanges;
use crate::codes;
use crate::message::{Denial, DenialReason};
use crate::mount::{Mount, NewVolume};
use crate::names::{RENDERED_PREFIX, SECRETS_PREFIX};
use crate::observe::{HelperRole, Observation};
use crate::pod::{Container, VolumeMount, segments};

/// Each of `containers` must still list all the mounts that it needs.
pub fn missing_volumes(
    observation: &Observation<'_>,
    containers: &[ContainerChanges<'_>],
) -> Result<Vec<NewVolume>, Denial> {
    let of_helpers = mounts_of_existing_fetches(observation);
    let planned = containers.iter().flat_map(|changes| &changes.mounts);
    let mut needed: BTreeMap<&str, &Mount> = of_helpers
        .iter()
        .chain(planned)
        .filter(|mount| mount.is_of_our_volume())
        .map(|mount| (&*mount.volume, mount))
        .collect();

    let authors_own = volumes_used_for_other_purposes(observation, &needed);
    for volume in observation.pod.spec.volumes.iter() {
        let Some(ours) = needed.remove(&*volume.name) else {
            continue;
        };
        if !ours.has_kind_of(volume) || authors_own.contains(&*volume.name) {
            return Err(volume_name_is_taken(&volume.name));
        }
    }
    Ok(needed.into_values().filter_map(Mount::to_volume).collect())
}

/// When someone removes a container from a copy of a pod, perhaps with its volumes, the fetch that
/// served it still mounts those volumes. So they must exist.
fn mounts_of_existing_fetches(observation: &Observation<'_>) -> Vec<Mount> {
    let mut mounts = Vec::new();
    for observed in &observation.containers {
        if !matches!(observed.role, Some(HelperRole::Fetch | HelperRole::Refresh)) {
            continue;
        }
        for mount in observed.container.volume_mounts.iter() {
            if let Some(container) = mount.name.strip_prefix(SECRETS_PREFIX) {
                mounts.push(Mount::secrets(container));
            } else if let Some(container) = mount.name.strip_prefix(RENDERED_PREFIX) {
                mounts.push(Mount::copies(container));
            }
        }
    }
    mounts
}

/// The names of those `needed` volumes that the pod's author has mounted in another way than we do.
/// In a pod that no pass has seen, the author must have meant such a volume as their own.
fn volumes_used_for_other_purposes<'a>(
    observation: &Observation<'a>,
    needed: &BTreeMap<&str, &Mount>,
) -> BTreeSet<&'a str> {
    if observation.was_injected() {
        return BTreeSet::new();
    }
    observation
        .containers
        .iter()
        .flat_map(|observed| observed.container.volume_mounts.iter())
        .filter(|mount| {
            needed
                .get(&*mount.name)
                .is_some_and(|ours| !ours.matches(mount))
        })
        .filter(|mount| !is_of_fetched_file(mount))
        .map(|mount| &*mount.name)
        .collect()
}

/// An author may mount one fetched file by `subPath`. The API server accepts such a workload only
/// if it also declares the secrets volume, so that declaration is no clash.
fn is_of_fetched_file(mount: &VolumeMount<'_>) -> bool {
    mount.name.starts_with(SECRETS_PREFIX) && mount.sub_path.is_some()
}

fn volume_name_is_taken(volume: &str) -> Denial {
    let cause = format!(
        "the pod has its own volume {}, a name that the injector needs",
        Quoted(volume)
    );
    DenialReason::Conflict.deny(Diagnostic::new(codes::NAME_CLASH, cause).with_remedy("rename it"))
}

/// Removes from `changes.mounts` those that the container already has. A new helper is created with
/// all its mounts, so none is left for it.
pub fn keep_only_missing_mounts(changes: &mut ContainerChanges<'_>) -> Result<(), Denial> {
    let needed = std::mem::take(&mut changes.mounts);
    let Some(container) = changes.before else {
        return Ok(());
    };
    let present = MountsByPath::of(container);
    for ours in needed {
        let mut is_present = false;
        for mount in present.at_or_below(&ours.path) {
            if !ours.matches(mount) {
                return Err(mount_clashes(&container.name, mount, &ours));
            }
            is_present = true;
        }
        if !is_present {
            changes.mounts.push(ours);
        }
    }
    Ok(())
}

fn mount_clashes(container: &str, own: &VolumeMount<'_>, ours: &Mount) -> Denial {
    let cause = format!(
        "its mount {} at {} clashes with the injector's {}",
        Quoted(&own.name),
        Quoted(&own.mount_path),
        ours.path
    );
    let diagnostic = Diagnostic::new(codes::NAME_CLASH, cause)
        .with_remedy("mount it elsewhere")
        .in_container(container);
    DenialReason::Conflict.deny(diagnostic)
}

/// Those of a container's mounts and devices that could clash with ours, sorted by their paths.
struct MountsByPath<'a>(Vec<(Vec<&'a str>, &'a VolumeMount<'a>)>);

impl<'a> MountsByPath<'a> {
    fn of(container: &'a Container<'a>) -> Self {
        let all = container
            .volume_mounts
            .iter()
            .chain(container.volume_devices.iter());
        // This filter only saves time. Each of our paths has one of these two words.
        let mut sorted: Vec<_> = all
            .filter(|mount| mount.mount_path.contains("op") || mount.mount_path.contains("passwd"))
            .map(|mount| (segments(&mount.mount_path), mount))
            .collect();
        sorted.sort_by(|(one, _), (other, _)| one.cmp(other));
        Self(sorted)
    }

    fn at_or_below(&self, path: &str) -> impl Iterator<Item = &'a VolumeMount<'a>> {
        let folder = segments(path);
        let start = self.0.partition_point(|(steps, _)| *steps < folder);
        self.0[start..]
            .iter()
            .take_while(move |(steps, _)| steps.starts_with(&folder))
            .map(|(_, mount)| *mount)
    }
}
