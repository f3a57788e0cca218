//! Finds the secrets in a container's variables and arguments.
//!
//! The fetch uses this to learn which references to read, and `op-launch exec` uses it to put the
//! values in place. Both run the same code, so they cannot disagree on where a reference is.
//!
//! Most values can be read by themselves, as [`crate::value`] describes. A value that uses
//! `$(VAR)` cannot, because the kubelet has already expanded it:
//!
//! ```text
//! In the pod's spec    PASSWORD=op://shop/db/password
//!                      URL=postgres://app:$(PASSWORD)@db
//! In the container     URL=postgres://app:op://shop/db/password@db
//! In the layout        ["URL", [15, "PASSWORD", 3]]
//! ```
//!
//! The [`Layout`] says that `URL` has 15 bytes of plain text, then the text of `PASSWORD`, and then
//! 3 more bytes. So the pieces of `URL` are `postgres://app:`, the pieces of `PASSWORD`, and `@db`.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use anyhow::{Context, Result, bail, ensure};

use crate::layout::{
    LAYOUT_VARIABLE, LAYOUT_VERSION, LAYOUT_VERSION_WITH_LITERAL, Layout, Part, capture_target,
};
use crate::literal;
use crate::reference::SCHEME;
use crate::saved::SavedValues;
use crate::value::{self, Piece};
use crate::wildcard;

/// The values of environment variables, by name. Neither has to be UTF-8.
pub type Variables = BTreeMap<Vec<u8>, Vec<u8>>;

/// Collects what [`std::env::vars_os`] returns.
pub fn variables(all: impl Iterator<Item = (OsString, OsString)>) -> Variables {
    all.map(|(name, value)| (name.into_vec(), value.into_vec()))
        .collect()
}

/// How a message names a variable.
pub fn label(name: &[u8]) -> String {
    format!("variable {}", String::from_utf8_lossy(name))
}

/// A container's variables, and where the secrets go in them.
pub struct Environment<'a> {
    variables: &'a Variables,
    /// What the fetch saved. It is `None` before the fetch.
    saved: Option<&'a SavedValues<'a>>,
    /// The parts of each argument that uses `$(VAR)`, with its index at the time of injection.
    argument_layouts: Vec<(usize, Vec<Part>)>,
    /// The pieces of each variable that needs more than to be passed on as it is.
    ///
    /// Most of these variables hold a reference. The others are a single [`Piece::Text`], which is
    /// never searched for references, even where `$(VAR)` puts it into another value. That text is
    /// a field of an item, the first value of an outdated variable, or the value of a
    /// [`literal`] variable that looks like part of a reference.
    pub secrets: BTreeMap<&'a [u8], Vec<Piece<'a>>>,
    /// The variables that the layout puts into other variables, apart from those in `secrets`.
    /// They hold no reference, but they may come from a Secret and be part of a reference.
    pub plain_ingredients: BTreeSet<&'a [u8]>,
    /// The variables that cannot be filled in from what the fetch saved, usually because a
    /// `ConfigMap` or Secret has been given a new reference since then.
    ///
    /// The flag is true if the variable existed at the time of the fetch. `secrets` then has the
    /// value that the variable had at that time, and otherwise has empty text.
    pub outdated: BTreeMap<&'a [u8], bool>,
}

/// A stretch of an expanded value or argument.
enum ValueSpan<'s, 'a> {
    /// Text as written, with the values of any plain variables in it.
    Plain(&'a [u8]),
    /// The place of one variable in [`Environment::secrets`], with that variable's pieces.
    Secret(&'s [Piece<'a>]),
}

impl<'a> Environment<'a> {
    /// Reads the variables before the fetch, to learn which references they hold.
    pub fn read(variables: &'a Variables) -> Result<Self> {
        Self::new(variables, None)
    }

    /// Reads the variables after the fetch.
    ///
    /// They may differ from those that the fetch saw. Whenever the kubelet restarts a container, it
    /// reads `ConfigMap`s and Secrets again, but it does not run the fetch again.
    pub fn read_after(variables: &'a Variables, saved: &'a SavedValues<'a>) -> Result<Self> {
        Self::new(variables, Some(saved))
    }

    fn new(variables: &'a Variables, saved: Option<&'a SavedValues<'a>>) -> Result<Self> {
        let layout = read_layout(variables)?;
        let literal_patterns = layout.literal.unwrap_or_else(default_literal_patterns);
        let mut environment = Self {
            variables,
            saved,
            argument_layouts: layout.args,
            secrets: BTreeMap::new(),
            plain_ingredients: BTreeSet::new(),
            outdated: BTreeMap::new(),
        };
        // A composed variable takes its pieces from the variables that it uses, so it comes second.
        environment.read_simple_variables(&layout.env, &literal_patterns)?;
        environment.read_composed_variables(&layout.env, &literal_patterns)?;
        environment.find_plain_ingredients(&layout.env);
        Ok(environment)
    }

    /// Reads the variables whose pieces do not depend on other variables.
    fn read_simple_variables(
        &mut self,
        composed: &[(String, Vec<Part>)],
        literal_patterns: &[String],
    ) -> Result<()> {
        let composed_names: BTreeSet<&[u8]> =
            composed.iter().map(|(name, _)| name.as_bytes()).collect();
        for (name, text) in self.variables {
            if name == LAYOUT_VARIABLE.as_bytes() {
                continue;
            }
            if let Some(field) = self.value_from_item(name) {
                self.secrets.insert(name, vec![Piece::Text(field)]);
            } else if is_literal(name, literal_patterns) {
                if literal::has_syntax(text) {
                    self.secrets.insert(name, vec![Piece::Text(text)]);
                }
            } else if !composed_names.contains(name.as_slice()) {
                self.add_variable(name, value::whole(text).map_err(Into::into))?;
            }
        }
        Ok(())
    }

    /// Reads the variables that use `$(VAR)`. The layout lists each after the variables it uses.
    fn read_composed_variables(
        &mut self,
        composed: &[(String, Vec<Part>)],
        literal_patterns: &[String],
    ) -> Result<()> {
        for (name, parts) in composed {
            if let Some((name, text)) = self.variables.get_key_value(name.as_bytes())
                && !is_literal(name, literal_patterns)
            {
                self.add_variable(name, self.pieces_of_composed_value(text, parts))?;
            }
        }
        Ok(())
    }

    fn find_plain_ingredients(&mut self, composed: &[(String, Vec<Part>)]) {
        for part in composed.iter().flat_map(|(_, parts)| parts) {
            if let Part::Variable(name) = part
                && let Some((name, _)) = self.variables.get_key_value(name.as_bytes())
                && !self.secrets.contains_key(name.as_slice())
            {
                self.plain_ingredients.insert(name);
            }
        }
    }

    /// The value that `env-from-item` gives to this variable.
    fn value_from_item(&self, name: &[u8]) -> Option<&'a [u8]> {
        self.saved?.from_items.get(name).copied()
    }

    /// Records the outcome of reading one variable.
    fn add_variable(&mut self, name: &'a [u8], pieces: Result<Vec<Piece<'a>>>) -> Result<()> {
        // An edit of a ConfigMap or Secret must not keep a restarted app from starting. So a value
        // that cannot be read or filled in gives way to the value that the app first had.
        if let Some(saved) = self.saved
            && let Some(first_values) = &saved.by_variable
            && !matches!(&pieces, Ok(pieces) if value::fill(pieces, &saved.by_reference).is_ok())
        {
            let first_value = first_values.get(name).copied();
            self.outdated.insert(name, first_value.is_some());
            self.secrets
                .insert(name, vec![Piece::Text(first_value.unwrap_or_default())]);
            return Ok(());
        }

        let pieces = pieces.with_context(|| label(name))?;
        let is_plain = matches!(pieces[..], [Piece::Text(text)] if text == self.variables[name]);
        if !is_plain {
            self.secrets.insert(name, pieces);
        }
        Ok(())
    }

    fn pieces_of_composed_value(&self, text: &'a [u8], parts: &[Part]) -> Result<Vec<Piece<'a>>> {
        // Plain variables may be parts of a reference, as in `op://$(VAULT)/db/password`.
        if !self.uses_secret(parts) {
            return Ok(value::whole(text)?);
        }
        let Some(spans) = self.split_at_secrets(text, parts) else {
            // A single part is also how the layout describes an optional `valueFrom`, which leaves
            // an earlier definition in force only if its key is missing. If the text is not that
            // of the earlier definition, nothing was put into it, and it can be read by itself.
            ensure!(
                parts.len() == 1,
                "it was changed after the pod was injected; create the pod again"
            );
            return Ok(value::whole(text)?);
        };

        let mut pieces = Vec::new();
        for span in spans {
            match span {
                ValueSpan::Plain(plain) => {
                    if pieces.is_empty() && plain.starts_with(SCHEME.as_bytes()) {
                        bail!("a reference cannot be built from another secret");
                    }
                    pieces.extend(value::embedded(plain)?);
                }
                ValueSpan::Secret(secret) => pieces.extend(secret),
            }
        }
        Ok(pieces)
    }

    /// The pieces of each argument that holds a secret, by its index in `argv`.
    ///
    /// The indexes in the layout cannot be trusted. Another webhook may have shifted the app's
    /// arguments, and a probe has another command line altogether. So an argument counts only if
    /// its text fits the parts that the layout gives.
    pub fn arguments<'s>(&'s self, argv: &'s [Vec<u8>]) -> BTreeMap<usize, Vec<Piece<'s>>> {
        let mut found = BTreeMap::new();
        // The arguments that are still in place go first, so that a shifted argument with the same
        // shape cannot claim one of them.
        let mut shifted = Vec::new();
        for (index, parts) in self.arguments_with_secrets() {
            if let Some(text) = argv.get(*index)
                && let Some(pieces) = self.pieces_of_argument(text, parts)
            {
                found.insert(*index, pieces);
            } else {
                shifted.push(parts);
            }
        }
        for parts in shifted {
            for (index, text) in argv.iter().enumerate() {
                if !found.contains_key(&index)
                    && let Some(pieces) = self.pieces_of_argument(text, parts)
                {
                    found.insert(index, pieces);
                    break;
                }
            }
        }
        found
    }

    /// Returns `None` if `text` does not fit `parts`. An argument gets secrets only by `$(VAR)`, so
    /// its plain text is not searched for references.
    fn pieces_of_argument<'s>(&'s self, text: &'s [u8], parts: &[Part]) -> Option<Vec<Piece<'s>>> {
        let mut pieces = Vec::new();
        for span in self.split_at_secrets(text, parts)? {
            match span {
                ValueSpan::Plain(plain) => pieces.push(Piece::Text(plain)),
                ValueSpan::Secret(secret) => pieces.extend(secret),
            }
        }
        Some(pieces)
    }

    /// The index of an argument that should get a secret, but was edited after the injection and so
    /// no longer fits the layout. The app would take the reference in it for the secret.
    ///
    /// `found` is what [`arguments`](Self::arguments) returned.
    pub fn missed_argument(
        &self,
        argv: &[Vec<u8>],
        found: &BTreeMap<usize, Vec<Piece<'_>>>,
    ) -> Option<usize> {
        if found.len() >= self.arguments_with_secrets().count() {
            return None;
        }
        let unresolved_texts: BTreeSet<&[u8]> = self
            .arguments_with_secrets()
            .flat_map(|(_, parts)| self.unresolved_texts(parts))
            .collect();
        for (index, argument) in argv.iter().enumerate() {
            if !found.contains_key(&index)
                && unresolved_texts
                    .iter()
                    .any(|text| value::contains(argument, text))
            {
                return Some(index);
            }
        }
        None
    }

    fn arguments_with_secrets(&self) -> impl Iterator<Item = &(usize, Vec<Part>)> {
        self.argument_layouts
            .iter()
            .filter(|(_, parts)| self.uses_secret(parts))
    }

    fn uses_secret(&self, parts: &[Part]) -> bool {
        self.unresolved_texts(parts).next().is_some()
    }

    /// The text that the kubelet gave to each variable in `parts` that is in [`Self::secrets`].
    fn unresolved_texts(&self, parts: &[Part]) -> impl Iterator<Item = &'a [u8]> {
        parts.iter().filter_map(|part| match part {
            Part::Variable(name) if self.secrets.contains_key(name.as_bytes()) => {
                Some(self.variables[name.as_bytes()].as_slice())
            }
            _ => None,
        })
    }

    /// Splits `text` where the kubelet put in a variable that is in [`Self::secrets`]. Returns
    /// `None` if `text` does not fit `parts`.
    fn split_at_secrets<'t>(&self, text: &'t [u8], parts: &[Part]) -> Option<Vec<ValueSpan<'_, 't>>>
    where
        'a: 't,
    {
        let mut spans = Vec::new();
        let mut plain_start = 0;
        let mut offset: usize = 0;
        for part in parts {
            match part {
                Part::Literal(length) => offset = offset.checked_add(*length)?,
                Part::Variable(name) => {
                    let value = self.variables.get(name.as_bytes())?;
                    if !text.get(offset..)?.starts_with(value) {
                        return None;
                    }
                    if let Some(secret) = self.secrets.get(name.as_bytes()) {
                        spans.push(ValueSpan::Plain(&text[plain_start..offset]));
                        spans.push(ValueSpan::Secret(secret));
                        plain_start = offset + value.len();
                    }
                    offset += value.len();
                }
            }
        }
        if offset != text.len() {
            return None;
        }
        spans.push(ValueSpan::Plain(&text[plain_start..]));
        Some(spans)
    }
}

/// A container that has no layout is given an empty one.
fn read_layout(variables: &Variables) -> Result<Layout> {
    let Some(json) = variables.get(LAYOUT_VARIABLE.as_bytes()) else {
        return Ok(Layout::default());
    };
    match serde_json::from_slice::<Layout>(json) {
        Ok(layout) if matches!(layout.version, LAYOUT_VERSION | LAYOUT_VERSION_WITH_LITERAL) => {
            Ok(layout)
        }
        _ => bail!("{LAYOUT_VARIABLE} is in a format that this op-launch does not know"),
    }
}

fn default_literal_patterns() -> Vec<String> {
    literal::DEFAULT_PATTERNS
        .iter()
        .map(ToString::to_string)
        .collect()
}

/// A capture holds the text of its target, so it is literal if its target is.
fn is_literal(name: &[u8], patterns: &[String]) -> bool {
    let Ok(name) = str::from_utf8(name) else {
        return false;
    };
    wildcard::matches_any(patterns, capture_target(name).unwrap_or(name))
}

#[cfg(test)]
mod tests;
