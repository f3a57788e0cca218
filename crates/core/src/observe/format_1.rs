//! Reads a pod of format 1. Each container has a fetch that is named after it. That fetch has a
//! plain copy of the container's env, and its flags say which files to write.

use std::collections::BTreeMap;

use op_contract::backend::Backend;
use op_contract::expansion::unescape;
use op_contract::spec::{ContainerSpec, Files};

use super::containers::Containers;
use super::earlier_settings;
use crate::names;
use crate::pod::Container;
use crate::settings::options::DEFAULT_FILE_MODE;

pub(super) fn link_to_fetches(containers: &mut Containers<'_>) {
    let fetches = containers.fetches_by_name();
    for (name, index) in &containers.index_by_name {
        let app = &mut containers.all[*index];
        // Format 1 has no other back end, even for a container that has no fetch yet.
        app.earlier_backend = Some(Backend::Op);
        if let Some(fetch) = fetches.get(&*names::fetch_container(name)).copied() {
            app.fetch = Some(fetch);
            app.copies = fetch
                .env
                .iter()
                .map(|entry| (&*entry.name, entry))
                .collect();
            let settings = earlier_settings::from_spec(spec_from_flags(fetch));
            containers.earlier_settings.insert((*name).into(), settings);
        }
    }
}

/// The fetch spec that says the same as the fetch's flags.
fn spec_from_flags(fetch: &Container<'_>) -> ContainerSpec {
    let mut files = Files {
        mode: DEFAULT_FILE_MODE,
        references: BTreeMap::new(),
        templates: BTreeMap::new(),
        items: Vec::new(),
    };
    let mut values = true;
    let mut words = fetch.argv();
    while let Some(flag) = words.next() {
        match flag {
            "--files-only" => values = false,
            "--file-mode" => {
                let octal = words.next().unwrap_or_default();
                files.mode = u32::from_str_radix(octal, 8).unwrap_or(files.mode);
            }
            "--file" => {
                let name = words.next().unwrap_or_default();
                let reference = words.next().unwrap_or_default();
                files.references.insert(name.into(), reference.into());
            }
            "--template" => {
                let name = words.next().unwrap_or_default();
                let text = words.next().unwrap_or_default();
                files.templates.insert(name.into(), unescape(text));
            }
            _ => {}
        }
    }
    let has_files = !files.references.is_empty() || !files.templates.is_empty();
    ContainerSpec {
        values,
        files: has_files.then_some(files),
        ..ContainerSpec::default()
    }
}
