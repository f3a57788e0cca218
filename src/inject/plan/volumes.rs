//! Which of our volumes and mounts the pod lacks, and where they clash with its own.

use std::collections::BTreeMap;

use super::wanted::Changes;
use crate::inject::mount::{Mount, NewVolume};
use crate::inject::names::{SECRETS_PREFIX, WORK_VOLUME};
use crate::inject::observe::{Observation, Observed, Role};
use crate::message::{Denial, Quoted, Reason};
use crate::pod::{VolumeMount, segments};

/// `containers` list all the mounts that they need.
pub fn missing_volumes(observation: &Observation<'_>, containers: &[Changes<'_>]) -> Result<Vec<NewVolume>, Denial> {
    let mounts = containers.iter().flat_map(|changes| &changes.mounts);
    let left_behind = left_behind(observation);
    let mounts = left_behind.iter().chain(mounts);
    let mut needed: BTreeMap<&str, &Mount> = mounts.map(|mount| (&*mount.volume, mount)).collect();
    for observed in &observation.containers {
        for mount in observed.container.volume_mounts.iter() {
            if let Some(ours) = needed.get(&*mount.name) {
                check_use(observed, mount, ours)?;
            }
        }
    }
    for volume in observation.pod.spec.volumes.iter() {
        if needed.remove(&*volume.name).is_some_and(|ours| !ours.has_kind_of(volume)) {
            return Err(name_is_taken(&volume.name));
        }
    }
    Ok(needed.into_values().map(Mount::to_volume).collect())
}

/// A fetch keeps its mount when a container that it served is removed, perhaps with its volume.
fn left_behind(observation: &Observation<'_>) -> Vec<Mount> {
    let fetches = observation.containers.iter().filter(|observed| observed.role == Some(Role::Fetch));
    let mounts = fetches.flat_map(|fetch| fetch.container.volume_mounts.iter());
    mounts.filter_map(|mount| mount.name.strip_prefix(SECRETS_PREFIX)).map(Mount::secrets).collect()
}

/// A container that mounts one of our volumes in another way than we do must mean a volume of its own.
fn check_use(observed: &Observed<'_>, mount: &VolumeMount<'_>, ours: &Mount) -> Result<(), Denial> {
    let is_helper = observed.role.is_some();
    let holds_secrets = mount.name.starts_with(SECRETS_PREFIX);
    // A helper has these two at other paths than an app, and no app has the work volume.
    let is_our_way =
        if &*mount.name == WORK_VOLUME { is_helper } else { ours.is(mount) || (is_helper && holds_secrets) };
    if !is_our_way {
        return Err(name_is_taken(&mount.name));
    }
    if holds_secrets && !is_helper && !observed.has_secrets_mount {
        let message = format_args!(
            "it mounts {}, which holds another container's secrets; remove the mount",
            Quoted(&mount.name)
        );
        return Err(Denial::about(observed.name(), Reason::Conflict, message));
    }
    Ok(())
}

fn name_is_taken(volume: &str) -> Denial {
    let message =
        format_args!("the pod has its own volume {}, a name that the injector needs; rename it", Quoted(volume));
    Denial::new(Reason::Conflict, message)
}

/// Drops from `changes` the mounts that the container has. A new container is made with all of them.
pub fn keep_missing_mounts(changes: &mut Changes<'_>) -> Result<(), Denial> {
    let needed = std::mem::take(&mut changes.mounts);
    let Some(container) = changes.before else { return Ok(()) };
    let own = container.volume_mounts.iter().chain(container.volume_devices.iter());
    // The filter only saves time: each of our paths has one of these words.
    let near_ours = own.filter(|mount| mount.mount_path.contains("op") || mount.mount_path.contains("passwd"));
    let mut by_path: Vec<_> = near_ours.map(|mount| (segments(&mount.mount_path), mount)).collect();
    by_path.sort_by(|(one, _), (other, _)| one.cmp(other));

    for ours in needed {
        let folder = segments(&ours.path);
        let from_there = &by_path[by_path.partition_point(|(path, _)| *path < folder)..];
        let inside = &from_there[..from_there.partition_point(|(path, _)| path.starts_with(&folder))];
        if let Some((_, mount)) = inside.iter().find(|(_, mount)| !ours.is(mount)) {
            let message = format_args!(
                "its mount {} at {} clashes with the injector's {}; mount it elsewhere",
                Quoted(&mount.name),
                Quoted(&mount.mount_path),
                ours.path
            );
            return Err(Denial::about(&container.name, Reason::Conflict, message));
        }
        if inside.is_empty() {
            changes.mounts.push(ours);
        }
    }
    Ok(())
}
