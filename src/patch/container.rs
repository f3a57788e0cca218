//! The operations on one container.

use super::env;
use super::operations::Patch;
use super::paths::Paths;
use super::pointer::Pointer;
use crate::inject::observe::wrapper::LAUNCH;
use crate::inject::plan::{Changes, Command};

pub fn write<'a>(changes: &Changes<'a>, paths: &Paths<'a>, patch: &mut Patch) {
    let container = paths.container(changes.id);
    if let Some(before) = changes.before {
        if let Some(command) = &changes.command {
            write_command(command, container, before.command.len(), patch);
        }
        if let Some(uid) = changes.uid {
            write_uid(uid, container.field("securityContext"), before.security_context.is_some(), patch);
        }
        patch.append(container.field("volumeMounts"), before.volume_mounts.len(), &changes.mounts);
    }
    env::write(changes, paths, patch);
    if let Some(sources) = &changes.env_from {
        let list = container.field("envFrom");
        patch.make_empty_list(list);
        for (index, copy) in sources.iter().enumerate() {
            patch.copy(paths.env_source(copy.container, copy.source), list.index(index));
            if let Some(prefix) = &copy.prefix {
                patch.add(list.index(index).field("prefix"), prefix);
            }
        }
    }
    for handler in &changes.wrapped_handlers {
        insert_words(container.field(handler).field("exec/command"), 0, &LAUNCH, patch);
    }
}

fn write_command(command: &Command<'_>, container: Pointer<'_>, length_before: usize, patch: &mut Patch) {
    match command {
        Command::Set(words) => patch.add(container.field("command"), words),
        Command::Insert { after, words } => match after.checked_sub(length_before) {
            Some(index) => insert_words(container.field("args"), index, words, patch),
            None => insert_words(container.field("command"), *after, words, patch),
        },
    }
}

fn write_uid(uid: i64, context: Pointer<'_>, is_present: bool, patch: &mut Patch) {
    if !is_present {
        patch.add(context, serde_json::Map::new());
    }
    patch.add(context.field("runAsUser"), uid);
    patch.add(context.field("runAsNonRoot"), uid != 0);
}

fn insert_words(list: Pointer<'_>, start: usize, words: &[impl AsRef<str>], patch: &mut Patch) {
    for (index, word) in (start..).zip(words) {
        patch.add(list.index(index), word.as_ref());
    }
}
