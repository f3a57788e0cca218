//! Finds the secrets in a container's environment and arguments. Fetch and exec read them alike.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use anyhow::{Context, Result, bail, ensure};

use crate::layout::{
    LAYOUT_VARIABLE, LAYOUT_VERSION, LAYOUT_VERSION_WITH_LITERAL, Layout, Part, capture_target,
};
use crate::literal;
use crate::reference::SCHEME;
use crate::saved::Saved;
use crate::value::{Piece, contains, embedded, fill, whole};

pub type Variables = BTreeMap<Vec<u8>, Vec<u8>>;

pub fn variables(all: impl Iterator<Item = (OsString, OsString)>) -> Variables {
    all.map(|(name, value)| (name.into_vec(), value.into_vec()))
        .collect()
}

pub fn label(name: &[u8]) -> String {
    format!("variable {}", String::from_utf8_lossy(name))
}

pub struct Environment<'a> {
    variables: &'a Variables,
    saved: Option<&'a Saved<'a>>,
    args: Vec<(usize, Vec<Part>)>,
    /// The variables that hold a reference, or text that only looks like one.
    pub secrets: BTreeMap<&'a [u8], Vec<Piece<'a>>>,
    /// The other variables that `$(VAR)` put into env values, where one of them may come from a Secret.
    pub plain_ingredients: BTreeSet<&'a [u8]>,
    /// The variables that now hold a reference that was not fetched. Each has its earlier value in `secrets`, and says
    /// whether it had one.
    pub outdated: BTreeMap<&'a [u8], bool>,
}

impl<'a> Environment<'a> {
    /// Before the fetch.
    pub fn read(variables: &'a Variables) -> Result<Self> {
        Self::new(variables, None)
    }

    /// At any start after it. The kubelet reads `ConfigMap`s and Secrets anew for each, but does not run the fetch again.
    pub fn read_after(variables: &'a Variables, saved: &'a Saved<'a>) -> Result<Self> {
        Self::new(variables, Some(saved))
    }

    fn new(variables: &'a Variables, saved: Option<&'a Saved<'a>>) -> Result<Self> {
        let layout = match variables.get(LAYOUT_VARIABLE.as_bytes()) {
            Some(json) => serde_json::from_slice::<Layout>(json)
                .ok()
                .filter(|layout| {
                    [LAYOUT_VERSION, LAYOUT_VERSION_WITH_LITERAL].contains(&layout.version)
                })
                .with_context(|| {
                    format!("{LAYOUT_VARIABLE} is in a format that this op-launch does not know")
                })?,
            None => Layout::default(),
        };
        let mut this = Self {
            variables,
            saved,
            outdated: BTreeMap::new(),
            args: layout.args,
            secrets: BTreeMap::new(),
            plain_ingredients: BTreeSet::new(),
        };
        let composed: BTreeSet<&[u8]> =
            layout.env.iter().map(|(name, _)| name.as_bytes()).collect();
        let patterns = layout.literal.unwrap_or_else(|| {
            literal::DEFAULT_PATTERNS
                .iter()
                .map(|pattern| (*pattern).into())
                .collect()
        });
        let is_literal = |name: &[u8]| {
            str::from_utf8(name).is_ok_and(|name| {
                literal::is_among(&patterns, capture_target(name).unwrap_or(name))
            })
        };
        for (name, text) in variables
            .iter()
            .filter(|(name, _)| *name != LAYOUT_VARIABLE.as_bytes())
        {
            if let Some(value) = saved.and_then(|saved| saved.from_items.get(&name[..])) {
                this.secrets.insert(name, vec![Piece::Text(value)]);
            } else if is_literal(name) {
                // As one piece, it is not searched where `$(VAR)` puts it either.
                this.secrets.extend(
                    literal::has_syntax(text).then(|| (&name[..], vec![Piece::Text(text)])),
                );
            } else if !composed.contains(&name[..]) {
                this.keep(name, whole(text).map_err(Into::into))?;
            }
        }
        for (name, parts) in &layout.env {
            if let Some((name, text)) = variables
                .get_key_value(name.as_bytes())
                .filter(|(name, _)| !is_literal(name))
            {
                this.keep(name, this.value(text, parts))?;
            }
        }
        for part in layout.env.iter().flat_map(|(_, parts)| parts) {
            if let Part::Variable(name) = part
                && let Some((name, _)) = variables.get_key_value(name.as_bytes())
                && !this.secrets.contains_key(&name[..])
            {
                this.plain_ingredients.insert(name);
            }
        }
        Ok(this)
    }

    fn keep(&mut self, name: &'a [u8], pieces: Result<Vec<Piece<'a>>>) -> Result<()> {
        if let Some(Saved {
            by_reference,
            by_variable: Some(earlier),
            ..
        }) = self.saved
            && !pieces
                .as_ref()
                .is_ok_and(|pieces| fill(pieces, by_reference).is_ok())
        {
            self.outdated.insert(name, earlier.contains_key(name));
            self.secrets.insert(
                name,
                vec![Piece::Text(earlier.get(name).copied().unwrap_or_default())],
            );
            return Ok(());
        }
        let pieces = pieces.with_context(|| label(name))?;
        let is_as_written =
            matches!(pieces[..], [Piece::Text(text)] if text == self.variables[name]);
        if !is_as_written {
            self.secrets.insert(name, pieces);
        }
        Ok(())
    }

    fn value(&self, text: &'a [u8], parts: &[Part]) -> Result<Vec<Piece<'a>>> {
        if self.secrets_in(parts).next().is_none() {
            return Ok(whole(text)?);
        }
        let Some(spans) = self.cut(text, parts) else {
            // One variable alone says only "the same as that, if equal". Nothing is ambiguous if it is not.
            ensure!(
                parts.len() == 1,
                "it was changed after the pod was injected; create the pod again"
            );
            return Ok(whole(text)?);
        };
        let mut pieces = Vec::new();
        for span in spans {
            match span {
                Span::Plain(plain) if pieces.is_empty() && plain.starts_with(SCHEME.as_bytes()) => {
                    bail!("a reference cannot be built from another secret")
                }
                Span::Plain(plain) => pieces.extend(embedded(plain)?),
                Span::Secret(secret) => pieces.extend(secret),
            }
        }
        Ok(pieces)
    }

    /// The arguments that hold a secret, by index. A probe's command line is not the one that the layout describes, and
    /// another webhook may have shifted the app's, so each is recognised by its text.
    pub fn arguments<'s>(&'s self, argv: &'s [Vec<u8>]) -> BTreeMap<usize, Vec<Piece<'s>>> {
        let pieces_at = |index: usize, parts: &[Part]| {
            let pieces =
                self.cut(argv.get(index)?, parts)?
                    .into_iter()
                    .flat_map(|span| match span {
                        Span::Plain(plain) => vec![Piece::Text(plain)],
                        Span::Secret(secret) => secret.to_vec(),
                    });
            Some((index, pieces.collect()))
        };
        let (mut found, mut shifted) = (BTreeMap::new(), Vec::new());
        for (index, parts) in self
            .args
            .iter()
            .filter(|(_, parts)| self.secrets_in(parts).next().is_some())
        {
            match pieces_at(*index, parts) {
                Some(in_place) => found.extend([in_place]),
                None => shifted.push(parts),
            }
        }
        for parts in shifted {
            let mut others = (0..argv.len()).filter(|index| !found.contains_key(index));
            let elsewhere = others.find_map(|index| pieces_at(index, parts));
            found.extend(elsewhere);
        }
        found
    }

    /// An argument that was to hold a secret, but has been edited so that [`arguments`](Self::arguments) missed it.
    pub fn missed_argument(
        &self,
        argv: &[Vec<u8>],
        found: &BTreeMap<usize, Vec<Piece<'_>>>,
    ) -> Option<usize> {
        let expected = self
            .args
            .iter()
            .filter(|(_, parts)| self.secrets_in(parts).next().is_some());
        if found.len() >= expected.clone().count() {
            return None;
        }
        let texts: BTreeSet<&[u8]> = expected
            .flat_map(|(_, parts)| self.secrets_in(parts))
            .collect();
        (0..argv.len()).find(|index| {
            !found.contains_key(index) && texts.iter().any(|text| contains(&argv[*index], text))
        })
    }

    /// The unresolved text of those variables among `parts` that hold secrets.
    fn secrets_in(&self, parts: &[Part]) -> impl Iterator<Item = &'a [u8]> {
        parts.iter().filter_map(|part| match part {
            Part::Variable(name) if self.secrets.contains_key(name.as_bytes()) => {
                Some(&self.variables[name.as_bytes()][..])
            }
            _ => None,
        })
    }

    /// Cuts `text` at the variables that hold secrets. `None` if `parts` do not describe it.
    fn cut<'t>(&self, text: &'t [u8], parts: &[Part]) -> Option<Vec<Span<'t, '_, 'a>>> {
        let mut spans = Vec::new();
        let (mut plain_from, mut at) = (0, 0_usize);
        for part in parts {
            match part {
                Part::Literal(length) => at = at.checked_add(*length)?,
                Part::Variable(name) => {
                    let value = self.variables.get(name.as_bytes())?;
                    text.get(at..)?.starts_with(value).then_some(())?;
                    if let Some(secret) = self.secrets.get(name.as_bytes()) {
                        spans.extend([Span::Plain(&text[plain_from..at]), Span::Secret(secret)]);
                        plain_from = at + value.len();
                    }
                    at += value.len();
                }
            }
        }
        spans.push(Span::Plain(&text[plain_from..]));
        (at == text.len()).then_some(spans)
    }
}

enum Span<'t, 's, 'a> {
    Plain(&'t [u8]),
    Secret(&'s [Piece<'a>]),
}

#[cfg(test)]
mod tests;
