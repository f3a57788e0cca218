//! `op-launch notify`: becomes the app, and leaves a child beside it that signals it after its files have changed.
//!
//! The sidecar could send the signal only if the pod shared its processes, which would show the token to the app.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, parent_id};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use op_contract::refresh::{CHANGE_MARK, SIGNALS};
use rustix::process::{Pid, Signal, kill_process};

use crate::exec;

const PAUSE: Duration = Duration::from_millis(500);

/// Returns only if the command cannot be started.
pub fn run(dir: &Path, signal: &OsStr, argv: &[OsString]) -> Result<ExitCode> {
    by_name(signal)?;
    let (program, arguments) = argv.split_first().context("no command follows --")?;
    // Read before the app reads its files, so that no change falls between.
    let path = dir.join(CHANGE_MARK);
    let mark = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let mut watcher = Command::new(std::env::current_exe()?);
    watcher
        .arg("watch")
        .arg(&path)
        .arg(signal)
        .arg(OsStr::from_bytes(&mark));
    // In a group of its own, it is spared what the app sends to its workers.
    watcher
        .env_clear()
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .process_group(0);
    watcher
        .spawn()
        .context("cannot start the process that sends refresh-signal")?;

    // By now its name may hold a secret.
    Ok(exec::replace_process(
        Command::new(program).args(arguments),
        "the container's command".as_ref(),
    ))
}

/// Until the app, its parent, has ended.
pub fn watch(path: &Path, signal: &OsStr, first_mark: &OsStr) -> Result<()> {
    let (name, signal, app) = (signal.display(), by_name(signal)?, parent_id());
    let pid = Pid::from_raw(app.cast_signed()).context("it has no parent")?;
    let mut seen = first_mark.as_bytes().to_vec();
    while parent_id() == app {
        if let Some(mark) = std::fs::read(path).ok().filter(|mark| *mark != seen) {
            seen = mark;
            match kill_process(pid, signal) {
                Ok(()) => eprintln!("op-launch: files have changed; sent {name}"),
                Err(error) => eprintln!(
                    "op-launch: files have changed, but {name} cannot be sent: {error}; add the capability KILL"
                ),
            }
        }
        std::thread::sleep(PAUSE);
    }
    Ok(())
}

fn by_name(name: &OsStr) -> Result<Signal> {
    Ok(match name.to_str() {
        Some("HUP") => Signal::HUP,
        Some("INT") => Signal::INT,
        Some("QUIT") => Signal::QUIT,
        Some("TERM") => Signal::TERM,
        Some("USR1") => Signal::USR1,
        Some("USR2") => Signal::USR2,
        Some("WINCH") => Signal::WINCH,
        _ => bail!("the signal must be one of {}", SIGNALS.join(", ")),
    })
}
