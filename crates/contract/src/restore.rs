//! Puts a container's environment together from its copies in a fetch container, by the kubelet's rules.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};

use crate::credentials::{CONNECT_HOST, CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN};
use crate::environment::{Variables, label};
use crate::expansion::{self, Token};
use crate::layout::{Part, RESERVED_PREFIX, capture_target};
use crate::reference::SCHEME;
use crate::spec::{ContainerSpec, CopyName, source_prefix};
use crate::value::contains;

pub struct Restored<'a> {
    /// The fetch container's own environment, with all the copies in it.
    process: &'a Variables,
    /// What the container's `envFrom` and `env` define.
    defined: Variables,
    /// The names of those that come from a Secret, in whole or in part.
    secret: BTreeSet<Vec<u8>>,
    /// For each variable, those that `$(VAR)` put into it.
    ingredients: BTreeMap<&'a str, Vec<String>>,
    /// Values from Secrets that are references or were put into one, each with its variable's name.
    /// `op` quotes references in its errors.
    pub hidden: Vec<(String, Vec<u8>)>,
    /// The variables that capture a `$(NAME)` which nothing had defined by then, so that an item still may.
    pub open_captures: Vec<String>,
}

impl<'a> Restored<'a> {
    pub fn new(spec: &ContainerSpec, process: &'a Variables) -> Result<Self> {
        let mut this = Self {
            process,
            defined: Variables::new(),
            secret: BTreeSet::new(),
            ingredients: BTreeMap::new(),
            hidden: Vec::new(),
            open_captures: Vec::new(),
        };
        for source in &spec.env_from {
            for (_, key, value) in with_prefix(process, &source_prefix(source.source)) {
                this.define(
                    [source.prefix.as_bytes(), key].concat(),
                    value.to_vec(),
                    source.is_secret,
                );
            }
        }

        let mut by_position = BTreeMap::new();
        for (name, _, value) in with_prefix(process, &format!("{RESERVED_PREFIX}{}_", spec.name)) {
            if let Some(copy) = str::from_utf8(name).ok().and_then(CopyName::parse) {
                by_position.insert(copy.position, (copy.name, value));
            }
        }
        let composed: BTreeMap<usize, &[Part]> = spec
            .composed
            .iter()
            .map(|(position, parts)| (*position, &parts[..]))
            .collect();
        for (position, (name, text)) in by_position {
            if capture_target(name)
                .is_some_and(|target| !this.defined.contains_key(target.as_bytes()))
            {
                this.open_captures.push(name.into());
            }
            if let Some(parts) = composed.get(&position) {
                let pieces = this.cut(text, parts).with_context(|| {
                    format!(
                        "{}: it was changed after the pod was injected; create the pod again",
                        label(name.as_bytes())
                    )
                })?;
                let used = parts.iter().filter_map(|part| {
                    if let Part::Variable(name) = part {
                        Some(name.clone())
                    } else {
                        None
                    }
                });
                this.ingredients.entry(name).or_default().extend(used);
                let (value, is_secret) = this.join(&pieces);
                this.defined.insert(name.into(), value);
                this.mark(name.into(), is_secret);
            } else {
                this.define(
                    name.into(),
                    text.to_vec(),
                    spec.from_secrets.binary_search(&position).is_ok(),
                );
            }
        }
        Ok(this)
    }

    /// What `$(VAR)` in `text` would give in the container's command.
    pub fn expand(&mut self, text: &str) -> Vec<u8> {
        let pieces: Vec<Piece<'_>> = expansion::tokens(text)
            .map(|token| match token {
                Token::Literal(literal) => Piece::Text(literal.as_bytes()),
                Token::Variable(name) => Piece::Variable(name, is_service_variable(name)),
            })
            .collect();
        self.join(&pieces).0
    }

    /// The names of the variables that `envFrom` and `env` define.
    pub fn names(&self) -> BTreeSet<Vec<u8>> {
        self.defined.keys().cloned().collect()
    }

    /// Those names, but for those that hold any part of a token.
    pub fn names_for_the_app(&self) -> Vec<Vec<u8>> {
        // A shorter text is no secret, and would be found in many values.
        const SHORTEST: usize = 4;
        let (mut withheld, mut pending) =
            (BTreeSet::new(), vec![SERVICE_ACCOUNT_TOKEN, CONNECT_TOKEN]);
        while let Some(name) = pending.pop() {
            if name != CONNECT_HOST && withheld.insert(name.as_bytes()) {
                pending.extend(
                    self.ingredients
                        .get(name)
                        .into_iter()
                        .flatten()
                        .map(String::as_str),
                );
            }
        }
        let texts = withheld
            .iter()
            .filter_map(|name| Some(self.defined.get(*name)?.trim_ascii()));
        let texts: Vec<&[u8]> = texts.filter(|text| text.len() >= SHORTEST).collect();
        let is_safe = |(name, value): &(&Vec<u8>, &Vec<u8>)| {
            !withheld.contains(&name[..]) && !texts.iter().any(|text| contains(value, text))
        };
        self.defined
            .iter()
            .filter(is_safe)
            .map(|(name, _)| name.clone())
            .collect()
    }

    /// The container's variables, over those that the fetch container has for itself, such as a proxy from another webhook.
    pub fn into_variables(self) -> Variables {
        let is_plain = |(name, value): &(&Vec<u8>, &Vec<u8>)| {
            !name.starts_with(RESERVED_PREFIX.as_bytes()) && !holds_reference(value)
        };
        let own = self
            .process
            .iter()
            .filter(is_plain)
            .map(|(name, value)| (name.clone(), value.clone()));
        own.chain(self.defined).collect()
    }

    fn define(&mut self, name: Vec<u8>, value: Vec<u8>, is_secret: bool) {
        if is_secret && holds_reference(&value) {
            self.hidden
                .push((String::from_utf8_lossy(&name).into(), value.clone()));
        }
        self.defined.insert(name.clone(), value);
        self.mark(name, is_secret);
    }

    fn mark(&mut self, name: Vec<u8>, is_secret: bool) {
        if is_secret {
            self.secret.insert(name);
        } else {
            self.secret.remove(&name);
        }
    }

    /// Finds the variables in a copy's `text`. Each is still `$(NAME)`, unless the fetch container has one of that
    /// name too, as it has those of Services. `None` if `parts` do not describe the text.
    fn cut<'t>(&self, mut text: &'t [u8], parts: &'t [Part]) -> Option<Vec<Piece<'t>>> {
        let mut pieces = Vec::new();
        for part in parts {
            match part {
                Part::Literal(length) => {
                    let (literal, rest) = text.split_at_checked(*length)?;
                    pieces.push(Piece::Text(literal));
                    text = rest;
                }
                Part::Variable(name) => {
                    let unexpanded = text.strip_prefix(format!("$({name})").as_bytes());
                    pieces.push(Piece::Variable(name, unexpanded.is_none()));
                    text = unexpanded
                        .or_else(|| text.strip_prefix(&self.process.get(name.as_bytes())?[..]))?;
                }
            }
        }
        text.is_empty().then_some(pieces)
    }

    /// Returns the text, and whether a Secret had a part in it.
    fn join(&mut self, pieces: &[Piece<'_>]) -> (Vec<u8>, bool) {
        let (mut joined, mut from_secrets) = (Vec::new(), BTreeSet::new());
        for piece in pieces {
            match *piece {
                Piece::Text(text) => joined.extend_from_slice(text),
                Piece::Variable(name, is_shared) => {
                    let shared = || {
                        self.process
                            .get(name.as_bytes())
                            .filter(|_| is_shared && !name.starts_with(RESERVED_PREFIX))
                    };
                    match self.defined.get(name.as_bytes()).or_else(shared) {
                        Some(value) => joined.extend_from_slice(value),
                        None => joined.extend_from_slice(format!("$({name})").as_bytes()),
                    }
                    from_secrets.extend(self.secret.contains(name.as_bytes()).then_some(name));
                }
            }
        }
        if holds_reference(&joined) {
            let value = |name: &&str| {
                (
                    capture_target(name).unwrap_or(name).into(),
                    self.defined[name.as_bytes()].clone(),
                )
            };
            self.hidden.extend(from_secrets.iter().map(value));
        }
        (joined, !from_secrets.is_empty())
    }
}

enum Piece<'a> {
    Text(&'a [u8]),
    /// A name, and whether the kubelet gives every container of the pod a variable of that name.
    Variable(&'a str, bool),
}

/// The rest of a process's environment comes from its image, which `$(VAR)` does not see.
fn is_service_variable(name: &str) -> bool {
    name.contains("_SERVICE_") || name.contains("_PORT")
}

/// Each name, what follows `prefix` in it, and its value.
fn with_prefix<'v>(
    variables: &'v Variables,
    prefix: &str,
) -> impl Iterator<Item = (&'v [u8], &'v [u8], &'v [u8])> {
    let from_there = variables.range(prefix.as_bytes().to_vec()..);
    from_there.map_while(move |(name, value)| {
        Some((&name[..], name.strip_prefix(prefix.as_bytes())?, &value[..]))
    })
}

fn holds_reference(value: &[u8]) -> bool {
    contains(value, SCHEME.as_bytes())
}

#[cfg(test)]
mod tests;
