//! The folders that `op` needs in mode `run`, where it runs in the app's own container.

use std::collections::BTreeSet;

use op_contract::credentials::{CONNECT_HOST, CONNECT_TOKEN};
use op_contract::paths::{STATE_DIR, TEMP_DIR};

use super::changes::ContainerChanges;
use super::env::EnvEntry;
use crate::mount::Mount;
use crate::pod::{Container, Pod, VolumeMount, segments};
use crate::targets::Target;

pub fn read_only_volumes<'a>(pod: &'a Pod<'a>) -> BTreeSet<&'a str> {
    pod.spec
        .volumes
        .iter()
        .filter(|volume| volume.is_always_read_only())
        .map(|volume| &*volume.name)
        .collect()
}

pub fn supply(
    target: &Target<'_>,
    read_only_volumes: &BTreeSet<&str>,
    changes: &mut ContainerChanges<'_>,
) {
    let has = |name: &str| {
        changes
            .env
            .iter()
            .any(|entry| entry.name == name && entry.text() != Some(""))
    };
    // Only a service account needs a temp folder, and the app sees `TMPDIR` too.
    let uses_connect = has(CONNECT_TOKEN) && has(CONNECT_HOST);
    let needs_temp = !uses_connect && !can_write_in_tmp(target.container(), read_only_volumes);

    if set_unless_taken(
        &mut changes.env,
        "OP_CONFIG_DIR",
        [STATE_DIR, target.name()].concat(),
        true,
    ) {
        changes.mounts.push(Mount::state());
    }
    if set_unless_taken(&mut changes.env, "TMPDIR", TEMP_DIR.into(), needs_temp) {
        changes.mounts.push(Mount::temp(target.name()));
    }
}

/// Returns whether the variable names our `folder`, from this pass or an earlier one.
fn set_unless_taken(
    env: &mut Vec<EnvEntry<'_>>,
    name: &'static str,
    folder: String,
    is_needed: bool,
) -> bool {
    if let Some(entry) = env.iter().rfind(|entry| entry.name == name) {
        return entry.text() == Some(&folder);
    }
    if is_needed {
        env.push(EnvEntry::literal(name, folder));
    }
    is_needed
}

fn can_write_in_tmp(container: &Container<'_>, read_only_volumes: &BTreeSet<&str>) -> bool {
    let is_writable = |mount: &&VolumeMount<'_>| {
        mount.read_only != Some(true) && !read_only_volumes.contains(&*mount.name)
    };
    let context = container.security_context.as_ref();
    context.and_then(|context| context.read_only_root_filesystem) != Some(true)
        || container
            .volume_mounts
            .iter()
            .filter(is_writable)
            .any(|mount| segments(&mount.mount_path) == ["tmp"])
}
