//! What a fetch is to do for one container, as read from the fetch spec.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use op_contract::environment::Variables;
use op_contract::item_path::{ItemName, ItemPath};
use op_contract::paths::{COPIES, SOURCES, TOKEN, is_file_name};
use op_contract::refresh;
use op_contract::restore::Restored;
use op_contract::spec::{ContainerSpec, Files, Reader, ReferenceHandling, VolumeSpec};

use super::flags::Flags;
use super::source_volume::SourceVolume;
use super::unresolved;
use crate::tree;

pub const DEFAULT_FILE_MODE: u32 = 0o444;

#[derive(Default)]
pub struct Job {
    /// The container's name, if the fetch serves several containers and messages must say which.
    pub container_in_messages: Option<String>,
    /// The folder that the container sees as its secrets volume.
    pub secrets_dir: PathBuf,
    /// The container's environment, with the references still in it.
    pub variables: Variables,
    /// True if the references in `variables` are fetched, as in mode `isolated`.
    pub wants_values: bool,
    /// The names of the variables whose resolved values are saved too. This is set if a `ConfigMap`
    /// or a Secret can change the environment before the container restarts.
    pub names_to_save: Option<Vec<Vec<u8>>>,
    /// The mode of the container's files and of its saved values.
    pub file_mode: u32,
    /// The files of `file.<name>` and `template.<name>`, by name.
    pub files: Vec<(String, FileContent)>,
    /// The items of `env-from-item`.
    pub env_items: Vec<ItemPath>,
    /// The items of `files-from-item`.
    pub file_items: Vec<ItemPath>,
    /// The names that the container's `env` and `envFrom` define. No item may override them.
    pub own_names: BTreeSet<Vec<u8>>,
    /// See [`Restored::open_captures`].
    pub open_captures: Vec<String>,
    pub volumes_to_render: Vec<SourceVolume>,
    /// The folder in which each rendered volume gets a copy.
    pub copies_dir: PathBuf,
    /// The user who will read those copies.
    pub reader: Option<Reader>,
    /// True if a sidecar keeps the container's files current.
    pub is_refreshed: bool,
    /// Values that must stay out of messages, each with the name of its variable.
    pub private_values: Vec<(String, Vec<u8>)>,
}

pub enum FileContent {
    Reference(Vec<u8>),
    Template(Vec<u8>),
}

impl Job {
    /// `fetch_variables` is the fetch's own environment, which holds a copy of the container's.
    pub fn from_spec(
        spec: ContainerSpec,
        flags: &Flags,
        fetch_variables: &Variables,
    ) -> Result<Self> {
        let name = checked_file_name(spec.name.clone())?;
        let mut restored = Restored::new(&spec, fetch_variables)
            .with_context(|| format!("container \"{name}\""))?;
        let environment_can_change = spec.has_keys || !spec.env_from.is_empty();
        let mut job = Self {
            container_in_messages: Some(name.clone()),
            secrets_dir: flags.secrets_dir.join(&name),
            is_refreshed: spec.refresh.is_some(),
            copies_dir: flags.volumes_dir.join(COPIES).join(&name),
            wants_values: spec.values,
            names_to_save: environment_can_change.then(|| restored.names_for_the_app()),
            file_mode: spec.values_mode.unwrap_or(DEFAULT_FILE_MODE),
            env_items: expand_item_paths(&spec.env_items, &mut restored)?,
            own_names: restored.names(),
            reader: spec.reader,
            ..Self::default()
        };
        if job.is_refreshed {
            job.secrets_dir.push(refresh::FOLDER);
            tree::make_folder(&job.secrets_dir)
                .with_context(|| format!("cannot write in {}", job.secrets_dir.display()))?;
        }
        if let Some(files) = spec.files {
            job.add_files(files, &mut restored)?;
        }
        job.add_volumes(&spec.volumes, &flags.volumes_dir.join(SOURCES), &name)?;

        // These come after every `$(VAR)` is expanded, because expanding adds to the hidden values.
        job.private_values = std::mem::take(&mut restored.hidden);
        job.open_captures = std::mem::take(&mut restored.open_captures);
        job.variables = restored.into_variables();

        if let Some(variable) = spec.refresh.and_then(|refresh| refresh.token) {
            let token_file = flags.volumes_dir.join(TOKEN).join(&name).join(TOKEN);
            job.use_current_token(variable, &token_file);
        }
        if !job.wants_values {
            unresolved::check_variables(&job.variables, &name);
        }
        Ok(job)
    }

    /// Names something of this container's in a message, such as `variable A of container "app"`.
    pub fn label(&self, what: impl Display) -> String {
        match &self.container_in_messages {
            Some(container) => format!("{what} of container \"{container}\""),
            None => what.to_string(),
        }
    }

    /// The folders that the sidecar keeps current, if the container is refreshed.
    pub fn refreshed_folders(&self) -> impl Iterator<Item = PathBuf> {
        self.volumes_to_render
            .iter()
            .filter(|volume| volume.is_refreshed)
            .map(|volume| self.copies_dir.join(&volume.name))
            .chain([self.secrets_dir.clone()])
    }

    fn add_files(&mut self, files: Files, restored: &mut Restored<'_>) -> Result<()> {
        self.file_mode = files.mode;
        self.file_items = expand_item_paths(&files.items, restored)?;
        for (name, reference) in files.references {
            let name = checked_file_name(name)?;
            let content = FileContent::Reference(restored.expand(&reference));
            self.files.push((name, content));
        }
        for (name, text) in files.templates {
            let content = FileContent::Template(text.into_bytes());
            self.files.push((checked_file_name(name)?, content));
        }
        Ok(())
    }

    fn add_volumes(
        &mut self,
        volumes: &[VolumeSpec],
        sources_dir: &Path,
        container: &str,
    ) -> Result<()> {
        for volume in volumes {
            if volume.handling == ReferenceHandling::Render {
                let source = SourceVolume::read(volume, sources_dir)?;
                self.volumes_to_render.push(source);
            } else {
                unresolved::check_volume(volume, sources_dir, container)?;
            }
        }
        Ok(())
    }

    /// The sidecar mounts the token's Secret, so that it follows a rotation of the token. If the
    /// Secret is gone, the token from the pod's start is kept, because it may still work.
    fn use_current_token(&mut self, variable: String, token_file: &Path) {
        if let Ok(token) = std::fs::read(token_file) {
            self.variables.insert(variable.into(), token);
        }
    }
}

/// A name from the spec becomes part of a path, so it must not be able to leave its folder.
pub fn checked_file_name(name: String) -> Result<String> {
    ensure!(is_file_name(&name), "{name} is not a plain file name");
    Ok(name)
}

fn expand_item_paths(written: &[String], restored: &mut Restored<'_>) -> Result<Vec<ItemPath>> {
    written
        .iter()
        .map(|text| expand_item_path(text, restored))
        .collect::<Option<_>>()
        .context("with its $(VAR) filled in, an item is not op://vault/item")
}

/// Only the names are expanded, so that a variable's value cannot add a query such as `?prefix=`.
fn expand_item_path(text: &str, restored: &mut Restored<'_>) -> Option<ItemPath> {
    let path = ItemPath::parse(text)?;
    let expanded = String::from_utf8(restored.expand(&path.name.to_string())).ok()?;
    let name = ItemName::parse(&expanded)?;
    Some(ItemPath { name, ..path })
}
