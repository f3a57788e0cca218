//! `op-launch exec`: puts the saved values in place and becomes the app.

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail};
use op_contract::credentials::is_token;
use op_contract::environment::{self, Environment};
use op_contract::layout::RESERVED_PREFIX;
use op_contract::saved::{self, Saved};
use op_contract::value::{self, Piece};

/// Returns only if the command cannot be started.
pub fn run(dir: &Path, argv: &[OsString]) -> Result<ExitCode> {
    let path = dir.join(saved::FILE_NAME);
    let bytes = std::fs::read(&path)
        .with_context(|| format!("cannot read the saved values in {}", dir.display()))?;
    let values = Saved::decode(&bytes)?;
    let variables = environment::variables(std::env::vars_os());
    let environment = Environment::read_after(&variables, &values)?;

    let written: Vec<Vec<u8>> = argv.iter().map(|word| word.as_bytes().to_vec()).collect();
    let mut resolved = argv.to_vec();
    let arguments = environment.arguments(&written);
    if let Some(index) = environment
        .missed_argument(&written, &arguments)
        .filter(|_| !is_probe_or_hook())
    {
        bail!(
            "argument {index} was edited after the pod was injected, and would be a reference instead of the secret; \
             have the app read the variable, or keep the other webhook from editing args"
        );
    }
    for (index, pieces) in arguments {
        resolved[index] = fill(&pieces, &values).with_context(|| format!("argument {index}"))?;
    }
    let (program, arguments) = resolved.split_first().context("no command follows --")?;
    let mut command = Command::new(program);
    command.args(arguments).env_clear();
    let from_items = values
        .from_items
        .iter()
        .filter(|(name, _)| !name.starts_with(RESERVED_PREFIX.as_bytes()));
    command
        .envs(from_items.map(|(name, value)| (OsStr::from_bytes(name), OsStr::from_bytes(value))));
    for (name, text) in &variables {
        let is_blanked = text.is_empty() && str::from_utf8(name).is_ok_and(is_token);
        if is_blanked || name.starts_with(RESERVED_PREFIX.as_bytes()) {
            continue;
        }
        if let Some(had_a_value) = environment.outdated.get(&name[..]) {
            tell_of_outdated(name, *had_a_value);
            if !had_a_value {
                continue;
            }
        }
        let value = match environment.secrets.get(&name[..]) {
            Some(pieces) => fill(pieces, &values).with_context(|| environment::label(name))?,
            None => OsStr::from_bytes(text).into(),
        };
        command.env(OsStr::from_bytes(name), value);
    }

    // Named as written: once resolved, it may hold a secret.
    Ok(replace_process(&mut command, &argv[0]))
}

/// Returns only if that fails, with the status that a shell would give.
pub fn replace_process(command: &mut Command, name: &OsStr) -> ExitCode {
    let error = command.exec();
    eprintln!("op-launch: cannot run {}: {error}", name.display());
    ExitCode::from(if error.kind() == ErrorKind::NotFound {
        127
    } else {
        126
    })
}

/// The runtime starts those from outside the container, so they have no parent in it, and are not its first process.
fn is_probe_or_hook() -> bool {
    std::os::unix::process::parent_id() == 0 && std::process::id() != 1
}

fn tell_of_outdated(name: &[u8], had_a_value: bool) {
    let outcome = if had_a_value {
        "keeps its earlier value"
    } else {
        "is left unset"
    };
    eprintln!(
        "op-launch: {} {outcome}, as its reference was not in the container's env or envFrom when the pod started; \
         create the pod again to fetch it",
        environment::label(name)
    );
}

fn fill(pieces: &[Piece<'_>], saved: &Saved<'_>) -> Result<OsString> {
    Ok(OsString::from_vec(value::fill(
        pieces,
        &saved.by_reference,
    )?))
}
