//! Warnings about references that will not become the secret.

use std::collections::BTreeSet;

use op_contract::layout::RESERVED_PREFIX;
use op_contract::reference::SCHEME;
use op_contract::{expansion, literal, reference, template};

use super::syntax;
use crate::message::Warnings;
use crate::observe::Observed;
use crate::observe::wrapper::{self, OP_RUN};
use crate::pod::Text;
use crate::settings::Mode;
use crate::settings::options::{EnvAddition, EnvValue, FileOptions};
use crate::targets::Target;
use op_contract::diagnostic::Quoted;

/// The first variable that holds a reference, in a container that nothing wraps.
pub fn unresolved_in<'a>(observed: &Observed<'a>) -> Option<&'a str> {
    let mut entries = observed.container.env.iter();
    let entry = entries.find(|entry| {
        holds_reference(entry.value()) && !literal::is_among(literal::DEFAULT_PATTERNS, &entry.name)
    })?;
    (observed.role.is_none() && observed.wrapper.is_none()).then_some(&entry.name)
}

pub fn about_bystander(observed: &Observed<'_>, warnings: &mut Warnings) {
    if let Some(name) = unresolved_in(observed) {
        let message = format_args!(
            "env {} is a reference, but the container is not injected; add it to inject",
            Quoted(name)
        );
        warnings.about(observed.name(), message);
    }
}

pub fn about_target(target: &Target<'_>, warnings: &mut Warnings) {
    let secrets = about_env(target, warnings);
    if let Some(files) = target.delivery.files() {
        about_files(target.name(), files, warnings);
    }
    let items = target
        .delivery
        .files()
        .into_iter()
        .flat_map(|files| &files.items)
        .chain(&target.options.env_items);
    if let Some(fault) = items.copied().find_map(syntax::of_item) {
        warnings.about(target.name(), format_args!("it has {fault}"));
    }
    about_commands(target, &secrets, warnings);
}

/// Returns the variables that hold a secret.
fn about_env<'a>(target: &'a Target<'a>, warnings: &mut Warnings) -> BTreeSet<&'a str> {
    let mode = target.delivery.mode();
    let mut warn = |message: std::fmt::Arguments<'_>| warnings.about(target.name(), message);
    let mut secrets: BTreeSet<&str> = BTreeSet::new();
    for (name, value) in final_env(target) {
        // Most values have nothing to search for, and matching patterns costs more than seeing that.
        if value.contains(['$', '/']) && target.options.is_literal(name) {
            if value.starts_with(SCHEME) {
                let fault = if mode == Mode::Run {
                    "op run resolves it all the same; use mode isolated"
                } else {
                    "holds a reference, which stays as it is; to fetch it, set literal to other names"
                };
                warn(format_args!("env {} is literal, but {fault}", Quoted(name)));
            }
            secrets.remove(name);
            continue;
        }
        let used = expansion::variables(value).find(|variable| secrets.contains(variable));
        match (fault_in_value(value, mode), used) {
            (Some(fault), _) => warn(format_args!("env {} {fault}", Quoted(name))),
            (None, Some(variable)) if value.starts_with(SCHEME) => {
                warn(format_args!(
                    "env {} builds a reference from the secret $({variable}); use a plain value",
                    Quoted(name)
                ));
            }
            // `$(A)` alone gives A's reference, which `op run` then resolves.
            (None, Some(variable))
                if mode == Mode::Run && value.len() > variable.len() + "$()".len() =>
            {
                warn(format_args!(
                    "$({variable}) in env {} gives the reference, not the secret; use mode isolated",
                    Quoted(name)
                ));
            }
            _ => {}
        }
        if used.is_some() || holds_reference(value) {
            secrets.insert(name);
        } else {
            secrets.remove(name);
        }
    }
    secrets
}

fn about_files(container: &str, files: &FileOptions<'_>, warnings: &mut Warnings) {
    for (name, reference) in &files.references {
        if let Some(fault) = syntax::of_fetched(reference) {
            warnings.about(container, format_args!("file {} has {fault}", Quoted(name)));
        }
    }
    for (name, text) in &files.templates {
        if let Some(fault) = syntax::of_template(text) {
            warnings.about(
                container,
                format_args!("template {} has {fault}", Quoted(name)),
            );
        }
    }
}

/// The container's command, and those of its probes and hooks.
fn about_commands(target: &Target<'_>, secrets: &BTreeSet<&str>, warnings: &mut Warnings) {
    let (container, mode) = (target.container(), target.delivery.mode());
    let mut warn = |message: std::fmt::Arguments<'_>| warnings.about(target.name(), message);
    if mode == Mode::Run
        && let Some(variable) = container
            .argv()
            .flat_map(expansion::variables)
            .find(|variable| secrets.contains(variable))
    {
        warn(format_args!(
            "$({variable}) in command or args gives the reference, not the secret; use mode isolated"
        ));
    }
    let is_reference = |word: &str| {
        word.starts_with(SCHEME)
            || (word.starts_with('-')
                && word
                    .split_once('=')
                    .is_some_and(|(_, value)| value.starts_with(SCHEME)))
    };
    // `op read` takes one.
    if container.argv().any(is_reference) && !container.argv().any(|word| word == "read") {
        warn(format_args!(
            "a reference in command or args is not resolved; put it in env, and use $(VAR) with mode isolated"
        ));
    }
    for (field, command) in container.exec_handlers() {
        let field = field.trim_start_matches("lifecycle/");
        if let Some(variable) = command
            .iter()
            .flat_map(|word| expansion::variables(word))
            .find(|variable| secrets.contains(variable))
        {
            let remedy = if mode == Mode::Isolated {
                "read"
            } else {
                "use mode isolated, and read"
            };
            warn(format_args!(
                "$({variable}) in {field} never gives the secret; {remedy} ${variable} in a shell"
            ));
        } else if mode == Mode::Run
            && let Some(variable) = read_by(command).find(|variable| secrets.contains(variable))
            && !calls_op(command)
        {
            warn(format_args!(
                "{field} sees the reference in {variable}, not the secret; use mode isolated"
            ));
        }
    }
}

/// Names and literal values, in the order in which the kubelet will see them.
pub fn final_env<'a>(target: &'a Target<'a>) -> impl Iterator<Item = (&'a str, &'a str)> {
    let added = |addition: &EnvAddition<'a>| match addition.value {
        EnvValue::Literal(text) => (addition.name, text),
        EnvValue::Secret { .. } => (addition.name, ""),
    };
    let (before, after) = target.additions_around();
    let own = target
        .container()
        .env
        .iter()
        .map(|entry| (&*entry.name, entry.value()));
    before
        .iter()
        .map(added)
        .chain(own)
        .chain(after.iter().map(added))
        .filter(|(name, _)| !name.starts_with(RESERVED_PREFIX))
}

/// Whether a probe or hook calls `op run` itself.
fn calls_op(command: &[Text<'_>]) -> bool {
    wrapper::is_in(&OP_RUN, command) || command.iter().any(|word| word.contains("/op/bin/op run"))
}

fn holds_reference(value: &str) -> bool {
    value.starts_with(SCHEME)
        || (value.contains(SCHEME) && reference::embedded(value).next().is_some())
}

pub fn fault_in_value(value: &str, mode: Mode) -> Option<String> {
    let fault = if mode != Mode::Files && syntax::has_text_appended(value) {
        Some(
            "text after its reference; that needs mode isolated and the form {{ op://... }}".into(),
        )
    } else if reference::looks_intended(value) {
        match mode {
            Mode::Run => reference::flaw(value).map(|flaw| flaw.to_string()),
            Mode::Files => {
                return Some(
                    "is a reference, which mode files does not resolve; use mode isolated".into(),
                );
            }
            // `op-launch` drops the line break that a block scalar leaves.
            Mode::Isolated => syntax::of_fetched(value.trim_ascii_end()),
        }
    } else if !holds_reference(value) {
        None
    } else if mode == Mode::Isolated
        && reference::embedded(value).all(|(before, _)| before.trim_end().ends_with("{{"))
    {
        syntax::of_braced(value)
    } else {
        Some(
            "a reference inside other text; that needs mode isolated and the form {{ op://... }}"
                .into(),
        )
    };
    fault.map(|fault| format!("has {fault}"))
}

/// The variables that a command reads as `$A`, `${A}` or `printenv A`.
fn read_by<'a>(command: &'a [Text<'_>]) -> impl Iterator<Item = &'a str> {
    let words = || command.iter().flat_map(|word| word.split_whitespace());
    let printed = words()
        .skip_while(|word| !word.ends_with("printenv"))
        .skip(1);
    let printed = printed.filter_map(|word| {
        word.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .next()
    });
    words().flat_map(template::variables).chain(printed)
}
