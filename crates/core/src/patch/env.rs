//! The operations that take a container's `env` to the planned list.
//!
//! New entries are inserted first, each just before the next entry that is kept. Old ones are removed last, so that
//! until then they can still be copied.

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::json;

use super::operations::Patch;
use super::paths::{self, Paths};
use crate::plan::{ContainerChanges, ContainerId, EnvContent, EnvEntry, EnvOrigin};

pub fn write<'a>(changes: &ContainerChanges<'a>, paths: &Paths<'a>, patch: &mut Patch) {
    let count_before = changes.before.map_or(0, |container| container.env.len());
    let old_index = |entry: &EnvEntry<'a>| match (entry.origin, changes.id) {
        (EnvOrigin::Kept(kept), ContainerId::Existing(owner)) => {
            Some(paths.index_in_env(owner, kept))
        }
        _ => None,
    };
    let list = paths.container(changes.id).field("env");
    if count_before == 0 && !changes.env.is_empty() {
        patch.make_empty_list(list);
    }

    let mut is_kept = vec![false; count_before];
    // For each insertion so far, the old index of the entry that it went in front of.
    let mut anchors: Vec<usize> = Vec::new();
    let index_now =
        |old: usize, anchors: &[usize]| old + anchors.partition_point(|anchor| *anchor <= old);
    for run in changes.env.split_inclusive(EnvEntry::is_kept) {
        let anchor = run.last().and_then(old_index).unwrap_or(count_before);
        for entry in run {
            let path = list.index(anchor + anchors.len());
            match entry.origin {
                EnvOrigin::Kept(_) => {
                    is_kept[anchor] = true;
                    continue;
                }
                EnvOrigin::Supplied => patch.add(path, AsEnvVar(entry)),
                EnvOrigin::Copied(owner, source) => {
                    let old = paths.index_in_env(owner, source);
                    let index = if ContainerId::Existing(owner) == changes.id {
                        index_now(old, &anchors)
                    } else {
                        old
                    };
                    patch.copy(
                        paths
                            .container(ContainerId::Existing(owner))
                            .field("env")
                            .index(index),
                        path,
                    );
                    if entry.name != *source.name {
                        patch.add(path.field("name"), &entry.name);
                    }
                }
                EnvOrigin::Annotation(key) => {
                    patch.add(path, AsEnvVar(&EnvEntry::literal(&*entry.name, "")));
                    patch.copy(paths::annotations().key(key), path.field("value"));
                }
            }
            anchors.push(anchor);
        }
    }
    for old in (0..count_before).rev().filter(|old| !is_kept[*old]) {
        patch.remove(list.index(index_now(old, &anchors)));
    }
}

struct AsEnvVar<'e>(&'e EnvEntry<'e>);

impl Serialize for AsEnvVar<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_map(Some(2))?;
        fields.serialize_entry("name", &self.0.name)?;
        match &self.0.content {
            EnvContent::Literal(text) => fields.serialize_entry("value", text)?,
            EnvContent::From(source) => fields.serialize_entry("valueFrom", source)?,
            EnvContent::Json(source) => fields.serialize_entry("valueFrom", source)?,
            EnvContent::Secret { name, key } => {
                fields.serialize_entry(
                    "valueFrom",
                    &json!({"secretKeyRef": {"key": key, "name": name}}),
                )?;
            }
        }
        fields.end()
    }
}
