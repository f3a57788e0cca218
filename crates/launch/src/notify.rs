//! `op-launch notify`, which wraps the command of an app that has `refresh-signal`. It becomes the
//! app, and leaves a child that sends the signal to the app whenever the app's files have changed.
//!
//! The sidecar could send the signal only if the pod shared its process namespace, and the app
//! could then read the sidecar's token.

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

/// The watcher's own work. It goes on until its parent, which is the app, has ended.
pub fn watch(mark_file: &Path, signal_name: &OsStr, first_mark: &OsStr) -> Result<()> {
    let signal = parse_signal(signal_name)?;
    let name = signal_name.display();
    let app_id = parent_id();
    let app = Pid::from_raw(app_id.cast_signed()).context("it has no parent")?;
    let mut last_mark = first_mark.as_bytes().to_vec();
    while parent_id() == app_id {
        if let Ok(mark) = std::fs::read(mark_file)
            && mark != last_mark
        {
            last_mark = mark;
            match kill_process(app, signal) {
                Ok(()) => eprintln!("op-launch: files have changed; sent {name}"),
                Err(error) => eprintln!(
                    "op-launch: files have changed, but {name} cannot be sent: {error}; \
                     add the capability KILL"
                ),
            }
        }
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
