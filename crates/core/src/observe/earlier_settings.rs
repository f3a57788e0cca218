//! Reads back from a fetch container the settings that it was given. They beat inherited ones, so that a copy of a pod
//! keeps its mode and its files when a default has changed.

use std::collections::BTreeMap;

use op_contract::expansion::unescape;
use op_contract::layout::{LAYOUT_VARIABLE, Layout};
use op_contract::spec::{ContainerSpec, FetchSpec, Files, Handling};

use crate::pod::Container;
use crate::settings::options::DEFAULT_FILE_MODE;
use crate::settings::{Defaults, Mode, NONE};

/// For each container that it serves. Nothing if the spec is lost or damaged.
pub fn from_spec(fetch: &Container<'_>) -> impl Iterator<Item = (String, Defaults)> {
    let env: BTreeMap<&str, &str> = fetch
        .env
        .iter()
        .map(|entry| (&*entry.name, entry.value()))
        .collect();
    let spec = FetchSpec::from_chunks(|name| Some(unescape(env.get(name)?).into_bytes()))
        .ok()
        .flatten();
    spec.into_iter()
        .flat_map(|spec| spec.containers)
        .map(|container| (container.name.clone(), settings(container)))
}

/// For the one container that a fetch of format 1 serves.
pub fn from_flags(fetch: &Container<'_>) -> Defaults {
    let mut files = Files {
        mode: DEFAULT_FILE_MODE,
        references: BTreeMap::new(),
        templates: BTreeMap::new(),
        items: Vec::new(),
    };
    let mut values = true;
    let mut words = fetch.argv();
    while let Some(flag) = words.next() {
        let mut value = || words.next().unwrap_or_default();
        match flag {
            "--files-only" => values = false,
            "--file-mode" => files.mode = u32::from_str_radix(value(), 8).unwrap_or(files.mode),
            "--file" => drop(files.references.insert(value().into(), value().into())),
            "--template" => drop(files.templates.insert(value().into(), unescape(value()))),
            _ => {}
        }
    }
    let has_files = !files.references.is_empty() || !files.templates.is_empty();
    settings(ContainerSpec {
        values,
        files: has_files.then_some(files),
        ..ContainerSpec::default()
    })
}

/// This one setting is told to the app's own wrapper.
pub fn literal(app: &Container<'_>) -> Option<Defaults> {
    let layout = app
        .env
        .iter()
        .rfind(|entry| &*entry.name == LAYOUT_VARIABLE)?;
    let patterns = serde_json::from_str::<Layout>(&unescape(layout.value()))
        .ok()?
        .literal?;
    Some(Defaults::from_names([(
        "literal".into(),
        patterns.join(","),
    )]))
}

fn settings(told: ContainerSpec) -> Defaults {
    let mode = if told.values {
        Mode::Isolated
    } else {
        Mode::Files
    };
    let mut settings = vec![("mode".to_owned(), mode.to_string())];
    let file_mode = told
        .files
        .as_ref()
        .map(|files| files.mode)
        .or(told.values_mode);
    settings.extend(file_mode.map(|mode| ("file-mode".into(), format!("{mode:04o}"))));
    settings.extend(
        told.refresh
            .map(|refresh| ("refresh".into(), format!("{}s", refresh.seconds))),
    );
    let mut add_list = |name: &str, list: &[String]| {
        settings.extend((!list.is_empty()).then(|| (name.into(), list.join(","))))
    };
    add_list("env-from-item", &told.env_items);
    let handled = |handling: Handling| {
        told.volumes
            .iter()
            .filter(move |volume| volume.handling == handling)
    };
    let mut rendered: Vec<String> = handled(Handling::Render)
        .map(|volume| volume.name.clone())
        .collect();
    if rendered.is_empty() && handled(Handling::Mention).any(|volume| volume.is_secret) {
        rendered.push(NONE.into());
    }
    add_list("render-volumes", &rendered);
    if let Some(files) = told.files {
        add_list("files-from-item", &files.items);
        settings.extend(
            files
                .references
                .into_iter()
                .map(|(name, text)| (format!("file.{name}"), text)),
        );
        settings.extend(
            files
                .templates
                .into_iter()
                .map(|(name, text)| (format!("template.{name}"), text)),
        );
    }
    Defaults::from_names(settings)
}
