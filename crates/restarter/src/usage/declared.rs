//! The items that a container's spec names.
//!
//! A receipt is the better source, because it also has the references from `ConfigMap`s, Secrets
//! and mounted files. The spec stands in where a receipt is missing or cut short, as in mode `run`.

use std::collections::{BTreeMap, HashMap};

use op_contract::credentials::is_credential;
use op_contract::expansion::{self, Token};
use op_contract::item_path::{ItemName, ItemPath};
use op_contract::layout::RESERVED_PREFIX;
use op_contract::value::{self, Piece};
use op_contract::wildcard;
use op_contract::{literal, template};
use op_core::observe::{Observation, ObservedContainer};
use op_core::pod::{Container, ValueFrom};
use op_core::settings::{self, Key, Mode};

// Anyone who may create a pod chooses this input. The limits keep such a pod from taking much of
// the restarter's time or memory.
const MAX_TEXT_BYTES: usize = 512;
const MAX_ITEMS: usize = 100;

#[derive(Default)]
pub struct DeclaredItems<'a> {
    /// The value is true if the container uses the item only in files that a sidecar refreshes.
    pub items: BTreeMap<ItemName, bool>,
    /// True if the container may read more items, by references that the spec does not show.
    pub is_partial: bool,
    /// The values that the spec gives to variables, by which `$(VAR)` in a reference is expanded.
    known_values: HashMap<&'a str, &'a str>,
}

impl<'a> DeclaredItems<'a> {
    pub fn of(app: &ObservedContainer<'a>, mode: Mode, observation: &Observation<'_>) -> Self {
        let container = app.container;
        let mut declared = Self {
            is_partial: !container.env_from.is_empty()
                || container.argv().any(|word| word == "--env-file"),
            ..Self::default()
        };
        declared.add_env(container, mode);
        let are_files_refreshed = observation
            .earlier_settings(app.name())
            .any(|setting| setting.key == Some(Key::Refresh));
        for setting in observation.earlier_settings(app.name()) {
            if let Some(key) = setting.key {
                let is_refreshed = are_files_refreshed && key != Key::EnvFromItem;
                declared.add_setting(key, setting.value, is_refreshed);
            }
        }
        declared
    }

    fn add_env(&mut self, container: &'a Container<'a>, mode: Mode) {
        for entry in container.env.iter() {
            let name = &*entry.name;
            if name.starts_with(RESERVED_PREFIX) {
                continue;
            }
            if let Some(source) = entry.value_from {
                // The key of a ConfigMap or Secret may hold a reference that we cannot see.
                if ValueFrom::read(source).may_change() && !is_credential(name) {
                    self.is_partial = true;
                }
                continue;
            }
            let text = entry.value();
            self.add_variable(name, text, mode);
            if text.len() <= MAX_TEXT_BYTES {
                self.known_values.insert(name, text);
            }
        }
    }

    fn add_variable(&mut self, name: &str, text: &str, mode: Mode) {
        match mode {
            // `op run` resolves only a value that is one reference.
            Mode::Run => self.add_reference(text, false),
            Mode::Isolated if !wildcard::matches_any(literal::DEFAULT_PATTERNS, name) => {
                let pieces = value::whole(text.as_bytes()).unwrap_or_default();
                for reference in pieces.iter().filter_map(Piece::reference) {
                    self.add_reference(&String::from_utf8_lossy(reference), false);
                }
            }
            Mode::Isolated | Mode::Files => {}
        }
    }

    fn add_setting(&mut self, key: Key, value: &str, is_refreshed: bool) {
        match key {
            Key::File => self.add_reference(value, is_refreshed),
            Key::Template => {
                for reference in template::references(value).flatten() {
                    self.add_reference(reference, is_refreshed);
                }
            }
            Key::EnvFromItem | Key::FilesFromItem => {
                for path in settings::list(value).filter_map(ItemPath::parse) {
                    self.add_reference(&path.name.to_string(), is_refreshed);
                }
            }
            _ => {}
        }
    }

    /// Does nothing if `text` is no reference.
    fn add_reference(&mut self, text: &str, is_refreshed: bool) {
        let start = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
        let Some(name) = ItemName::of_reference(&self.expand(start)) else {
            return;
        };
        let path = name.to_string();
        let has_unknown_variable = path.contains('$');
        if has_unknown_variable || path.len() > MAX_TEXT_BYTES || self.items.len() == MAX_ITEMS {
            self.is_partial = true;
        } else {
            *self.items.entry(name).or_insert(true) &= is_refreshed;
        }
    }

    /// Expands `$(VAR)`. A variable whose value is not known leaves a `$` behind.
    fn expand(&self, text: &str) -> String {
        let mut expanded = String::new();
        for token in expansion::tokens(text) {
            expanded.push_str(match token {
                Token::Literal(literal) => literal,
                Token::Variable(name) => self.known_values.get(name).copied().unwrap_or("$"),
            });
        }
        expanded
    }
}
