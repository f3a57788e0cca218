//! The operations on one container.

use json_patch::jsonptr::{Pointer, PointerBuf};

use super::env;
use super::operations::Patch;
use super::paths::{Paths, child};
use crate::mount::Mount;
use crate::observe::wrapper::LAUNCH;
use crate::plan::{CommandChange, ContainerChanges, ContainerId};
use crate::pod::Container;

pub fn write<'a>(changes: &ContainerChanges<'a>, paths: &Paths<'a>, patch: &mut Patch) {
    let container = paths.container(changes.id);
    // A new helper has been added with all its fields, apart from `env` and `envFrom`.
    if let Some(before) = changes.before {
        write_command(changes, before, &container, patch);
        write_helper_repairs(changes, before, &container, patch);
        write_mounts(changes, before, &container, patch);
    }
    env::write(changes, paths, patch);
    write_env_from(changes, &child(&container, "envFrom"), paths, patch);
    for handler in &changes.wrapped_handlers {
        let steps = handler.split('/').chain(["exec", "command"]);
        insert_words(
            &container.concat(&PointerBuf::from_tokens(steps)),
            0,
            &LAUNCH,
            patch,
        );
    }
}

fn write_command(
    changes: &ContainerChanges<'_>,
    before: &Container<'_>,
    container: &Pointer,
    patch: &mut Patch,
) {
    let command_length = before.command.len();
    match &changes.command {
        None => {}
        Some(CommandChange::Set(words)) => patch.add(child(container, "command"), words),
        Some(CommandChange::Insert { after, words }) if *after < command_length => {
            insert_words(&child(container, "command"), *after, words, patch);
        }
        Some(CommandChange::Insert { after, words }) => {
            insert_words(
                &child(container, "args"),
                after - command_length,
                words,
                patch,
            );
        }
    }
}

fn write_helper_repairs(
    changes: &ContainerChanges<'_>,
    before: &Container<'_>,
    container: &Pointer,
    patch: &mut Patch,
) {
    let security_context = child(container, "securityContext");
    if !changes.security.is_empty() && before.security_context.is_none() {
        patch.add(security_context.clone(), serde_json::Map::new());
    }
    for (field, value) in &changes.security {
        patch.add(child(&security_context, *field), value);
    }
    if let Some(resources) = &changes.resources {
        patch.add(child(container, "resources"), resources);
    }
    if changes.becomes_sidecar {
        patch.add(child(container, "restartPolicy"), "Always");
    }
}

fn write_mounts(
    changes: &ContainerChanges<'_>,
    before: &Container<'_>,
    container: &Pointer,
    patch: &mut Patch,
) {
    let list = child(container, "volumeMounts");
    for moved in &changes.moved_mounts {
        let mount = child(&list, moved.index);
        patch.add(child(&mount, "name"), &moved.volume);
        patch.add(child(&mount, moved.sub_path_field), &moved.sub_path);
        patch.add(child(&mount, "readOnly"), true);
    }
    let added = changes.mounts.iter().map(Mount::to_volume_mount);
    patch.append(&list, before.volume_mounts.len(), added);
}

fn write_env_from<'a>(
    changes: &ContainerChanges<'a>,
    list: &Pointer,
    paths: &Paths<'a>,
    patch: &mut Patch,
) {
    if let ContainerId::Existing(owner) = changes.id {
        // Removing from the end keeps the earlier indexes valid.
        for entry in changes.removed_env_from.iter().rev() {
            patch.remove(paths.env_from_entry(owner, entry));
        }
    }
    let kept = changes.present_env_from().len() - changes.removed_env_from.len();
    if kept == 0 && !changes.added_env_from.is_empty() {
        patch.add_empty_list(list);
    }
    for (index, copy) in (kept..).zip(&changes.added_env_from) {
        let entry = child(list, index);
        patch.copy(
            paths.env_from_entry(copy.container, copy.original),
            entry.clone(),
        );
        if let Some(prefix) = &copy.prefix {
            patch.add(child(&entry, "prefix"), prefix);
        }
    }
}

fn insert_words(list: &Pointer, start: usize, words: &[impl AsRef<str>], patch: &mut Patch) {
    for (index, word) in (start..).zip(words) {
        patch.add(child(list, index), word.as_ref());
    }
}
