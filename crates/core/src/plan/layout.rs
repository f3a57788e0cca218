//! Tells `op-launch` how an app's env values and arguments are built from `$(VAR)`.
//!
//! The kubelet expands `$(PASSWORD)` to a reference, and `op-launch` must then find that reference
//! in the expanded text. The [`Layout`] says where it lies. It holds only lengths and variable
//! names, so the rest of a value or command stays out of the patch.
//!
//! A layout can only name a variable that the running container still has with the same text. If a
//! variable is redefined later, or may not exist, a *capture* is added: a variable of ours whose
//! value is `$(NAME)`, at the position in `env` where that text is needed.

use std::borrow::Cow;
use std::collections::HashMap;

use op_contract::diagnostic::Diagnostic;
use op_contract::layout::{
    LAYOUT_VARIABLE, LAYOUT_VERSION, LAYOUT_VERSION_WITH_LITERAL, Layout, Part, RESERVED_PREFIX,
    capture_name,
};
use op_contract::reference::SCHEME;
use op_contract::{expansion, literal};

use super::env::EnvEntry;
use super::variable_names::{self, ImportedNames};
use crate::codes;
use crate::message::{Denial, DenialReason};
use crate::settings::options::{MAX_VALUE_BYTES, Options};
use crate::targets::Target;

/// One of our entries in the app's env: a capture, or the layout itself.
struct OurEntry {
    /// The number of the app's own entries that come before this one.
    position: usize,
    entry: EnvEntry<'static>,
}

/// Makes the captures and the layout in `env` current.
///
/// `argv` is the app's command line before the kubelet expands it. It is `None` if another webhook
/// has moved the command into a script, and the layout of an earlier pass then stays.
pub fn update(
    target: &Target<'_>,
    argv: Option<&[Cow<'_, str>]>,
    env: &mut Vec<EnvEntry<'_>>,
) -> Result<(), Denial> {
    if argv.is_none() && env.iter().any(is_ours) {
        return Ok(());
    }
    let own: Vec<&EnvEntry<'_>> = env.iter().filter(|entry| is_own(target, entry)).collect();
    let Some(wanted) = LayoutBuilder::new(&own, target).build(argv.unwrap_or_default()) else {
        let cause = "its env and args use $(VAR) too often to describe in 120 KiB";
        let diagnostic = Diagnostic::new(codes::POD_TOO_LARGE, cause)
            .with_remedy("use fewer")
            .in_container(target.name());
        return Err(DenialReason::TooLarge.deny(diagnostic));
    };
    if !has_exactly(target, env, &wanted) {
        replace_our_entries(target, env, wanted);
    }
    Ok(())
}

fn is_ours(entry: &EnvEntry<'_>) -> bool {
    entry.name.starts_with(RESERVED_PREFIX)
}

/// Whether the entry counts for an [`OurEntry::position`]. Credentials do not, because the first
/// pass sees them in the app and a later pass does not.
fn is_own(target: &Target<'_>, entry: &EnvEntry<'_>) -> bool {
    !is_ours(entry) && !target.token_parts.is_credential_or_part(&entry.name)
}

/// Whether `env` already has the wanted entries at their positions, and no others of ours.
fn has_exactly(target: &Target<'_>, env: &[EnvEntry<'_>], wanted: &[OurEntry]) -> bool {
    let mut present = Vec::new();
    let mut position = 0;
    for entry in env {
        if is_ours(entry) {
            present.push((position, entry));
        } else if is_own(target, entry) {
            position += 1;
        }
    }
    present
        .into_iter()
        .eq(wanted.iter().map(|ours| (ours.position, &ours.entry)))
}

fn replace_our_entries(target: &Target<'_>, env: &mut Vec<EnvEntry<'_>>, wanted: Vec<OurEntry>) {
    let mut wanted = wanted.into_iter().peekable();
    let mut position = 0;
    for entry in std::mem::take(env)
        .into_iter()
        .filter(|entry| !is_ours(entry))
    {
        if is_own(target, &entry) {
            while let Some(ours) = wanted.next_if(|ours| ours.position == position) {
                env.push(ours.entry);
            }
            position += 1;
        }
        env.push(entry);
    }
    env.extend(wanted.map(|ours| ours.entry));
}

/// What `$(NAME)` stands for at some position in `env`.
#[derive(Default)]
struct Definition {
    may_hold_secret: bool,
    /// A variable of the running container that is certain to have the same text.
    readable_as: Option<String>,
    /// This is set if the value is built from variables that may hold secrets.
    parts: Option<Vec<Part>>,
}

/// Walks through an app's env and then its arguments, in the order in which the kubelet expands
/// them.
struct LayoutBuilder<'e, 'a> {
    env: &'e [&'e EnvEntry<'a>],
    options: &'e Options<'e>,
    imported: ImportedNames,
    /// The definitions in force at the current position.
    definitions: HashMap<&'e str, Definition>,
    layout: Layout,
    /// A lower bound on the size of the layout as JSON.
    min_json_bytes: usize,
    captures: Vec<OurEntry>,
}

impl<'e, 'a> LayoutBuilder<'e, 'a> {
    fn new(env: &'e [&'e EnvEntry<'a>], target: &'e Target<'e>) -> Self {
        let patterns = target.options.literal.as_ref();
        let layout = Layout {
            version: if patterns.is_some() {
                LAYOUT_VERSION_WITH_LITERAL
            } else {
                LAYOUT_VERSION
            },
            env: Vec::new(),
            args: Vec::new(),
            literal: patterns.map(|all| all.iter().map(ToString::to_string).collect()),
        };
        Self {
            env,
            options: &target.options,
            imported: ImportedNames::of_env_from_and_items(target),
            definitions: HashMap::new(),
            layout,
            min_json_bytes: 0,
            captures: Vec::new(),
        }
    }

    /// Returns the captures, and then the layout if one is needed. Returns `None` if the layout
    /// would be too long for a variable.
    fn build(mut self, argv: &'e [Cow<'_, str>]) -> Option<Vec<OurEntry>> {
        let values = self.env.iter().filter_map(|entry| entry.text());
        if values
            .chain(argv.iter().map(|word| &**word))
            .any(|text| text.contains("$("))
        {
            self.describe_env();
            self.describe_arguments(argv);
        }
        if self.min_json_bytes > MAX_VALUE_BYTES {
            return None;
        }

        let mut entries = self.captures;
        let Layout {
            env, args, literal, ..
        } = &self.layout;
        if !env.is_empty() || !args.is_empty() || literal.is_some() {
            let json = serde_json::to_string(&self.layout).expect("a layout is plain JSON");
            if json.len() > MAX_VALUE_BYTES {
                return None;
            }
            let entry = EnvEntry::literal(LAYOUT_VARIABLE, expansion::escape(&json).into_owned());
            entries.push(OurEntry {
                position: self.env.len(),
                entry,
            });
        }
        Some(entries)
    }

    fn describe_env(&mut self) {
        let env = self.env;
        let last_positions: HashMap<&str, usize> = env
            .iter()
            .enumerate()
            .map(|(position, entry)| (&*entry.name, position))
            .collect();
        for (position, entry) in env.iter().enumerate() {
            let parts = self.parts_of_entry(entry, position);
            // Of several entries with one name, the running container has the last.
            let is_last = last_positions[&*entry.name] == position;
            if is_last && let Some(parts) = &parts {
                self.layout
                    .env
                    .push((entry.name.to_string(), parts.clone()));
            }
            // If an optional `valueFrom` defines nothing, the container may still get the variable
            // from its image, which `$(NAME)` does not see. So only a `value` is certain.
            let is_readable = is_last && entry.text().is_some();
            let definition = Definition {
                may_hold_secret: self.entry_may_hold_secret(entry),
                readable_as: is_readable.then(|| entry.name.to_string()),
                parts,
            };
            self.definitions.insert(&entry.name, definition);
        }
    }

    fn describe_arguments(&mut self, argv: &'e [Cow<'_, str>]) {
        for (index, word) in argv.iter().enumerate() {
            if let Some(parts) = self.parts_of_text(word, self.env.len()) {
                self.layout.args.push((index, parts));
            }
        }
    }

    fn entry_may_hold_secret(&self, entry: &EnvEntry<'_>) -> bool {
        let Some(text) = entry.text() else {
            return true;
        };
        // A literal variable counts too, because `op-launch` must know where it lies in order to
        // leave it alone.
        text.contains(SCHEME)
            || text.contains("$(")
            || (literal::has_syntax(text.as_bytes()) && self.options.is_literal(&entry.name))
    }

    fn parts_of_entry(&mut self, entry: &'e EnvEntry<'a>, position: usize) -> Option<Vec<Part>> {
        if let Some(text) = entry.text() {
            return self.parts_of_text(text, position);
        }
        // An optional `valueFrom` may define nothing, and so leave the earlier definition in force.
        let earlier = self.definitions.get(&*entry.name)?;
        let is_composed = earlier.parts.is_some();
        is_composed.then(|| vec![Part::Variable(self.readable_name(&entry.name, position))])
    }

    /// Returns `None` if no secret can be part of `text`.
    fn parts_of_text(&mut self, text: &'e str, position: usize) -> Option<Vec<Part>> {
        if !expansion::variables(text).any(|name| self.variable_may_hold_secret(name)) {
            return None;
        }
        Some(variable_names::split_into_parts(text, |name| {
            self.name_in_layout(name, position)
        }))
    }

    fn variable_may_hold_secret(&self, name: &str) -> bool {
        match self.definitions.get(name) {
            Some(definition) => definition.may_hold_secret,
            None => self.imported.may_include(name),
        }
    }

    /// The variable by which the layout refers to `$(name)`. Returns `None` if the kubelet will
    /// leave that text as it is.
    fn name_in_layout(&mut self, name: &'e str, position: usize) -> Option<String> {
        // Past the limit the layout is thrown away, so it need not grow any further.
        if self.min_json_bytes > MAX_VALUE_BYTES {
            return None;
        }
        if !self.definitions.contains_key(name) && !self.imported.may_be_defined(name) {
            return None;
        }
        self.min_json_bytes += name.len() + r#""","#.len();
        Some(self.readable_name(name, position))
    }

    /// A variable of the running container that has the text which `$(name)` gives at `position`.
    /// If there is no such variable, this adds a capture.
    fn readable_name(&mut self, name: &'e str, position: usize) -> String {
        let definition = self.definitions.entry(name).or_insert_with(|| Definition {
            may_hold_secret: self.imported.may_include(name),
            ..Definition::default()
        });
        if let Some(variable) = &definition.readable_as {
            return variable.clone();
        }
        let capture = capture_name(self.captures.len(), name);
        let entry = EnvEntry::literal(capture.clone(), format!("$({name})"));
        self.captures.push(OurEntry { position, entry });
        if let Some(parts) = &definition.parts {
            self.layout.env.push((capture.clone(), parts.clone()));
        }
        definition.readable_as = Some(capture.clone());
        capture
    }
}
