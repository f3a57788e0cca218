//! Tells a `$(NAME)` that the kubelet may fill from one that it will leave as it is, such as a
//! shell's `$(date +%s)`.
//!
//! Only the first kind is ever named in a patch. The second kind is part of the pod's own command
//! or value, which must stay out of the audit log.

use op_contract::expansion::{self, Token};
use op_contract::layout::Part;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::pod::Container;
use crate::targets::Target;

/// The fields of an `envFrom` entry that the plan reads.
#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub struct EnvFromSource {
    pub prefix: Option<String>,
    pub secret_ref: Option<IgnoredAny>,
}

impl EnvFromSource {
    pub fn read(json: &RawValue) -> Self {
        serde_json::from_str(json.get()).unwrap_or_default()
    }
}

/// The variable names that a container's `envFrom` could define.
///
/// The webhook cannot see the keys of a Secret or `ConfigMap`, so any name that is made of key
/// characters could be one. A name with other characters could be one only if those characters
/// come from an `envFrom` prefix.
pub struct ImportedNames {
    /// The [`stem`] of each `envFrom` prefix, sorted.
    stems: Vec<String>,
}

impl ImportedNames {
    pub fn of_env_from(container: &Container<'_>) -> Self {
        let mut stems = Vec::new();
        for json in container.env_from.iter() {
            let prefix = EnvFromSource::read(json).prefix.unwrap_or_default();
            stems.push(stem(&prefix).to_owned());
        }
        stems.sort_unstable();
        stems.dedup();
        Self { stems }
    }

    /// `env-from-item` counts as an `envFrom`. Its prefixes have only key characters, so their stem
    /// is empty.
    pub fn of_env_from_and_items(target: &Target<'_>) -> Self {
        let mut names = Self::of_env_from(target.container());
        if !target.options.env_items.is_empty() {
            names.stems.insert(0, String::new());
        }
        names
    }

    pub fn may_include(&self, name: &str) -> bool {
        let wanted = stem(name);
        !name.is_empty()
            && self
                .stems
                .binary_search_by(|stem| stem.as_str().cmp(wanted))
                .is_ok()
    }

    /// Whether something other than `env` may define `name`. Besides `envFrom`, the kubelet defines
    /// variables for Services, whose names the webhook cannot know.
    pub fn may_be_defined(&self, name: &str) -> bool {
        (!name.is_empty() && name.chars().all(is_key_character)) || self.may_include(name)
    }
}

/// The text up to and including its last character that no key can have.
fn stem(text: &str) -> &str {
    text.trim_end_matches(is_key_character)
}

/// Whether the key of a `ConfigMap` or Secret can have this character.
fn is_key_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_.".contains(c)
}

/// Splits `text` into lengths of plain text and variables. For each `$(NAME)`, `variable_for`
/// returns the variable to name in its place, or `None` if the kubelet leaves it as plain text.
pub fn split_into_parts<'t>(
    text: &'t str,
    mut variable_for: impl FnMut(&'t str) -> Option<String>,
) -> Vec<Part> {
    let mut parts = Vec::new();
    for token in expansion::tokens(text) {
        match token {
            Token::Literal(literal) => push_plain_text(&mut parts, literal.len()),
            Token::Variable(name) => match variable_for(name) {
                Some(variable) => parts.push(Part::Variable(variable)),
                None => push_plain_text(&mut parts, name.len() + "$()".len()),
            },
        }
    }
    parts
}

fn push_plain_text(parts: &mut Vec<Part>, length: usize) {
    match parts.last_mut() {
        Some(Part::Literal(previous)) => *previous += length,
        _ => parts.push(Part::Literal(length)),
    }
}
