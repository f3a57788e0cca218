//! Ends the daemons that `op` leaves behind. Each call with a new config folder may start a daemon,
//! so they would pile up beside a program that runs for months.
//!
//! Several calls may run at once, and none may end a process that another call still needs. `op`
//! stays in our process group, so that Ctrl-C stops it too.
//!
//! On a system without `/proc`, no daemon is found.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Child;
use std::sync::{Mutex, PoisonError};

use rustix::process::{self, Pid, Signal, WaitOptions};

/// Linux keeps only this much of a program's name.
const MAX_NAME_BYTES: usize = 15;

/// The start time of the `op` of each running call, by its process id.
static RUNNING_CALLS: Mutex<BTreeMap<u32, u64>> = Mutex::new(BTreeMap::new());

/// What `/proc/<id>/stat` says about a process.
struct Process {
    id: u32,
    name: String,
    parent: u32,
    process_group: u32,
    /// In clock ticks since the machine started.
    started_at: u64,
}

/// From now on, a process that outlives its parent below us becomes our own child. We can then find
/// it, and must reap it.
pub fn adopt() {
    #[cfg(target_os = "linux")]
    process::set_child_subreaper(Some(process::getpid())).ok();
}

/// Ends every child of this process. This is only for a program that runs one thing at a time.
pub fn end_all() {
    end_children(|_| true);
}

/// Starts an `op` with `spawn`. Its processes are spared until it is passed to [`end_call`].
pub fn start_call<E>(spawn: impl FnOnce() -> Result<Child, E>) -> Result<Child, E> {
    // The lock is taken first, so that no other call finds the new process before it is listed.
    let mut running = RUNNING_CALLS.lock().unwrap_or_else(PoisonError::into_inner);
    let op = spawn()?;
    let started_at = Process::read(op.id()).map_or(0, |process| process.started_at);
    running.insert(op.id(), started_at);
    Ok(op)
}

/// Ends the daemons of a call whose `op` has exited, and any that earlier calls have left.
///
/// Most daemons show their call by the `config_folder` in their environment. Any other daemon could
/// belong to a running call, unless it is older than all running calls. Until then it is left for
/// the end of a later call.
pub fn end_call(op: &Child, program: &Path, config_folder: &Path) {
    let mut running = RUNNING_CALLS.lock().unwrap_or_else(PoisonError::into_inner);
    running.remove(&op.id());
    let oldest_call = running.values().copied().min().unwrap_or(u64::MAX);
    end_children(|child| {
        child.has_config_folder(config_folder)
            || (child.started_at < oldest_call && child.looks_like_daemon_of(program))
    });
}

/// The children of an ended child become our own children, so the search is repeated.
fn end_children(should_end: impl Fn(&Process) -> bool) {
    loop {
        let mut has_ended_any = false;
        for child in children() {
            if should_end(&child) {
                has_ended_any |= child.kill_and_reap().is_some();
            }
        }
        if !has_ended_any {
            return;
        }
    }
}

fn children() -> Vec<Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| Process::read(entry.file_name().to_str()?.parse().ok()?))
        .filter(|process| process.parent == std::process::id())
        .collect()
}

impl Process {
    fn read(id: u32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The name is in parentheses, and may itself hold parentheses and spaces.
        let (start, rest) = stat.rsplit_once(") ")?;
        let (_, name) = start.split_once('(')?;
        // The manual page proc_pid_stat(5) counts from 1, and `rest` begins with its field 3.
        let fields: Vec<&str> = rest.split(' ').collect();
        Some(Self {
            id,
            name: name.into(),
            parent: fields.get(4 - 3)?.parse().ok()?,
            process_group: fields.get(5 - 3)?.parse().ok()?,
            started_at: fields.get(22 - 3)?.parse().ok()?,
        })
    }

    /// This is false for a process that has exited, or that hides its environment.
    fn has_config_folder(&self, folder: &Path) -> bool {
        let wanted = [b"OP_CONFIG_DIR=", folder.as_os_str().as_bytes()].concat();
        let variables = fs::read(format!("/proc/{}/environ", self.id)).unwrap_or_default();
        variables
            .split(|byte| *byte == 0)
            .any(|variable| variable == wanted)
    }

    /// A daemon is another copy of `op`, or has left our process group. That tells it from a child
    /// that other code has started, such as a credential plugin of the Kubernetes client.
    fn looks_like_daemon_of(&self, program: &Path) -> bool {
        let program_name = program.file_name().unwrap_or_default().as_bytes();
        let kept_name = &program_name[..program_name.len().min(MAX_NAME_BYTES)];
        let has_left_our_group = Self::read(std::process::id())
            .is_some_and(|own| own.process_group != self.process_group);
        self.name.as_bytes() == kept_name || has_left_our_group
    }

    /// Returns `None` if the process could not be ended.
    fn kill_and_reap(&self) -> Option<()> {
        let pid = Pid::from_raw(self.id.cast_signed())?;
        process::kill_process(pid, Signal::KILL).ok()?;
        process::waitpid(Some(pid), WaitOptions::empty()).ok()?;
        Some(())
    }
}
