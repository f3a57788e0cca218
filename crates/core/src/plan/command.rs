//! Puts `op run` or `op-launch exec` in front of a command, once.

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

pub struct Launch<'a> {
    pub command: Option<CommandChange<'a>>,
    /// All that follows the wrapper, before the kubelet expands it. `None` if another webhook has hidden it in a script.
    pub argv: Option<Words<'a>>,
}

pub fn in_op_run<'a>(
    target: &'a Target<'a>,
    options: &RunOptions<'a>,
    entrypoints: &'a Entrypoints,
) -> Result<Option<CommandChange<'a>>, Denial> {
    if let Some(wrapper) = target.observed.wrapper {
        return Ok(wrapper
            .end
            .and_then(|end| missing_flags(target.container(), end, options)));
    }
    let wrapper = OP_RUN
        .into_iter()
        .map(Cow::from)
        .chain(flags(options).flatten())
        .chain(["--".into()])
        .collect();
    Ok(Some(wrap(
        target.container(),
        wrapper,
        &entrypoint::stand_in(target, entrypoints)?,
    )))
}

pub fn in_op_launch<'a>(
    target: &'a Target<'a>,
    entrypoints: &'a Entrypoints,
) -> Result<Launch<'a>, Denial> {
    let own = target.container().argv().map(Cow::from);
    if let Some(wrapper) = target.observed.wrapper {
        return Ok(Launch {
            command: None,
            argv: wrapper.end.map(|end| own.skip(end).collect()),
        });
    }
    let signal = target
        .delivery
        .files()
        .and_then(|files| files.refresh_signal)
        .filter(|_| target.refresh.is_some());
    let notify = signal
        .into_iter()
        .flat_map(|signal| NOTIFY.into_iter().chain([signal, "--"]))
        .map(Cow::from);
    let stand_in = entrypoint::stand_in(target, entrypoints)?;
    let command = wrap(
        target.container(),
        LAUNCH
            .map(Cow::from)
            .into_iter()
            .chain(notify.clone())
            .collect(),
        &stand_in,
    );
    Ok(Launch {
        command: Some(command),
        argv: Some(notify.chain(stand_in).chain(own).collect()),
    })
}

/// Mode `files` wraps nothing, but the `command` setting still applies.
pub fn unwrapped<'a>(target: &'a Target<'a>) -> Option<CommandChange<'a>> {
    let words = target
        .options
        .command
        .as_ref()
        .filter(|_| target.container().command.is_empty())?;
    Some(CommandChange::Set(words.iter().map(Cow::from).collect()))
}

pub fn unwrapped_handlers(container: &Container<'_>) -> Vec<&'static str> {
    let unwrapped = container
        .exec_handlers()
        .filter(|(_, command)| !wrapper::is_in(&LAUNCH, command));
    unwrapped.map(|(field, _)| field).collect()
}

fn wrap<'a>(
    container: &Container<'_>,
    wrapper: Words<'a>,
    stand_in: &[Cow<'a, str>],
) -> CommandChange<'a> {
    if container.command.is_empty() {
        CommandChange::Set([&wrapper, stand_in].concat())
    } else {
        CommandChange::Insert {
            after: 0,
            words: wrapper,
        }
    }
}

/// Each with its value, if it has one.
fn flags<'a>(options: &RunOptions<'a>) -> impl Iterator<Item = Words<'a>> {
    let env_files = options
        .env_files
        .iter()
        .map(|path| vec!["--env-file".into(), escape(path)]);
    env_files.chain((!options.masking).then(|| vec!["--no-masking".into()]))
}

/// The old injector, if it ran first, knew nothing of these settings. `start` is where the flags of `op run` begin.
fn missing_flags<'a>(
    container: &Container<'_>,
    start: usize,
    options: &RunOptions<'a>,
) -> Option<CommandChange<'a>> {
    let count = container.argv().skip(start).position(|word| word == "--")?;
    let present: HashSet<&str> = container.argv().skip(start).take(count).collect();
    let missing = flags(options).filter(|flag| !flag.iter().all(|word| present.contains(&**word)));
    Some(CommandChange::Insert {
        after: start + count,
        words: missing.flatten().collect(),
    })
}
