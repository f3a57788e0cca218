//! `op-launch notify`, which wraps the command of an app that has `refresh-signal`. It becomes the
//! app, and leaves a child that sends the signal to the app whenever the app's files have changed.
//!
//! The sidecar could send the signal only if the pod shared its process namespace, and the app
//! could then read the sidecar's token.

use std::ffi::{OsStr, OsString};
use std::fs::{File, TryLockError};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, parent_id};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use op_contract::refresh::{CHANGE_MARK, SIGNALS};
use rustix::process::{Pid, Signal, kill_process};

use crate::{exec, handlers};

const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// `dir` is the container's secrets volume. This returns only if the app cannot be started.
pub fn run(dir: &Path, signal_name: &OsStr, argv: &[OsString]) -> Result<ExitCode> {
    parse_signal(signal_name)?;
    let (program, arguments) = argv.split_first().context("no command follows --")?;
    start_watcher(&dir.join(CHANGE_MARK), signal_name)?;

    // A message must not name the program, because `op-launch exec` may have put a secret in it.
    Ok(exec::replace_process(
        Command::new(program).args(arguments),
        "the container's command".as_ref(),
    ))
}

/// The change mark is read here, before the app can read its files, so that no change is missed.
fn start_watcher(mark_file: &Path, signal_name: &OsStr) -> Result<()> {
    let mark =
        std::fs::read(mark_file).with_context(|| format!("cannot read {}", mark_file.display()))?;
    Command::new(std::env::current_exe()?)
        .arg("watch")
        .arg(mark_file)
        .arg(signal_name)
        .arg(OsStr::from_bytes(&mark))
        .env_clear()
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        // An app may signal its whole process group to stop its workers.
        .process_group(0)
        .spawn()
        .context("cannot start the process that sends refresh-signal")?;
    Ok(())
}

/// Whether a watcher runs for `dir`, which is a container's secrets volume. Each watcher holds a
/// lock on that folder, which the kernel releases when the watcher ends.
pub fn has_watcher(dir: &Path) -> bool {
    File::open(dir).is_ok_and(|folder| matches!(folder.try_lock(), Err(TryLockError::WouldBlock)))
}

/// The watcher's own work. It goes on until its parent, which is the app, has ended.
pub fn watch(mark_file: &Path, signal_name: &OsStr, first_mark: &OsStr) -> Result<()> {
    let signal = parse_signal(signal_name)?;
    let name = signal_name.display();
    let app_id = parent_id();
    let app = Pid::from_raw(app_id.cast_signed()).context("it has no parent")?;
    // The lock only informs the sidecar, so the watcher also works without it.
    let folder = mark_file.parent().and_then(|dir| File::open(dir).ok());
    let _lock = folder.filter(|folder| folder.lock_shared().is_ok());

    let mut last_mark = first_mark.as_bytes().to_vec();
    let mut is_signal_owed = false;
    while parent_id() == app_id {
        let new_mark = std::fs::read(mark_file)
            .ok()
            .filter(|mark| *mark != last_mark);
        is_signal_owed |= new_mark.is_some();
        if is_signal_owed && handlers::takes_signal(app_id, signal) {
            is_signal_owed = false;
            match kill_process(app, signal) {
                Ok(()) => eprintln!("op-launch: files have changed; sent {name}"),
                Err(error) => eprintln!(
                    "op-launch: files have changed, but {name} cannot be sent: {error}; \
                     add the capability KILL"
                ),
            }
        } else if new_mark.is_some() {
            eprintln!("op-launch: files have changed; {name} waits until the app handles it");
            // An init program may wait for the signal in a way that does not show. The kernel drops
            // a signal that PID 1 does not expect, so trying does no harm.
            if app.is_init() {
                kill_process(app, signal).ok();
            }
        }
        last_mark = new_mark.unwrap_or(last_mark);
        std::thread::sleep(POLL_INTERVAL);
    }
    Ok(())
}

fn parse_signal(name: &OsStr) -> Result<Signal> {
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
