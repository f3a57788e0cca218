//! One container's settings as typed, valid values.

use std::collections::BTreeSet;
use std::time::Duration;

use op_contract::backend::Backend;
use op_contract::literal;
use op_contract::wildcard;

use crate::settings::mode::Mode;
use crate::settings::setting::Setting;

/// The options that every mode has.
pub struct Options<'a> {
    /// The back end that `resolver` asks for. The credentials decide whether it can be used.
    pub resolver: Option<(Backend, Setting<'a>)>,
    /// The tag of the `op` image.
    pub version: &'a str,
    pub init_first: bool,
    pub command: Option<Vec<String>>,
    /// The entries from `env.<NAME>` and from the settings for credentials.
    pub env: Vec<EnvAddition<'a>>,
    /// The items of `env-from-item`, as written.
    pub env_items: Vec<&'a str>,
    /// The patterns of `literal`. With `None`, `op-launch` uses the default patterns, which it
    /// knows itself.
    pub literal: Option<Vec<&'a str>>,
}

impl Options<'_> {
    /// Whether the variable's value is never searched for references.
    pub fn is_literal(&self, variable: &str) -> bool {
        let patterns = self.literal.as_deref().unwrap_or(literal::DEFAULT_PATTERNS);
        wildcard::matches_any(patterns, variable)
    }
}

/// An env entry that a setting asks for.
#[derive(Clone, Copy)]
pub struct EnvAddition<'a> {
    pub name: &'a str,
    pub value: EnvValue<'a>,
    pub setting: Setting<'a>,
}

#[derive(Clone, Copy)]
pub enum EnvValue<'a> {
    Plain(&'a str),
    Secret { name: &'a str, key: &'a str },
}

/// A container's mode, with the options that only this mode can use.
pub enum Delivery<'a> {
    Run(RunOptions<'a>),
    Isolated(FileOptions<'a>),
    Files(FileOptions<'a>),
}

impl<'a> Delivery<'a> {
    pub fn mode(&self) -> Mode {
        match self {
            Self::Run(_) => Mode::Run,
            Self::Isolated(_) => Mode::Isolated,
            Self::Files(_) => Mode::Files,
        }
    }

    /// Returns `Some` in the modes that have a fetch.
    pub fn file_options(&self) -> Option<&FileOptions<'a>> {
        match self {
            Self::Run(_) => None,
            Self::Isolated(files) | Self::Files(files) => Some(files),
        }
    }
}

/// The options that become flags of `op run`.
pub struct RunOptions<'a> {
    pub masking: bool,
    pub env_files: Vec<&'a str>,
}

/// The options for the files that a fetch writes.
pub struct FileOptions<'a> {
    /// The file name and reference of each `file.<name>`, sorted by file name.
    pub references: Vec<(&'a str, &'a str)>,
    /// The file name and text of each `template.<name>`, sorted by file name.
    pub templates: Vec<(&'a str, &'a str)>,
    /// The items of `files-from-item`, as written.
    pub items: Vec<&'a str>,
    /// The permission bits of the files.
    pub mode: u32,
    /// The names in `render-volumes`. The set is empty for `none`, and absent without the setting.
    pub volumes: Option<BTreeSet<&'a str>>,
    /// The interval that `refresh` asks for. The kind of container and its credentials decide
    /// whether it gets a sidecar.
    pub refresh: Option<(Duration, Setting<'a>)>,
    pub refresh_signal: Option<&'static str>,
    pub fetch_timeout: Duration,
}

impl FileOptions<'_> {
    /// Whether no setting asks for a file on the secrets volume.
    pub fn is_empty(&self) -> bool {
        self.references.is_empty() && self.templates.is_empty() && self.items.is_empty()
    }

    /// Whether the fetch may write a file of this name. An item may have a field of any name.
    pub fn may_write(&self, name: &str) -> bool {
        !self.items.is_empty()
            || has_file(&self.references, name)
            || has_file(&self.templates, name)
    }

    pub(super) fn has_reference_for(&self, name: &str) -> bool {
        has_file(&self.references, name)
    }
}

fn has_file(sorted_files: &[(&str, &str)], name: &str) -> bool {
    sorted_files
        .binary_search_by_key(&name, |(file, _)| file)
        .is_ok()
}
