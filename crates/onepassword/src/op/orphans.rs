//! Ends the daemons that `op` leaves behind. Each call with a new config folder may start a daemon,
//! so they would pile up beside a program that runs for months.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::process::{self, Pid, Signal, WaitOptions};

/// From now on, a process that outlives one of our children becomes our own child. We can then find
/// it, and must reap it.
pub fn adopt() {
    #[cfg(target_os = "linux")]
    process::set_child_subreaper(Some(process::getpid())).ok();
}

/// Ends every child of this process. This is only for a program that runs one thing at a time.
pub fn end_all() {
    for child in children() {
        kill_and_reap(child);
    }
}

/// Ends what one call of `op` has left, and spares every other process.
///
/// `op` must have ended, and must have been the leader of the process group `group`. A daemon may
/// leave that group, but it keeps the call's own `config_folder` in its environment.
pub fn end_those_of_call(group: Pid, config_folder: &Path) {
    process::kill_process_group(group, Signal::KILL).ok();
    while process::waitpgid(group, WaitOptions::empty()).is_ok() {}

    for child in children() {
        if has_config_folder(child, config_folder) {
            kill_and_reap(child);
        } else if is_in_another_session(child) {
            // A daemon that has ended by itself shows no environment, so it may be of any call.
            // This reaps such a daemon, and does nothing to a daemon that still runs.
            process::waitpid(Some(child), WaitOptions::NOHANG).ok();
        }
    }
}

/// The list is empty on a system that has no `/proc`.
fn children() -> Vec<Pid> {
    let own_id = Some(std::process::id().to_string());
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
        .filter(|pid| status_field(*pid, "PPid:") == own_id)
        .collect()
}

fn has_config_folder(pid: Pid, folder: &Path) -> bool {
    let wanted = [b"OP_CONFIG_DIR=", folder.as_os_str().as_bytes()].concat();
    let variables = fs::read(format!("/proc/{}/environ", pid.as_raw_nonzero())).unwrap_or_default();
    variables
        .split(|byte| *byte == 0)
        .any(|variable| variable == wanted)
}

/// A child that we have started ourselves stays in our session. Such a child must not be reaped
/// here, because the code that started it waits for its exit status.
fn is_in_another_session(pid: Pid) -> bool {
    status_field(pid, "NSsid:") != status_field(process::getpid(), "NSsid:")
}

fn status_field(pid: Pid, label: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{}/status", pid.as_raw_nonzero())).ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(label))?;
    Some(value.trim().into())
}

fn kill_and_reap(child: Pid) {
    if process::kill_process(child, Signal::KILL).is_ok() {
        process::waitpid(Some(child), WaitOptions::empty()).ok();
    }
}
