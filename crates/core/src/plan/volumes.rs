//! Which of our volumes and mounts the pod lacks, and where they clash with its own.

use std::collections::{BTreeMap, BTreeSet};

use super::changes::ContainerChanges;
use crate::message::{Denial, DenialReason};
use crate::mount::{Mount, NewVolume};
use crate::names::{RENDERED_PREFIX, SECRETS_PREFIX};
use crate::observe::{HelperRole, Observation};
use crate::pod::{VolumeMount, segments};
use op_contract::diagnostic::Quoted;

/// `containers` list all the mounts that they need.
pub fn missing_volumes(
    observation: &Observation<'_>,
    containers: &[ContainerChanges<'_>],
) -> Result<Vec<NewVolume>, Denial> {
    let mounts = containers.iter().flat_map(|changes| &changes.mounts);
    let left_behind = left_behind(observation);
    let mounts = left_behind
        .iter()
        .chain(mounts)
        .filter(|mount| mount.is_of_our_volume());
    let mut needed: BTreeMap<&str, &Mount> = mounts.map(|mount| (&*mount.volume, mount)).collect();
    // Before any pass, a volume that the pod declares and mounts in another way than we do must be meant as its own.
    let mut used_otherwise = BTreeSet::new();
    if !observation.was_injected() {
        let mounts = observation
            .containers
            .iter()
            .flat_map(|observed| observed.container.volume_mounts.iter());
        let others =
            mounts.filter(|mount| needed.get(&*mount.name).is_some_and(|ours| !ours.is(mount)));
        // The API server accepts a workload that mounts one of our files only if it declares the volume.
        let is_of_a_file = |mount: &&VolumeMount<'_>| {
            mount.name.starts_with(SECRETS_PREFIX) && mount.sub_path.is_some()
        };
        used_otherwise.extend(
            others
                .filter(|mount| !is_of_a_file(mount))
                .map(|mount| &*mount.name),
        );
    }
    for volume in observation.pod.spec.volumes.iter() {
        if needed
            .remove(&*volume.name)
            .is_some_and(|ours| !ours.has_kind_of(volume) || used_otherwise.contains(&*volume.name))
        {
            return Err(name_is_taken(&volume.name));
        }
    }
    Ok(needed.into_values().filter_map(Mount::to_volume).collect())
}

/// A fetch keeps its mount when a container that it served is removed, perhaps with its volume.
fn left_behind(observation: &Observation<'_>) -> Vec<Mount> {
    let fetches = observation
        .containers
        .iter()
        .filter(|observed| matches!(observed.role, Some(HelperRole::Fetch | HelperRole::Refresh)));
    let mounts = fetches.flat_map(|fetch| fetch.container.volume_mounts.iter());
    let ours = |name: &str| {
        let secrets = name.strip_prefix(SECRETS_PREFIX).map(Mount::secrets);
        secrets.or_else(|| name.strip_prefix(RENDERED_PREFIX).map(Mount::copies))
    };
    mounts.filter_map(|mount| ours(&mount.name)).collect()
}

fn name_is_taken(volume: &str) -> Denial {
    let message = format_args!(
        "the pod has its own volume {}, a name that the injector needs; rename it",
        Quoted(volume)
    );
    Denial::new(DenialReason::Conflict, message)
}

/// Drops from `changes` the mounts that the container has. A new container is made with all of them.
pub fn keep_missing_mounts(changes: &mut ContainerChanges<'_>) -> Result<(), Denial> {
    let needed = std::mem::take(&mut changes.mounts);
    let Some(container) = changes.before else {
        return Ok(());
    };
    let own = container
        .volume_mounts
        .iter()
        .chain(container.volume_devices.iter());
    // The filter only saves time: each of our paths has one of these words.
    let near_ours =
        own.filter(|mount| mount.mount_path.contains("op") || mount.mount_path.contains("passwd"));
    let mut by_path: Vec<_> = near_ours
        .map(|mount| (segments(&mount.mount_path), mount))
        .collect();
    by_path.sort_by(|(one, _), (other, _)| one.cmp(other));

    for ours in needed {
        let folder = segments(&ours.path);
        let from_there = &by_path[by_path.partition_point(|(path, _)| *path < folder)..];
        let inside =
            &from_there[..from_there.partition_point(|(path, _)| path.starts_with(&folder))];
        if let Some((_, mount)) = inside.iter().find(|(_, mount)| !ours.is(mount)) {
            let message = format_args!(
                "its mount {} at {} clashes with the injector's {}; mount it elsewhere",
                Quoted(&mount.name),
                Quoted(&mount.mount_path),
                ours.path
            );
            return Err(Denial::about(
                &container.name,
                DenialReason::Conflict,
                message,
            ));
        }
        if inside.is_empty() {
            changes.mounts.push(ours);
        }
    }
    Ok(())
}
