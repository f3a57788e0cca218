//! `op-launch exec`, which wraps the app's command in mode `isolated`. It replaces each reference in
//! the environment and the arguments by the value that the fetch has saved, and then becomes the
//! app.

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::{CommandExt, parent_id};
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail};
use op_contract::credentials::is_token;
use op_contract::diagnostic::Diagnostic;
use op_contract::environment::{self, Environment, Variables};
use op_contract::failure_codes::LAUNCH_FAILED;
use op_contract::layout::RESERVED_PREFIX;
use op_contract::saved::{self, SavedValues};
use op_contract::value::{self, Piece};

use crate::{mounts, report};

// A shell uses the same two statuses.
const NOT_FOUND_STATUS: u8 = 127;
const CANNOT_RUN_STATUS: u8 = 126;

/// `dir` is the container's secrets volume. This returns only if the app cannot be started.
pub fn run(dir: &Path, argv: &[OsString]) -> Result<ExitCode> {
    let bytes = read_saved_values(dir)?;
    mounts::confirm(dir)?;
    let saved = SavedValues::decode(&bytes)?;
    let variables = environment::variables(std::env::vars_os());
    let environment = Environment::read_after(&variables, &saved)?;

    let resolved_argv = resolve_arguments(argv, &environment, &saved)?;
    let (program, arguments) = resolved_argv
        .split_first()
        .context("no command follows --")?;
    let mut command = Command::new(program);
    command.args(arguments).env_clear();
    add_variables_from_items(&mut command, &saved);
    add_own_variables(&mut command, &variables, &environment, &saved)?;

    // A message names the program as it was written, because the resolved name may hold a secret.
    Ok(replace_process(&mut command, &argv[0]))
}

fn read_saved_values(dir: &Path) -> Result<Vec<u8>> {
    let what = format!("cannot read the saved values in {}", dir.display());
    match std::fs::read(dir.join(saved::FILE_NAME)) {
        Err(error) if error.kind() == ErrorKind::NotFound => bail!(
            "{what}, as they are gone; after a reboot of the node, delete the pod, \
             and in a sandboxed runtime, leave out refresh"
        ),
        outcome => outcome.context(what),
    }
}

/// Returns only if the command cannot be started. `name` is what the message then calls it.
pub fn replace_process(command: &mut Command, name: &OsStr) -> ExitCode {
    let error = command.exec();
    let cause = format!("cannot run {}: {error}", name.display());
    report::log_failure(
        report::PREFIX,
        &Diagnostic::new(LAUNCH_FAILED, cause).into(),
    );
    if error.kind() == ErrorKind::NotFound {
        NOT_FOUND_STATUS.into()
    } else {
        CANNOT_RUN_STATUS.into()
    }
}

fn resolve_arguments(
    argv: &[OsString],
    environment: &Environment<'_>,
    saved: &SavedValues<'_>,
) -> Result<Vec<OsString>> {
    let written: Vec<Vec<u8>> = argv.iter().map(|word| word.as_bytes().to_vec()).collect();
    let with_secrets = environment.arguments(&written);
    // The layout describes the container's own arguments, which a probe or a hook does not have.
    if !is_probe_or_hook()
        && let Some(index) = environment.missed_argument(&written, &with_secrets)
    {
        bail!(
            "argument {index} was edited after the pod was injected, \
             and would be a reference instead of the secret; \
             have the app read the variable, or keep the other webhook from editing args"
        );
    }
    let mut resolved = argv.to_vec();
    for (index, pieces) in with_secrets {
        resolved[index] = fill(&pieces, saved).with_context(|| format!("argument {index}"))?;
    }
    Ok(resolved)
}

/// The container runtime starts a probe or a hook from outside the container. Such a process has no
/// parent inside the container, and yet is not the container's first process.
fn is_probe_or_hook() -> bool {
    parent_id() == 0 && std::process::id() != 1
}

/// Adds the variables of `env-from-item`. The container's own variables are added later, and win.
fn add_variables_from_items(command: &mut Command, saved: &SavedValues<'_>) {
    for (name, value) in &saved.from_items {
        if !is_reserved(name) {
            command.env(OsStr::from_bytes(name), OsStr::from_bytes(value));
        }
    }
}

fn add_own_variables(
    command: &mut Command,
    variables: &Variables,
    environment: &Environment<'_>,
    saved: &SavedValues<'_>,
) -> Result<()> {
    for (name, text) in variables {
        if is_reserved(name) || is_blanked_token(name, text) {
            continue;
        }
        if let Some(&had_a_value) = environment.outdated.get(&name[..]) {
            warn_of_unfetched_reference(name, had_a_value);
            if !had_a_value {
                continue;
            }
        }
        let value = match environment.secrets.get(&name[..]) {
            Some(pieces) => fill(pieces, saved).with_context(|| environment::label(name))?,
            None => OsStr::from_bytes(text).into(),
        };
        command.env(OsStr::from_bytes(name), value);
    }
    Ok(())
}

/// Our own variables, such as the layout, are not for the app.
fn is_reserved(name: &[u8]) -> bool {
    name.starts_with(RESERVED_PREFIX.as_bytes())
}

/// A patch cannot remove a token that `envFrom` gives to the app, so it overrides the token with an
/// empty value. The app should not see even that.
fn is_blanked_token(name: &[u8], value: &[u8]) -> bool {
    value.is_empty() && str::from_utf8(name).is_ok_and(is_token)
}

/// A `ConfigMap` or a Secret has changed since the fetch ran, and now holds another reference.
fn warn_of_unfetched_reference(name: &[u8], had_a_value: bool) {
    let outcome = if had_a_value {
        "keeps its earlier value"
    } else {
        "is left unset"
    };
    eprintln!(
        "op-launch: {} {outcome}, as its reference was not in the container's env or envFrom \
         when the pod started; create the pod again to fetch it",
        environment::label(name)
    );
}

fn fill(pieces: &[Piece<'_>], saved: &SavedValues<'_>) -> Result<OsString> {
    let bytes = value::fill(pieces, &saved.by_reference)?;
    Ok(OsString::from_vec(bytes))
}
