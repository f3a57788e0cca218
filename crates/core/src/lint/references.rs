//! Warnings about references in env values and settings that will not become the secret.

use std::collections::BTreeSet;

use op_contract::diagnostic::{Diagnostic, Location, Quoted};
use op_contract::layout::RESERVED_PREFIX;
use op_contract::reference::SCHEME;
use op_contract::wildcard;
use op_contract::{expansion, literal};

use super::syntax::{self, holds_reference};
use crate::codes;
use crate::message::Warnings;
use crate::observe::ObservedContainer;
use crate::settings::options::{EnvAddition, EnvValue};
use crate::settings::{Key, Mode};
use crate::targets::Target;

/// The name of the first variable that holds a reference, if the container has no wrapper to
/// resolve it.
pub fn first_unresolved<'a>(observed: &ObservedContainer<'a>) -> Option<&'a str> {
    if observed.role.is_some() || observed.wrapper.is_some() {
        return None;
    }
    let entry = observed.container.env.iter().find(|entry| {
        holds_reference(entry.value())
            && !wildcard::matches_any(literal::DEFAULT_PATTERNS, &entry.name)
    })?;
    Some(&entry.name)
}

/// Warns of a reference in a container that is not injected.
pub fn check_container_left_out(observed: &ObservedContainer<'_>, warnings: &mut Warnings) {
    let Some(name) = first_unresolved(observed) else {
        return;
    };
    let cause = format!(
        "env {} is a reference, but the container is not injected",
        Quoted(name)
    );
    warnings.push(
        Diagnostic::new(codes::NOT_INJECTED, cause)
            .with_remedy("add it to inject")
            .in_container(observed.name())
            .at(Location::Env(name.into())),
    );
}

/// Checks each env value. Returns the names of the variables that hold a secret, either through a
/// reference of their own or through the `$(VAR)` of another such variable.
pub fn check_env<'a>(target: &'a Target<'a>, warnings: &mut Warnings) -> BTreeSet<&'a str> {
    let mode = target.delivery.mode();
    let mut secret_variables = BTreeSet::new();
    for (name, value) in final_env(target) {
        // A value with neither character has no reference and no `$(VAR)`. That is true of most
        // values, and is cheaper to see than matching the name against the patterns of `literal`.
        let is_literal = value.contains(['$', '/']) && target.options.is_literal(name);
        let (diagnostic, holds_secret) = if is_literal {
            (check_literal_variable(name, value, mode), false)
        } else {
            let used_secret =
                expansion::variables(value).find(|variable| secret_variables.contains(variable));
            let holds_secret = used_secret.is_some() || holds_reference(value);
            (check_variable(name, value, used_secret, mode), holds_secret)
        };
        if let Some(diagnostic) = diagnostic {
            warnings.push(
                diagnostic
                    .in_container(target.name())
                    .at(Location::Env(name.into())),
            );
        }
        // A later entry replaces an earlier entry of the same name.
        if holds_secret {
            secret_variables.insert(name);
        } else {
            secret_variables.remove(name);
        }
    }
    secret_variables
}

/// Checks a variable that the setting `literal` names.
fn check_literal_variable(name: &str, value: &str, mode: Mode) -> Option<Diagnostic> {
    if !value.starts_with(SCHEME) {
        return None;
    }
    let name = Quoted(name);
    let diagnostic = if mode == Mode::Run {
        let cause = format!("env {name} is literal, but op run resolves it all the same");
        Diagnostic::new(codes::SETTING_HAS_NO_EFFECT, cause).with_remedy("use mode isolated")
    } else {
        let cause = format!("env {name} is literal, but holds a reference, which stays as it is");
        Diagnostic::new(codes::UNRESOLVED_REFERENCE, cause)
            .with_remedy("to fetch it, set literal to other names")
    };
    Some(diagnostic)
}

/// `used_secret` is the first `$(VAR)` in the value that names a variable with a secret.
fn check_variable(
    name: &str,
    value: &str,
    used_secret: Option<&str>,
    mode: Mode,
) -> Option<Diagnostic> {
    let name = Quoted(name);
    if let Some(problem) = syntax::check_env_value(value, mode) {
        return Some(problem.into_diagnostic(format_args!("env {name}")));
    }
    let variable = used_secret?;
    if value.starts_with(SCHEME) {
        let cause = format!("env {name} builds a reference from the secret $({variable})");
        return Some(
            Diagnostic::new(codes::MALFORMED_REFERENCE, cause).with_remedy("use a plain value"),
        );
    }
    // A value that is only `$(A)` becomes A's reference, which `op run` then resolves.
    let has_other_text = value.len() > variable.len() + "$()".len();
    if mode == Mode::Run && has_other_text {
        let cause = format!("$({variable}) in env {name} gives the reference, not the secret");
        return Some(
            Diagnostic::new(codes::UNRESOLVED_REFERENCE, cause).with_remedy("use mode isolated"),
        );
    }
    None
}

/// Checks the `file.<name>` and `template.<name>` settings.
pub fn check_files(target: &Target<'_>, warnings: &mut Warnings) {
    let Some(files) = target.delivery.file_options() else {
        return;
    };
    for (name, reference) in &files.references {
        if let Some(problem) = syntax::check_fetched_reference(reference) {
            warnings.push(
                problem
                    .into_diagnostic(format_args!("file {}", Quoted(name)))
                    .in_container(target.name())
                    .at(Location::Setting(format!("file.{name}"))),
            );
        }
    }
    for (name, text) in &files.templates {
        if let Some(problem) = syntax::check_template(text) {
            warnings.push(
                problem
                    .into_diagnostic(format_args!("template {}", Quoted(name)))
                    .in_container(target.name())
                    .at(Location::Setting(format!("template.{name}"))),
            );
        }
    }
}

/// Warns of the first item that has a mistake.
pub fn check_items(target: &Target<'_>, warnings: &mut Warnings) {
    for (key, item) in items(target) {
        if let Some(problem) = syntax::check_item(item) {
            warnings.push(
                problem
                    .into_diagnostic("it")
                    .in_container(target.name())
                    .at(Location::Setting(key.name().into())),
            );
            return;
        }
    }
}

/// The items of `files-from-item` and `env-from-item`, each with the setting that names it.
pub fn items<'a>(target: &'a Target<'a>) -> impl Iterator<Item = (Key, &'a str)> {
    let file_items = match target.delivery.file_options() {
        Some(files) => &files.items[..],
        None => &[],
    };
    let for_files = file_items.iter().map(|item| (Key::FilesFromItem, *item));
    let env_items = target.options.env_items.iter();
    for_files.chain(env_items.map(|item| (Key::EnvFromItem, *item)))
}

/// The names and values of the container's env entries and of those that settings add, in the order
/// in which the kubelet will see them. An entry with `valueFrom` has an empty value here.
pub fn final_env<'a>(target: &'a Target<'a>) -> impl Iterator<Item = (&'a str, &'a str)> {
    let (before, after) = target.additions_around();
    let own_entries = target.container().env.iter();
    before
        .iter()
        .map(name_and_value)
        .chain(own_entries.map(|entry| (&*entry.name, entry.value())))
        .chain(after.iter().map(name_and_value))
        .filter(|(name, _)| !name.starts_with(RESERVED_PREFIX))
}

fn name_and_value<'a>(addition: &EnvAddition<'a>) -> (&'a str, &'a str) {
    match addition.value {
        EnvValue::Plain(text) => (addition.name, text),
        EnvValue::Secret { .. } => (addition.name, ""),
    }
}
