//! The operations that take a container's `env` to the planned list.
//!
//! New entries are inserted first, each just before the next entry that is kept. Old entries are
//! removed last, so that they can still be copied until then.

use json_patch::jsonptr::PointerBuf;
use serde_json::{Value, json};

use super::operations::Patch;
use super::paths::{self, Paths, child};
use crate::plan::{ContainerChanges, ContainerId, EnvContent, EnvEntry, EnvOrigin};

/// Keeps track of how far the insertions so far have shifted the list's old entries.
#[derive(Default)]
struct Insertions {
    /// For each insertion, the old index of the entry that it went in front of. These ascend.
    anchors: Vec<usize>,
}

impl Insertions {
    fn current_index(&self, old_index: usize) -> usize {
        old_index + self.anchors.partition_point(|anchor| *anchor <= old_index)
    }
}

pub fn write<'a>(changes: &ContainerChanges<'a>, paths: &Paths<'a>, patch: &mut Patch) {
    let list = paths.env(changes.id);
    let old_length = changes.before.map_or(0, |container| container.env.len());
    if old_length == 0 && !changes.env.is_empty() {
        patch.add_empty_list(&list);
    }

    let mut is_kept = vec![false; old_length];
    let mut insertions = Insertions::default();
    // Each run is some new entries and then one kept entry. The last run may lack the kept entry,
    // and its new entries then go to the end of the list.
    for run in changes.env.split_inclusive(EnvEntry::is_kept) {
        let kept_index = run
            .last()
            .and_then(|entry| old_index(entry, changes.id, paths));
        if let Some(index) = kept_index {
            is_kept[index] = true;
        }
        let anchor = kept_index.unwrap_or(old_length);
        for entry in run.iter().filter(|entry| !entry.is_kept()) {
            let path = child(&list, insertions.current_index(anchor));
            insert(entry, path, changes.id, &insertions, paths, patch);
            insertions.anchors.push(anchor);
        }
    }

    // Removing from the end keeps the earlier indexes valid.
    for index in (0..old_length).rev().filter(|index| !is_kept[*index]) {
        patch.remove(child(&list, insertions.current_index(index)));
    }
}

/// The index that a kept entry has in the container's old list.
fn old_index<'a>(entry: &EnvEntry<'a>, container: ContainerId, paths: &Paths<'a>) -> Option<usize> {
    match (entry.origin, container) {
        (EnvOrigin::Kept(kept), ContainerId::Existing(owner)) => {
            Some(paths.old_env_index(owner, kept))
        }
        _ => None,
    }
}

fn insert<'a>(
    entry: &EnvEntry<'a>,
    path: PointerBuf,
    container: ContainerId,
    insertions: &Insertions,
    paths: &Paths<'a>,
    patch: &mut Patch,
) {
    match entry.origin {
        EnvOrigin::Kept(_) => {}
        EnvOrigin::Supplied => patch.add_json(path, to_json(entry)),
        EnvOrigin::Copied(owner, original) => {
            let mut index = paths.old_env_index(owner, original);
            let owner = ContainerId::Existing(owner);
            // Another container's list is edited only after this one, so it has not shifted yet.
            if owner == container {
                index = insertions.current_index(index);
            }
            patch.copy(child(&paths.env(owner), index), path.clone());
            if entry.name != *original.name {
                patch.add(child(&path, "name"), &entry.name);
            }
        }
        EnvOrigin::Annotation(key) => {
            let value = child(&path, "value");
            patch.add_json(path, json!({"name": entry.name, "value": ""}));
            patch.copy(child(&paths::annotations(), key), value);
        }
    }
}

fn to_json(entry: &EnvEntry<'_>) -> Value {
    let name = &entry.name;
    match &entry.content {
        EnvContent::Literal(text) => json!({"name": name, "value": text}),
        EnvContent::ValueFrom(source) => json!({"name": name, "valueFrom": source}),
        EnvContent::EditedValueFrom(source) => json!({"name": name, "valueFrom": source}),
        EnvContent::Secret { name: secret, key } => {
            json!({"name": name, "valueFrom": {"secretKeyRef": {"key": key, "name": secret}}})
        }
    }
}
