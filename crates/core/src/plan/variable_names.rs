//! Tells a `$(NAME)` that the kubelet may fill from one that it will leave, such as a shell's `$(date +%s)`.
//! Only the first kind is ever named in a patch.

use op_contract::expansion::{self, Token};
use op_contract::layout::Part;
use serde::Deserialize;

use crate::pod::Container;
use crate::targets::Target;

/// The names that a container's `envFrom` can define.
pub struct Imported {
    /// Sorted. Only a prefix with unusual characters widens the set, so each is cut after its last one.
    prefixes: Vec<String>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub struct EnvFrom {
    pub prefix: Option<String>,
    pub secret_ref: Option<serde::de::IgnoredAny>,
}

impl EnvFrom {
    pub fn read(source: &serde_json::value::RawValue) -> Self {
        serde_json::from_str(source.get()).unwrap_or_default()
    }
}

impl Imported {
    pub fn by(container: &Container<'_>) -> Self {
        let prefixes = container
            .env_from
            .iter()
            .map(|source| EnvFrom::read(source).prefix.unwrap_or_default());
        let mut prefixes: Vec<String> = prefixes
            .map(|prefix| prefix.trim_end_matches(is_key_character).into())
            .collect();
        prefixes.sort_unstable();
        prefixes.dedup();
        Self { prefixes }
    }

    /// `env-from-item` counts as an `envFrom`. Its prefixes have no unusual characters.
    pub fn with_items(target: &Target<'_>) -> Self {
        let mut this = Self::by(target.container());
        if !target.options.env_items.is_empty() {
            this.prefixes.insert(0, String::new());
        }
        this
    }

    pub fn may_include(&self, name: &str) -> bool {
        let prefix = name.trim_end_matches(is_key_character);
        !name.is_empty()
            && self
                .prefixes
                .binary_search_by(|other| other.as_str().cmp(prefix))
                .is_ok()
    }

    /// Whether `name` may be defined other than by `env`. Services define variables too, whose names cannot be known here.
    pub fn may_be_defined(&self, name: &str) -> bool {
        (!name.is_empty() && name.chars().all(is_key_character)) || self.may_include(name)
    }
}

/// The characters of a `ConfigMap`'s or Secret's key.
fn is_key_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_.".contains(c)
}

/// Cuts `text` into lengths and variables. `variable` gives what to call each, or `None` if it is only text.
pub fn parts<'t>(text: &'t str, mut variable: impl FnMut(&'t str) -> Option<String>) -> Vec<Part> {
    let mut parts = Vec::new();
    for token in expansion::tokens(text) {
        let length = match token {
            Token::Literal(literal) => literal.len(),
            Token::Variable(name) => {
                if let Some(called) = variable(name) {
                    parts.push(Part::Variable(called));
                    continue;
                }
                name.len() + "$()".len()
            }
        };
        match parts.last_mut() {
            Some(Part::Literal(before)) => *before += length,
            _ => parts.push(Part::Literal(length)),
        }
    }
    parts
}
