//! Finds our wrapper, `op run` or `op-launch exec`, in a container's command.
//!
//! Another webhook may have put its own wrapper in front of ours, moved ours into `args`, or quoted
//! the whole command for a shell.

use op_contract::paths::{OP, OP_LAUNCH};

use crate::mount::Mount;
use crate::pod::{Container, Text};
use crate::settings::Mode;

pub const OP_RUN: [&str; 2] = [OP, "run"];
pub const LAUNCH: [&str; 3] = [OP_LAUNCH, "exec", "--"];
/// With `refresh-signal`, these words, the signal's name and `--` follow [`LAUNCH`] in the app's
/// command. Probes and hooks do not get them.
pub const NOTIFY: [&str; 2] = [OP_LAUNCH, "notify"];

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Wrapper {
    pub mode: Mode,
    /// The number of words in `command` and `args` up to the end of the wrapper. This is `None` if
    /// the wrapper is inside a shell script.
    pub end: Option<usize>,
}

impl Wrapper {
    pub fn of(container: &Container<'_>) -> Option<Self> {
        // The path of `op` is also the start of the path of `op-launch`.
        if !container.argv().any(|word| word.contains(OP)) {
            return None;
        }
        let argv: Vec<&str> = container.argv().collect();
        for (mode, words) in [(Mode::Isolated, &LAUNCH[..]), (Mode::Run, &OP_RUN)] {
            let end = end_of(words, &argv);
            if end.is_some() || is_inside_script(words, container) {
                return Some(Self { mode, end });
            }
        }
        None
    }
}

/// Whether the command of a probe or hook holds `words`.
pub fn is_in(words: &[&str], command: &[Text<'_>]) -> bool {
    let argv: Vec<&str> = command.iter().map(|word| &**word).collect();
    end_of(words, &argv).is_some()
}

fn end_of(words: &[&str], argv: &[&str]) -> Option<usize> {
    let start = argv
        .windows(words.len())
        .position(|window| window == words)?;
    Some(start + words.len())
}

/// If the container lacks our mount, the pod's author wrote the script. The wrapper in it may then
/// cover only one of the script's commands, so it does not count.
fn is_inside_script(words: &[&str], container: &Container<'_>) -> bool {
    let wrapper = words.join(" ");
    container
        .volume_mounts
        .iter()
        .any(|mount| Mount::bin().matches(mount))
        && container
            .argv()
            .any(|word| word.replace(['\'', '"'], "").contains(&wrapper))
}
