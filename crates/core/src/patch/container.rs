//! The operations on one container.

use super::env;
use super::operations::Patch;
use super::paths::Paths;
use super::pointer::Pointer;
use crate::observe::wrapper::LAUNCH;
use crate::plan::{CommandChange, ContainerChanges, ContainerId};

pub fn write<'a>(changes: &ContainerChanges<'a>, paths: &Paths<'a>, patch: &mut Patch) {
    let container = paths.container(changes.id);
    if let Some(before) = changes.before {
        if let Some(command) = &changes.command {
            write_command(command, container, before.command.len(), patch);
        }
        if !changes.security.is_empty() && before.security_context.is_none() {
            patch.add(container.field("securityContext"), serde_json::Map::new());
        }
        for (field, value) in &changes.security {
            patch.add(container.field("securityContext").field(field), value);
        }
        if let Some(resources) = &changes.resources {
            patch.add(container.field("resources"), resources);
        }
        if changes.becomes_sidecar {
            patch.add(container.field("restartPolicy"), "Always");
        }
        for moved in &changes.moved_mounts {
            let mount = container.field("volumeMounts").index(moved.index);
            patch.add(mount.field("name"), &moved.volume);
            patch.add(mount.field(moved.sub_path.0), &moved.sub_path.1);
            patch.add(mount.field("readOnly"), true);
        }
        patch.append(
            container.field("volumeMounts"),
            before.volume_mounts.len(),
            &changes.mounts,
        );
    }
    env::write(changes, paths, patch);
    write_sources(changes, container.field("envFrom"), paths, patch);
    for handler in &changes.wrapped_handlers {
        insert_words(
            container.field(handler).field("exec/command"),
            0,
            &LAUNCH,
            patch,
        );
    }
}

fn write_command(
    command: &CommandChange<'_>,
    container: Pointer<'_>,
    length_before: usize,
    patch: &mut Patch,
) {
    match command {
        CommandChange::Set(words) => patch.add(container.field("command"), words),
        CommandChange::Insert { after, words } => match after.checked_sub(length_before) {
            Some(index) => insert_words(container.field("args"), index, words, patch),
            None => insert_words(container.field("command"), *after, words, patch),
        },
    }
}

fn write_sources<'a>(
    changes: &ContainerChanges<'a>,
    list: Pointer<'_>,
    paths: &Paths<'a>,
    patch: &mut Patch,
) {
    if let ContainerId::Existing(place) = changes.id {
        for stale in changes.stale_sources.iter().rev() {
            patch.remove(paths.env_source(place, stale));
        }
    }
    let kept =
        changes.before.map_or(0, |before| before.env_from.len()) - changes.stale_sources.len();
    if kept == 0 && !changes.new_sources.is_empty() {
        patch.make_empty_list(list);
    }
    for (index, copy) in (kept..).zip(&changes.new_sources) {
        patch.copy(
            paths.env_source(copy.container, copy.source),
            list.index(index),
        );
        if let Some(prefix) = &copy.prefix {
            patch.add(list.index(index).field("prefix"), prefix);
        }
    }
}

fn insert_words(list: Pointer<'_>, start: usize, words: &[impl AsRef<str>], patch: &mut Patch) {
    for (index, word) in (start..).zip(words) {
        patch.add(list.index(index), word.as_ref());
    }
}
