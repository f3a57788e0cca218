//! Warnings about commands, probes and hooks that will get a reference instead of its secret.

use std::collections::BTreeSet;

use op_contract::diagnostic::{Diagnostic, Location};
use op_contract::reference::SCHEME;
use op_contract::{expansion, template};

use crate::codes;
use crate::message::Warnings;
use crate::observe::wrapper::{self, OP_RUN};
use crate::pod::Text;
use crate::settings::Mode;
use crate::targets::Target;

/// Checks the container's command and arguments, and then its exec probes and hooks.
pub fn check_commands(
    target: &Target<'_>,
    secret_variables: &BTreeSet<&str>,
    warnings: &mut Warnings,
) {
    check_variables_in_arguments(target, secret_variables, warnings);
    check_references_in_arguments(target, warnings);
    let mode = target.delivery.mode();
    for (path, command) in target.container().exec_handlers() {
        let handler = path.trim_start_matches("lifecycle/");
        if let Some(diagnostic) = check_handler(handler, command, secret_variables, mode) {
            warnings.push(
                diagnostic
                    .in_container(target.name())
                    .at(Location::ContainerField(path)),
            );
        }
    }
}

/// In mode `run`, the kubelet fills `$(VAR)` before `op run` has resolved the variable.
fn check_variables_in_arguments(
    target: &Target<'_>,
    secret_variables: &BTreeSet<&str>,
    warnings: &mut Warnings,
) {
    if target.delivery.mode() != Mode::Run {
        return;
    }
    let mut variables = target.container().argv().flat_map(expansion::variables);
    if let Some(variable) = variables.find(|variable| secret_variables.contains(variable)) {
        let cause = format!("$({variable}) in command or args gives the reference, not the secret");
        warnings.push(
            Diagnostic::new(codes::UNRESOLVED_REFERENCE, cause)
                .with_remedy("use mode isolated")
                .in_container(target.name())
                .at(Location::Arguments),
        );
    }
}

fn check_references_in_arguments(target: &Target<'_>, warnings: &mut Warnings) {
    let container = target.container();
    // A command that runs `op read` is right to have a reference as an argument.
    if container.argv().any(is_reference_argument) && !container.argv().any(|word| word == "read") {
        let cause = "a reference in command or args is not resolved";
        warnings.push(
            Diagnostic::new(codes::UNRESOLVED_REFERENCE, cause)
                .with_remedy("put it in env, and use $(VAR) with mode isolated")
                .in_container(target.name())
                .at(Location::Arguments),
        );
    }
}

/// Whether the argument is `op://…` or `--flag=op://…`.
fn is_reference_argument(word: &str) -> bool {
    let value = match word.split_once('=') {
        Some((flag, value)) if flag.starts_with('-') => value,
        _ => word,
    };
    value.starts_with(SCHEME)
}

/// Checks the command of one probe or hook. `handler` is its field's name, such as `preStop`.
fn check_handler(
    handler: &str,
    command: &[Text<'_>],
    secret_variables: &BTreeSet<&str>,
    mode: Mode,
) -> Option<Diagnostic> {
    let mut expanded = command.iter().flat_map(|word| expansion::variables(word));
    if let Some(variable) = expanded.find(|variable| secret_variables.contains(variable)) {
        let cause = format!("$({variable}) in {handler} never gives the secret");
        let remedy = if mode == Mode::Isolated {
            format!("read ${variable} in a shell")
        } else {
            format!("use mode isolated, and read ${variable} in a shell")
        };
        return Some(Diagnostic::new(codes::UNRESOLVED_REFERENCE, cause).with_remedy(remedy));
    }
    // Mode `run` does not wrap probes and hooks, so their environment still holds the references.
    if mode == Mode::Run
        && let Some(variable) =
            variables_read_by(command).find(|variable| secret_variables.contains(variable))
        && !calls_op_run(command)
    {
        let cause = format!("{handler} sees the reference in {variable}, not the secret");
        return Some(
            Diagnostic::new(codes::UNRESOLVED_REFERENCE, cause).with_remedy("use mode isolated"),
        );
    }
    None
}

/// Whether a probe or hook calls `op run` itself, directly or in a shell script.
fn calls_op_run(command: &[Text<'_>]) -> bool {
    wrapper::is_in(&OP_RUN, command) || command.iter().any(|word| word.contains("/op/bin/op run"))
}

/// The variables that a command reads as `$A`, `${A}` or `printenv A`.
fn variables_read_by<'a>(command: &'a [Text<'_>]) -> impl Iterator<Item = &'a str> {
    let words = command.iter().flat_map(|word| word.split_whitespace());
    let printed = words
        .clone()
        .skip_while(|word| !word.ends_with("printenv"))
        .skip(1)
        .filter_map(leading_variable_name);
    words.flat_map(template::variables).chain(printed)
}

/// The `A` of a shell word such as `A;` or `A|grep`.
fn leading_variable_name(word: &str) -> Option<&str> {
    word.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .next()
}
