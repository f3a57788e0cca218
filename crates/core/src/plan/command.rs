//! Puts `op run` or `op-launch exec` in front of a container's command, unless it is already there.

use std::borrow::Cow;
use std::collections::HashSet;

use op_contract::expansion::escape;

use super::changes::CommandChange;
use super::entrypoint;
use crate::message::Denial;
use crate::observe::wrapper::{self, LAUNCH, NOTIFY, OP_RUN};
use crate::pod::{Container, Entrypoints};
use crate::settings::options::RunOptions;
use crate::targets::Target;

type Words<'a> = Vec<Cow<'a, str>>;

pub struct WrappedCommand<'a> {
    pub change: Option<CommandChange<'a>>,
    /// The words that follow the wrapper, before the kubelet expands `$(VAR)` in them. This is
    /// `None` if another webhook has moved the command into a shell script.
    pub argv: Option<Words<'a>>,
}

pub fn wrap_in_op_run<'a>(
    target: &'a Target<'a>,
    options: &RunOptions<'a>,
    entrypoints: &'a Entrypoints,
) -> Result<Option<CommandChange<'a>>, Denial> {
    if let Some(wrapper) = target.observed.wrapper {
        return Ok(wrapper
            .end
            .and_then(|end| add_missing_flags(target.container(), end, options)));
    }
    let mut wrapper: Words<'a> = OP_RUN.map(Cow::from).into();
    wrapper.extend(run_flags(options).into_iter().flatten());
    wrapper.push("--".into());
    let entrypoint = entrypoint::implied_command(target, entrypoints)?;
    Ok(Some(put_in_front(target.container(), wrapper, &entrypoint)))
}

pub fn wrap_in_op_launch<'a>(
    target: &'a Target<'a>,
    entrypoints: &'a Entrypoints,
) -> Result<WrappedCommand<'a>, Denial> {
    let own_words = target.container().argv().map(Cow::from);
    if let Some(wrapper) = target.observed.wrapper {
        let argv = wrapper.end.map(|end| own_words.skip(end).collect());
        return Ok(WrappedCommand { change: None, argv });
    }
    let notify = notify_words(target);
    let entrypoint = entrypoint::implied_command(target, entrypoints)?;
    let mut wrapper: Words<'a> = LAUNCH.map(Cow::from).into();
    wrapper.extend_from_slice(&notify);
    let change = put_in_front(target.container(), wrapper, &entrypoint);
    let argv = notify
        .into_iter()
        .chain(entrypoint)
        .chain(own_words)
        .collect();
    Ok(WrappedCommand {
        change: Some(change),
        argv: Some(argv),
    })
}

/// Mode `files` wraps nothing, but the setting `command` still applies.
pub fn without_wrapper<'a>(target: &'a Target<'a>) -> Option<CommandChange<'a>> {
    if !target.container().command.is_empty() {
        return None;
    }
    let words = target.options.command.as_ref()?;
    Some(CommandChange::Set(words.iter().map(Cow::from).collect()))
}

/// The exec probes and hooks that lack `op-launch exec`, each as its path inside the container.
pub fn unwrapped_handlers(container: &Container<'_>) -> Vec<&'static str> {
    container
        .exec_handlers()
        .filter(|(_, command)| !wrapper::is_in(&LAUNCH, command))
        .map(|(field, _)| field)
        .collect()
}

/// The words that make `op-launch` signal the app after a refresh, if the container asks for that.
fn notify_words<'a>(target: &Target<'a>) -> Words<'a> {
    let signal = target
        .delivery
        .file_options()
        .and_then(|files| files.refresh_signal);
    match signal {
        Some(signal) if target.refresh.is_some() => NOTIFY
            .into_iter()
            .chain([signal, "--"])
            .map(Cow::from)
            .collect(),
        _ => Vec::new(),
    }
}

fn put_in_front<'a>(
    container: &Container<'_>,
    wrapper: Words<'a>,
    entrypoint: &[Cow<'a, str>],
) -> CommandChange<'a> {
    if container.command.is_empty() {
        CommandChange::Set([&wrapper, entrypoint].concat())
    } else {
        CommandChange::Insert {
            after: 0,
            words: wrapper,
        }
    }
}

/// The flags of `op run`. Each is a list of the flag and its value, if it has one.
fn run_flags<'a>(options: &RunOptions<'a>) -> Vec<Words<'a>> {
    let mut flags = Vec::new();
    for path in &options.env_files {
        flags.push(vec!["--env-file".into(), escape(path)]);
    }
    if !options.masking {
        flags.push(vec!["--no-masking".into()]);
    }
    flags
}

/// If 1Password's injector wrapped the container first, it knew nothing of our settings.
/// `flags_start` is the index of the first word after `op run`.
fn add_missing_flags<'a>(
    container: &Container<'_>,
    flags_start: usize,
    options: &RunOptions<'a>,
) -> Option<CommandChange<'a>> {
    let flag_count = container
        .argv()
        .skip(flags_start)
        .position(|word| word == "--")?;
    let present: HashSet<&str> = container
        .argv()
        .skip(flags_start)
        .take(flag_count)
        .collect();
    let words = run_flags(options)
        .into_iter()
        .filter(|flag| !flag.iter().all(|word| present.contains(&**word)))
        .flatten()
        .collect();
    Some(CommandChange::Insert {
        after: flags_start + flag_count,
        words,
    })
}
