//! Ends what `op` leaves behind. Each call with a new config folder may start a daemon, and in a program that lives on,
//! those would pile up.

use std::fs;

use rustix::process::{self, Pid, Signal, WaitOptions};

/// From now on, a process that outlives one of our children becomes our child.
pub fn adopt() {
    #[cfg(target_os = "linux")]
    process::set_child_subreaper(Some(process::getpid())).ok();
}

/// Ends and reaps every child.
pub fn end_all() {
    let own = std::process::id().to_string();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Some(pid) = entry
            .file_name()
            .to_str()
            .and_then(|name| Pid::from_raw(name.parse().ok()?))
        else {
            continue;
        };
        let status = fs::read_to_string(entry.path().join("status")).unwrap_or_default();
        let is_child = status.lines().any(|line| {
            line.strip_prefix("PPid:")
                .is_some_and(|parent| parent.trim() == own)
        });
        if is_child && process::kill_process(pid, Signal::KILL).is_ok() {
            process::waitpid(Some(pid), WaitOptions::empty()).ok();
        }
    }
}
