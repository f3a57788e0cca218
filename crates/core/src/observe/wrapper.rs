//! Finds `op run` or `op-launch exec` in a command. Another webhook may have wrapped ours in turn, moved it into
//! `args`, or quoted it for a shell.

use op_contract::paths::{OP, OP_LAUNCH};

use crate::mount::Mount;
use crate::pod::{Container, Text};
use crate::settings::Mode;

pub const OP_RUN: [&str; 2] = [OP, "run"];
pub const LAUNCH: [&str; 3] = [OP_LAUNCH, "exec", "--"];
/// With a signal's name and `--`, it follows [`LAUNCH`] in the app's command, but not in its probes.
pub const NOTIFY: [&str; 2] = [OP_LAUNCH, "notify"];

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Wrapper {
    pub mode: Mode,
    /// The number of words in `command` and `args` up to its end. `None` if it is inside a script.
    pub end: Option<usize>,
}

impl Wrapper {
    pub fn of(container: &Container<'_>) -> Option<Self> {
        if !container.argv().any(|word| word.contains(OP)) {
            return None;
        }
        let argv: Vec<&str> = container.argv().collect();
        // Without our mount, such text is the author's own script, and covers only part of it.
        let is_quoted = |words: &[&str]| {
            container
                .volume_mounts
                .iter()
                .any(|mount| Mount::bin().is(mount))
                && argv
                    .iter()
                    .any(|word| word.replace(['\'', '"'], "").contains(&words.join(" ")))
        };
        [(Mode::Isolated, &LAUNCH[..]), (Mode::Run, &OP_RUN)]
            .into_iter()
            .find_map(|(mode, words)| {
                let end = end_of(words, &argv);
                (end.is_some() || is_quoted(words)).then_some(Self { mode, end })
            })
    }
}

/// Whether the command of a probe or hook holds `words`.
pub fn is_in(words: &[&str], command: &[Text<'_>]) -> bool {
    end_of(
        words,
        &command.iter().map(|word| &**word).collect::<Vec<_>>(),
    )
    .is_some()
}

fn end_of(words: &[&str], argv: &[&str]) -> Option<usize> {
    argv.windows(words.len())
        .position(|window| window == words)
        .map(|start| start + words.len())
}
