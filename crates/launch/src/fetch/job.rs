//! What a fetch is to do for one container.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use op_contract::environment::{Environment, Variables};
use op_contract::layout::{capture_target, is_file_name};
use op_contract::restore::Restored;
use op_contract::spec::ContainerSpec;
use op_contract::value::Piece;

pub struct Job {
    /// The container's name, where messages need it to tell several apart.
    pub container: Option<String>,
    /// Its secrets volume.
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
    /// Values that must stay out of messages, each with its variable's name.
    pub hidden: Vec<(String, Vec<u8>)>,
}

#[derive(Hash, PartialEq, Eq, PartialOrd, Ord)]
pub enum Content {
    Reference(Vec<u8>),
    Template(Vec<u8>),
}

impl Job {
    /// `root` holds a folder for each container. `process` is the fetch's own environment.
    pub fn from_spec(spec: ContainerSpec, root: &Path, process: &Variables, is_alone: bool) -> Result<Self> {
        let mut restored = Restored::new(&spec, process).with_context(|| format!("container \"{}\"", spec.name))?;
        let (mut files, mut file_mode) = (Vec::new(), spec.values_mode.unwrap_or(0o444));
        if let Some(wanted) = spec.files {
            file_mode = wanted.mode;
            for (name, reference) in wanted.references {
                files.push((plain_name(name)?, Content::Reference(restored.expand(&reference))));
            }
            for (name, text) in wanted.templates {
                files.push((plain_name(name)?, Content::Template(text.into_bytes())));
            }
        }
        Ok(Self {
            container: (!is_alone).then(|| spec.name.clone()),
            dir: root.join(plain_name(spec.name)?),
            wants_values: spec.values,
            changeable: (spec.has_keys || !spec.env_from.is_empty()).then(|| restored.names_for_the_app()),
            file_mode,
            files,
            hidden: std::mem::take(&mut restored.hidden),
            variables: restored.into_variables(),
        })
    }

    /// With no spec, nothing says which variables come from Secrets. So all that `$(VAR)` put into a reference are hidden.
    pub fn hide_ingredients(&mut self) -> Result<()> {
        let environment = Environment::read(&self.variables)?;
        let references: Vec<_> =
            environment.secrets.values().flatten().filter_map(Piece::reference).map(String::from_utf8_lossy).collect();
        for name in environment.plain_ingredients {
            let (value, name) = (&self.variables[name], String::from_utf8_lossy(name));
            if references.iter().any(|reference| reference.contains(&*String::from_utf8_lossy(value))) {
                self.hidden.push((capture_target(&name).unwrap_or(&name).into(), value.clone()));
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
