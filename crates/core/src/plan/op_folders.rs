//! Gives `op` the folders that it needs in mode `run`, where it runs in the app's own container.

use std::collections::BTreeSet;

use op_contract::credentials::Credentials;
use op_contract::paths::{STATE_DIR, TEMP_DIR};

use super::changes::ContainerChanges;
use super::env::EnvEntry;
use crate::mount::Mount;
use crate::pod::{Container, Pod, segments};
use crate::targets::Target;

const CONFIG_VARIABLE: &str = "OP_CONFIG_DIR";
const TEMP_VARIABLE: &str = "TMPDIR";

/// The names of the volumes that nobody can write to, whatever their mounts say.
pub fn read_only_volumes<'a>(pod: &'a Pod<'a>) -> BTreeSet<&'a str> {
    let volumes = pod.spec.volumes.iter();
    volumes
        .filter(|volume| volume.is_always_read_only())
        .map(|volume| &*volume.name)
        .collect()
}

/// A container that sets one of the variables itself keeps its own folder. Our volume is mounted
/// wherever the variable names our folder, whether this pass or an earlier one set it.
pub fn add(
    target: &Target<'_>,
    read_only_volumes: &BTreeSet<&str>,
    changes: &mut ContainerChanges<'_>,
) {
    let config_folder = [STATE_DIR, target.name()].concat();
    set_if_absent(&mut changes.env, CONFIG_VARIABLE, &config_folder);
    if has_value(&changes.env, CONFIG_VARIABLE, &config_folder) {
        changes.mounts.push(Mount::state());
    }

    // The app sees `TMPDIR` too, so it is set only where needed. With Connect, `op` needs none.
    let uses_connect = Credentials::choose_by_name(|name| is_set(&changes.env, name)).is_connect();
    if !uses_connect && !can_write_in_tmp(target.container(), read_only_volumes) {
        set_if_absent(&mut changes.env, TEMP_VARIABLE, TEMP_DIR);
    }
    if has_value(&changes.env, TEMP_VARIABLE, TEMP_DIR) {
        changes.mounts.push(Mount::temp(target.name()));
    }
}

fn is_set(env: &[EnvEntry<'_>], name: &str) -> bool {
    env.iter()
        .any(|entry| entry.name == name && entry.text() != Some(""))
}

fn has_value(env: &[EnvEntry<'_>], name: &str, value: &str) -> bool {
    env.iter()
        .rfind(|entry| entry.name == name)
        .is_some_and(|entry| entry.text() == Some(value))
}

fn set_if_absent(env: &mut Vec<EnvEntry<'_>>, name: &'static str, value: &str) {
    if !env.iter().any(|entry| entry.name == name) {
        env.push(EnvEntry::literal(name, value.to_owned()));
    }
}

fn can_write_in_tmp(container: &Container<'_>, read_only_volumes: &BTreeSet<&str>) -> bool {
    let context = container.security_context.as_ref();
    if context.and_then(|context| context.read_only_root_filesystem) != Some(true) {
        return true;
    }
    container.volume_mounts.iter().any(|mount| {
        mount.read_only != Some(true)
            && !read_only_volumes.contains(&*mount.name)
            && segments(&mount.mount_path) == ["tmp"]
    })
}
