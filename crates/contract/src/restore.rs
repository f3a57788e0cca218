//! Rebuilds an app container's environment from the copies of it that a fetch container has.
//!
//! One fetch serves several containers, so the webhook gives it their variables under names that
//! cannot collide. The kubelet cannot expand `$(VAR)` under those names, so this module does that,
//! by the kubelet's rules: `envFrom` comes first, `env` follows in order, and each entry sees only
//! what is defined before it.
//!
//! ```text
//! The app's spec                    The fetch's variables
//!   envFrom: a ConfigMap with HOST    OP_LAUNCH_FROM_0_HOST=db
//!   env: USER=shop                    OP_LAUNCH_app_0_USER=shop
//!        URL=$(USER)@$(HOST)          OP_LAUNCH_app_1_URL=$(USER)@$(HOST)
//! ```
//!
//! The app's [`ContainerSpec`] says that it imports source 0, and that its entry 1 has the parts
//! `["USER", 1, "HOST"]`. The result is `HOST=db`, `USER=shop` and `URL=shop@db`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};

use crate::credentials::{CONNECT_HOST, CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN};
use crate::environment::{Variables, label};
use crate::expansion::{self, Token};
use crate::layout::{Part, RESERVED_PREFIX, capture_target};
use crate::reference::SCHEME;
use crate::spec::{ContainerSpec, CopyName, EnvFrom, source_prefix};
use crate::value::contains;

/// A shorter part of a token is no secret, and would be found by chance in many other values.
const MIN_TOKEN_PART_BYTES: usize = 4;

/// The environment of one app container.
pub struct Restored<'a> {
    /// The fetch container's own environment, which has the copies for all its containers.
    fetch_variables: &'a Variables,
    /// The variables that the container's `envFrom` and `env` define.
    defined: Variables,
    /// The names in `defined` whose value comes from a Secret, in whole or in part.
    from_secrets: BTreeSet<Vec<u8>>,
    /// For each variable that uses `$(VAR)`, the names that it uses.
    ingredients: BTreeMap<&'a str, Vec<String>>,
    /// The names and values of the variables that come from a Secret, and that hold a reference or
    /// were put into one. `op` quotes references in its errors, so the fetch must keep these values
    /// out of its messages.
    pub hidden: Vec<(String, Vec<u8>)>,
    /// The captures of a `$(NAME)` where `NAME` was not defined. `env-from-item` may yet define it.
    pub open_captures: Vec<String>,
}

/// A stretch of text whose `$(VAR)` is about to be expanded.
enum UnexpandedPart<'a> {
    Text(&'a [u8]),
    Variable {
        name: &'a str,
        /// True if the kubelet gives this variable to every container of the pod, as it does with
        /// the variables of Services. The fetch's own value is then the app's value too.
        is_pod_wide: bool,
    },
}

/// The value that one entry of `envFrom` or `env` gives to a variable.
struct RestoredValue {
    value: Vec<u8>,
    /// True if any part of the value comes from a Secret.
    is_from_secret: bool,
}

impl<'a> Restored<'a> {
    pub fn new(spec: &ContainerSpec, fetch_variables: &'a Variables) -> Result<Self> {
        let mut restored = Self {
            fetch_variables,
            defined: Variables::new(),
            from_secrets: BTreeSet::new(),
            ingredients: BTreeMap::new(),
            hidden: Vec::new(),
            open_captures: Vec::new(),
        };
        for source in &spec.env_from {
            restored.restore_env_from(source);
        }
        restored.restore_env(spec)?;
        Ok(restored)
    }

    fn restore_env_from(&mut self, source: &EnvFrom) {
        let copy_prefix = source_prefix(source.source);
        for (copy_name, value) in with_prefix(self.fetch_variables, &copy_prefix) {
            let key = &copy_name[copy_prefix.len()..];
            let name = [source.prefix.as_bytes(), key].concat();
            self.restore_verbatim(&name, value, source.is_secret);
        }
    }

    fn restore_env(&mut self, spec: &ContainerSpec) -> Result<()> {
        let parts_by_position: BTreeMap<usize, &[Part]> = spec
            .composed
            .iter()
            .map(|(position, parts)| (*position, parts.as_slice()))
            .collect();
        for (position, (name, text)) in env_entries(self.fetch_variables, &spec.name) {
            if let Some(target) = capture_target(name)
                && !self.defined.contains_key(target.as_bytes())
            {
                self.open_captures.push(name.into());
            }
            if let Some(parts) = parts_by_position.get(&position) {
                self.restore_composed(name, text, parts)?;
            } else {
                let is_from_secret = spec.from_secrets.binary_search(&position).is_ok();
                self.restore_verbatim(name.as_bytes(), text, is_from_secret);
            }
        }
        Ok(())
    }

    /// Restores a variable whose copy already has the right value.
    fn restore_verbatim(&mut self, name: &[u8], value: &[u8], is_from_secret: bool) {
        if is_from_secret && holds_reference(value) {
            let name = String::from_utf8_lossy(name).into_owned();
            self.hidden.push((name, value.to_vec()));
        }
        let restored = RestoredValue {
            value: value.to_vec(),
            is_from_secret,
        };
        self.define(name, restored);
    }

    /// Restores a variable that uses `$(VAR)`.
    fn restore_composed(&mut self, name: &'a str, text: &[u8], parts: &[Part]) -> Result<()> {
        let unexpanded = self.split_copy(text, parts).with_context(|| {
            format!(
                "{}: it was changed after the pod was injected; create the pod again",
                label(name.as_bytes())
            )
        })?;
        let ingredients = self.ingredients.entry(name).or_default();
        for part in parts {
            if let Part::Variable(ingredient) = part {
                ingredients.push(ingredient.clone());
            }
        }
        let restored = self.expand_parts(&unexpanded);
        self.define(name.as_bytes(), restored);
        Ok(())
    }

    /// Replaces any earlier definition of `name`.
    fn define(&mut self, name: &[u8], restored: RestoredValue) {
        self.defined.insert(name.to_vec(), restored.value);
        if restored.is_from_secret {
            self.from_secrets.insert(name.to_vec());
        } else {
            self.from_secrets.remove(name);
        }
    }

    /// Finds the variables in the text of a copy. Returns `None` if `text` does not fit `parts`.
    ///
    /// Most variables are still written `$(NAME)`. But if the fetch container has a variable of
    /// that name, such as one of a Service, the kubelet has put in its value. That value is taken
    /// out again, because the app may have a definition of its own that beats it.
    fn split_copy<'t>(&self, text: &'t [u8], parts: &'t [Part]) -> Option<Vec<UnexpandedPart<'t>>> {
        let mut unexpanded = Vec::new();
        let mut rest = text;
        for part in parts {
            match part {
                Part::Literal(length) => {
                    let (literal, after) = rest.split_at_checked(*length)?;
                    unexpanded.push(UnexpandedPart::Text(literal));
                    rest = after;
                }
                Part::Variable(name) => {
                    let is_pod_wide;
                    if let Some(after) = rest.strip_prefix(format!("$({name})").as_bytes()) {
                        is_pod_wide = false;
                        rest = after;
                    } else {
                        let value = self.fetch_variables.get(name.as_bytes())?;
                        is_pod_wide = true;
                        rest = rest.strip_prefix(value.as_slice())?;
                    }
                    unexpanded.push(UnexpandedPart::Variable { name, is_pod_wide });
                }
            }
        }
        rest.is_empty().then_some(unexpanded)
    }

    /// Expands `$(VAR)` in a setting, as the kubelet would in the container's command. This may add
    /// to [`Self::hidden`].
    pub fn expand(&mut self, text: &str) -> Vec<u8> {
        let mut unexpanded = Vec::new();
        for token in expansion::tokens(text) {
            unexpanded.push(match token {
                Token::Literal(literal) => UnexpandedPart::Text(literal.as_bytes()),
                Token::Variable(name) => UnexpandedPart::Variable {
                    name,
                    is_pod_wide: is_service_variable(name),
                },
            });
        }
        self.expand_parts(&unexpanded).value
    }

    /// Fills in the variables as they are defined so far. If the result holds a reference, the
    /// values that it takes from Secrets are added to [`Self::hidden`].
    fn expand_parts(&mut self, parts: &[UnexpandedPart<'_>]) -> RestoredValue {
        let mut expanded = Vec::new();
        let mut secrets_used = BTreeSet::new();
        for part in parts {
            match *part {
                UnexpandedPart::Text(text) => expanded.extend_from_slice(text),
                UnexpandedPart::Variable { name, is_pod_wide } => {
                    match self.value_of(name, is_pod_wide) {
                        Some(value) => expanded.extend_from_slice(value),
                        // The kubelet leaves an undefined variable as it is written.
                        None => expanded.extend_from_slice(format!("$({name})").as_bytes()),
                    }
                    if self.from_secrets.contains(name.as_bytes()) {
                        secrets_used.insert(name);
                    }
                }
            }
        }
        if holds_reference(&expanded) {
            for name in &secrets_used {
                // The user knows a capture only by the name of its target.
                let shown_name = capture_target(name).unwrap_or(name);
                let value = self.defined[name.as_bytes()].clone();
                self.hidden.push((shown_name.into(), value));
            }
        }
        RestoredValue {
            value: expanded,
            is_from_secret: !secrets_used.is_empty(),
        }
    }

    fn value_of(&self, name: &str, is_pod_wide: bool) -> Option<&Vec<u8>> {
        if let Some(value) = self.defined.get(name.as_bytes()) {
            return Some(value);
        }
        // A name with our prefix may be the copy of another container's secret.
        if is_pod_wide && !name.starts_with(RESERVED_PREFIX) {
            return self.fetch_variables.get(name.as_bytes());
        }
        None
    }

    /// The names of the variables that the container's `envFrom` and `env` define.
    pub fn names(&self) -> BTreeSet<Vec<u8>> {
        self.defined.keys().cloned().collect()
    }

    /// The [`names`](Self::names) whose values may be saved where the app can read them. That
    /// leaves out every variable that holds a token or a part of one.
    pub fn names_for_the_app(&self) -> Vec<Vec<u8>> {
        let token_variables = self.token_variables();
        let token_parts: Vec<&[u8]> = token_variables
            .iter()
            .filter_map(|name| self.defined.get(*name))
            .map(|value| value.trim_ascii())
            .filter(|part| part.len() >= MIN_TOKEN_PART_BYTES)
            .collect();

        let mut names = Vec::new();
        for (name, value) in &self.defined {
            if !token_variables.contains(name.as_slice())
                && !token_parts.iter().any(|part| contains(value, part))
            {
                names.push(name.clone());
            }
        }
        names
    }

    /// The names of both tokens, and of every variable that `$(VAR)` puts into a token, directly or
    /// through other variables. Connect's host is no secret, so it never counts.
    fn token_variables(&self) -> BTreeSet<&[u8]> {
        let mut found = BTreeSet::new();
        let mut to_visit = vec![SERVICE_ACCOUNT_TOKEN, CONNECT_TOKEN];
        while let Some(name) = to_visit.pop() {
            if name == CONNECT_HOST {
                continue;
            }
            let is_new = found.insert(name.as_bytes());
            if is_new && let Some(ingredients) = self.ingredients.get(name) {
                to_visit.extend(ingredients.iter().map(String::as_str));
            }
        }
        found
    }

    /// The container's variables, laid over the fetch container's own, such as a proxy that another
    /// webhook has added. A reference in the fetch's own variables is not the app's, so such a
    /// variable is left out.
    pub fn into_variables(self) -> Variables {
        let mut variables = Variables::new();
        for (name, value) in self.fetch_variables {
            if !name.starts_with(RESERVED_PREFIX.as_bytes()) && !holds_reference(value) {
                variables.insert(name.clone(), value.clone());
            }
        }
        variables.extend(self.defined);
        variables
    }
}

/// The original name and the copy's text of each of a container's `env` entries, by position.
fn env_entries<'v>(
    fetch_variables: &'v Variables,
    container: &str,
) -> BTreeMap<usize, (&'v str, &'v [u8])> {
    let copy_prefix = format!("{RESERVED_PREFIX}{container}_");
    let mut entries = BTreeMap::new();
    for (copy_name, text) in with_prefix(fetch_variables, &copy_prefix) {
        if let Some(copy) = str::from_utf8(copy_name).ok().and_then(CopyName::parse) {
            entries.insert(copy.position, (copy.name, text.as_slice()));
        }
    }
    entries
}

/// The variables whose names start with `prefix`. It reads only that range of the map, so that a
/// pod with many containers does not cost a pass over all the copies for each.
fn with_prefix<'v>(
    variables: &'v Variables,
    prefix: &str,
) -> impl Iterator<Item = (&'v Vec<u8>, &'v Vec<u8>)> {
    variables
        .range(prefix.as_bytes().to_vec()..)
        .take_while(move |(name, _)| name.starts_with(prefix.as_bytes()))
}

/// Whether the name looks like one that the kubelet sets for a Service, such as `DB_SERVICE_HOST`
/// or `DB_PORT_5432_TCP`. The fetch's other variables may come from its image, which `$(VAR)` does
/// not see.
fn is_service_variable(name: &str) -> bool {
    name.contains("_SERVICE_") || name.contains("_PORT")
}

fn holds_reference(value: &[u8]) -> bool {
    contains(value, SCHEME.as_bytes())
}

#[cfg(test)]
mod tests;
