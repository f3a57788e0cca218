//! What a fetch is to do for one container.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use op_contract::environment::{Environment, Variables};
use op_contract::item_path::{ItemName, ItemPath};
use op_contract::layout::capture_target;
use op_contract::paths::{COPIES, SOURCES, TOKEN, is_file_name};
use op_contract::refresh;
use op_contract::restore::Restored;
use op_contract::spec::{ContainerSpec, Handling, Reader};
use op_contract::value::Piece;

use super::safety_net;
use super::source::Source;
use crate::tree;

#[derive(Default)]
pub struct Job {
    /// The container's name, where messages need it to tell several apart.
    pub container: Option<String>,
    /// Its secrets volume, as it mounts it.
    pub dir: PathBuf,
    /// Its environment, with references still in it.
    pub variables: Variables,
    /// Whether those references are fetched.
    pub wants_values: bool,
    /// The names of its own variables, if a `ConfigMap` or Secret can change any while the pod lives.
    pub changeable: Option<Vec<Vec<u8>>>,
    /// Of its files and its saved values.
    pub file_mode: u32,
    pub files: Vec<(String, Content)>,
    pub env_items: Vec<ItemPath>,
    pub file_items: Vec<ItemPath>,
    /// What its `env` and `envFrom` define, which no item may.
    pub own_names: BTreeSet<Vec<u8>>,
    /// See [`Restored::open_captures`].
    pub open_captures: Vec<String>,
    /// The volumes to render, and the folder for their copies.
    pub sources: Vec<Source>,
    pub copies: PathBuf,
    pub reader: Option<Reader>,
    /// Whether a sidecar keeps its files current.
    pub is_refreshed: bool,
    /// Values that must stay out of messages, each with its variable's name.
    pub hidden: Vec<(String, Vec<u8>)>,
}

pub enum Content {
    Reference(Vec<u8>),
    Template(Vec<u8>),
}

impl Job {
    /// `secrets` holds a folder for each container, and `volumes` is [`VOLUMES_DIR`](op_contract::paths::VOLUMES_DIR).
    /// `process` is the fetch's own environment.
    pub fn from_spec(
        spec: ContainerSpec,
        secrets: &Path,
        volumes: &Path,
        process: &Variables,
    ) -> Result<Self> {
        let name = plain_name(spec.name.clone())?;
        let mut restored =
            Restored::new(&spec, process).with_context(|| format!("container \"{name}\""))?;
        let mut job = Self {
            dir: secrets.join(&name),
            is_refreshed: spec.refresh.is_some(),
            copies: volumes.join(COPIES).join(&name),
            wants_values: spec.values,
            changeable: (spec.has_keys || !spec.env_from.is_empty())
                .then(|| restored.names_for_the_app()),
            file_mode: spec.values_mode.unwrap_or(0o444),
            env_items: item_paths(&spec.env_items, &mut restored)?,
            own_names: restored.names(),
            reader: spec.reader,
            ..Self::default()
        };
        if job.is_refreshed {
            job.dir.push(refresh::FOLDER);
            tree::make_folder(&job.dir)
                .with_context(|| format!("cannot write in {}", job.dir.display()))?;
        }
        if let Some(wanted) = spec.files {
            job.file_mode = wanted.mode;
            job.file_items = item_paths(&wanted.items, &mut restored)?;
            for (name, reference) in wanted.references {
                job.files.push((
                    plain_name(name)?,
                    Content::Reference(restored.expand(&reference)),
                ));
            }
            for (name, text) in wanted.templates {
                job.files
                    .push((plain_name(name)?, Content::Template(text.into_bytes())));
            }
        }
        for volume in &spec.volumes {
            if volume.handling == Handling::Render {
                job.sources
                    .push(Source::read(volume, &volumes.join(SOURCES))?);
            } else {
                safety_net::search(volume, &volumes.join(SOURCES), &name)?;
            }
        }
        job.hidden = std::mem::take(&mut restored.hidden);
        job.open_captures = std::mem::take(&mut restored.open_captures);
        job.variables = restored.into_variables();
        // Its Secret may be gone, and the token from the pod's start still work.
        if let Some(variable) = spec.refresh.and_then(|refresh| refresh.token)
            && let Ok(token) = std::fs::read(volumes.join(TOKEN).join(&name).join(TOKEN))
        {
            job.variables.insert(variable.into(), token);
        }
        if !job.wants_values {
            safety_net::search_variables(&job.variables, &name);
        }
        Ok(Self {
            container: Some(name),
            ..job
        })
    }

    /// With no spec, nothing says which variables come from Secrets. So all that `$(VAR)` put into a reference are hidden.
    pub fn hide_ingredients(&mut self) -> Result<()> {
        let environment = Environment::read(&self.variables)?;
        let references: Vec<_> = environment
            .secrets
            .values()
            .flatten()
            .filter_map(Piece::reference)
            .map(String::from_utf8_lossy)
            .collect();
        for name in environment.plain_ingredients {
            let (value, name) = (&self.variables[name], String::from_utf8_lossy(name));
            if references
                .iter()
                .any(|reference| reference.contains(&*String::from_utf8_lossy(value)))
            {
                self.hidden
                    .push((capture_target(&name).unwrap_or(&name).into(), value.clone()));
            }
        }
        Ok(())
    }

    /// `what`, with the container's name where that is needed.
    pub fn label(&self, what: impl std::fmt::Display) -> String {
        match &self.container {
            Some(container) => format!("{what} of container \"{container}\""),
            None => what.to_string(),
        }
    }
}

pub fn plain_name(name: String) -> Result<String> {
    ensure!(is_file_name(&name), "{name} is not a plain file name");
    Ok(name)
}

fn item_paths(written: &[String], restored: &mut Restored<'_>) -> Result<Vec<ItemPath>> {
    let expand = |text: &String| {
        let path = ItemPath::parse(text)?;
        let name =
            ItemName::parse(&String::from_utf8(restored.expand(&path.name.to_string())).ok()?)?;
        Some(ItemPath { name, ..path })
    };
    written
        .iter()
        .map(expand)
        .collect::<Option<_>>()
        .context("with its $(VAR) filled in, an item is not op://vault/item")
}
