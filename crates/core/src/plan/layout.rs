//! Describes to `op-launch` how env values and arguments are built from `$(VAR)`.
//!
//! The description holds only lengths and the names inside `$(…)` (see [`Layout`]), so the rest of
//! a value or command stays out of the patch.

use std::borrow::Cow;
use std::collections::HashMap;

use op_contract::layout::{
    LAYOUT_VARIABLE, LAYOUT_VERSION, LAYOUT_VERSION_WITH_LITERAL, Layout, Part, RESERVED_PREFIX,
    capture_name,
};
use op_contract::reference::SCHEME;
use op_contract::{expansion, literal};

use super::env::EnvEntry;
use super::variable_names::{self, Imported};
use crate::message::{Denial, DenialReason};
use crate::settings::options::{MAX_VALUE_BYTES, Options};
use crate::targets::Target;

/// `argv` is the app's own command line, before the kubelet expands it. It is `None` if another
/// webhook has hidden it in a script.
pub fn describe<'a>(
    target: &Target<'_>,
    argv: Option<&[Cow<'_, str>]>,
    env: &mut Vec<EnvEntry<'a>>,
) -> Result<(), Denial> {
    let is_ours = |entry: &EnvEntry<'_>| entry.name.starts_with(RESERVED_PREFIX);
    if argv.is_none() && env.iter().any(is_ours) {
        return Ok(());
    }
    // Credentials come and go between passes, so positions are counted without them.
    let is_counted =
        |entry: &EnvEntry<'_>| !is_ours(entry) && !target.holds_credential(&entry.name);
    let own: Vec<&EnvEntry<'a>> = env.iter().filter(|entry| is_counted(entry)).collect();
    let wanted = Composer::new(&own, target)
        .entries(argv.unwrap_or_default())
        .ok_or_else(|| {
            let message = "its env and args use $(VAR) too often to describe in 120 KiB; use fewer";
            Denial::about(target.name(), DenialReason::TooLarge, message)
        })?;

    let mut position = 0;
    let present = env.iter().filter_map(|entry| {
        position += usize::from(is_counted(entry));
        is_ours(entry).then_some((position, entry))
    });
    if present.eq(wanted.iter().map(|(position, entry)| (*position, entry))) {
        return Ok(());
    }
    let mut wanted = wanted.into_iter().peekable();
    let mut position = 0;
    for entry in std::mem::take(env)
        .into_iter()
        .filter(|entry| !is_ours(entry))
    {
        if is_counted(&entry) {
            while let Some((_, ours)) = wanted.next_if(|(in_front, _)| *in_front == position) {
                env.push(ours);
            }
            position += 1;
        }
        env.push(entry);
    }
    env.extend(wanted.map(|(_, ours)| ours));
    Ok(())
}

/// What `$(NAME)` stands for at some point in `env`.
#[derive(Default)]
struct Definition {
    may_hold_secret: bool,
    /// A variable of the running container that is sure to hold the same text.
    holder: Option<String>,
    /// Set if it is composed, perhaps of secrets.
    parts: Option<Vec<Part>>,
}

struct Composer<'e, 'a> {
    env: &'e [&'e EnvEntry<'a>],
    options: &'e Options<'e>,
    imported: Imported,
    defined: HashMap<&'e str, Definition>,
    layout: Layout,
    /// The least that the parts made so far take as JSON.
    bytes: usize,
    /// Each with the number of the container's entries in front of it.
    added: Vec<(usize, EnvEntry<'static>)>,
}

impl<'e, 'a> Composer<'e, 'a> {
    fn new(env: &'e [&'e EnvEntry<'a>], target: &'e Target<'e>) -> Self {
        let literal: Option<Vec<String>> = target
            .options
            .literal
            .as_ref()
            .map(|patterns| patterns.iter().map(|pattern| (*pattern).into()).collect());
        let version = if literal.is_some() {
            LAYOUT_VERSION_WITH_LITERAL
        } else {
            LAYOUT_VERSION
        };
        Self {
            env,
            options: &target.options,
            imported: Imported::with_items(target),
            defined: HashMap::new(),
            layout: Layout {
                version,
                literal,
                env: Vec::new(),
                args: Vec::new(),
            },
            bytes: 0,
            added: Vec::new(),
        }
    }

    /// The entries to add: captures, then the layout. `None` if the layout is too long.
    fn entries(mut self, argv: &'e [Cow<'_, str>]) -> Option<Vec<(usize, EnvEntry<'static>)>> {
        let env = self.env;
        let mut texts = env
            .iter()
            .filter_map(|entry| entry.text())
            .chain(argv.iter().map(|word| &**word));
        if !texts.any(|text| text.contains("$(")) && self.layout.literal.is_none() {
            return Some(Vec::new());
        }
        let last: HashMap<&str, usize> = env
            .iter()
            .enumerate()
            .map(|(index, entry)| (&*entry.name, index))
            .collect();
        for (position, entry) in env.iter().enumerate() {
            let parts = match entry.text() {
                Some(text) => self.parts(text, position),
                // An optional `valueFrom` may define nothing, and leave an earlier composition in force.
                None if self
                    .defined
                    .get(&*entry.name)
                    .is_some_and(|earlier| earlier.parts.is_some()) =>
                {
                    Some(vec![Part::Variable(self.holder(&entry.name, position))])
                }
                None => None,
            };
            let is_last = last[&*entry.name] == position;
            if is_last {
                self.layout
                    .env
                    .extend(parts.clone().map(|parts| (entry.name.to_string(), parts)));
            }
            // Behind such a `valueFrom`, the process may also see the image's `ENV`, which the kubelet does not.
            let holder = (is_last && entry.text().is_some()).then(|| entry.name.to_string());
            let may_hold_secret = entry.text().is_none_or(|text| {
                text.contains(SCHEME)
                    || text.contains("$(")
                    || (literal::has_syntax(text.as_bytes())
                        && self.options.is_literal(&entry.name))
            });
            self.defined.insert(
                &entry.name,
                Definition {
                    may_hold_secret,
                    holder,
                    parts,
                },
            );
        }
        for (index, word) in argv.iter().enumerate() {
            let parts = self.parts(word, env.len());
            self.layout.args.extend(parts.map(|parts| (index, parts)));
        }
        if self.bytes > MAX_VALUE_BYTES {
            return None;
        }
        if !self.layout.env.is_empty()
            || !self.layout.args.is_empty()
            || self.layout.literal.is_some()
        {
            let json = serde_json::to_string(&self.layout)
                .ok()
                .filter(|json| json.len() <= MAX_VALUE_BYTES)?;
            self.added.push((
                env.len(),
                EnvEntry::literal(LAYOUT_VARIABLE, expansion::escape(&json).into_owned()),
            ));
        }
        Some(self.added)
    }

    /// `None` if no secret can be part of `text`.
    fn parts(&mut self, text: &'e str, position: usize) -> Option<Vec<Part>> {
        let may_hold_secret = |name: &str| match self.defined.get(name) {
            Some(definition) => definition.may_hold_secret,
            None => self.imported.may_include(name),
        };
        if !expansion::variables(text).any(may_hold_secret) {
            return None;
        }
        Some(variable_names::parts(text, |name| {
            // Past the limit the result is thrown away, and need not grow.
            let is_variable = self.bytes <= MAX_VALUE_BYTES
                && (self.defined.contains_key(name) || self.imported.may_be_defined(name));
            is_variable.then(|| {
                self.bytes += name.len() + r#""","#.len();
                self.holder(name, position)
            })
        }))
    }

    /// Where no variable is sure to hold what `$(name)` gives here, one is added to capture it.
    fn holder(&mut self, name: &'e str, position: usize) -> String {
        let may_hold_secret = self.imported.may_include(name);
        let definition = self.defined.entry(name).or_insert(Definition {
            may_hold_secret,
            ..Definition::default()
        });
        let holder = definition.holder.get_or_insert_with(|| {
            let capture = capture_name(self.added.len(), name);
            self.added.push((
                position,
                EnvEntry::literal(capture.clone(), format!("$({name})")),
            ));
            self.layout.env.extend(
                definition
                    .parts
                    .clone()
                    .map(|parts| (capture.clone(), parts)),
            );
            capture
        });
        holder.clone()
    }
}
