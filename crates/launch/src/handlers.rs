//! Finds out whether a process is prepared for a signal. A signal that comes before that kills the
//! process, or is lost if the process is PID 1.

use std::fs;
use std::time::Duration;

use rustix::process::Signal;

/// A program that blocks signals only while it starts a child has unblocked them by then.
const PAUSE_BETWEEN_LOOKS: Duration = Duration::from_millis(100);

/// This is also true if `/proc` does not tell, so that the signal is not withheld for ever.
pub fn takes_signal(process_id: u32, signal: Signal) -> bool {
    if !looks_prepared(process_id, signal) {
        return false;
    }
    std::thread::sleep(PAUSE_BETWEEN_LOOKS);
    looks_prepared(process_id, signal)
}

fn looks_prepared(process_id: u32, signal: Signal) -> bool {
    let [status, kernel_function] = ["status", "wchan"]
        .map(|name| fs::read_to_string(format!("/proc/{process_id}/{name}")).unwrap_or_default());
    is_prepared(&status, &kernel_function, signal)
}

/// A program either has a handler, or blocks the signal and reads it from a `signalfd` or with
/// `sigwait`. While it sleeps in `sigwait`, the kernel does not show the signal as blocked.
fn is_prepared(status: &str, kernel_function: &str, signal: Signal) -> bool {
    let Some(caught) = signal_set(status, "SigCgt:") else {
        return true;
    };
    let blocked = signal_set(status, "SigBlk:").unwrap_or(0);
    let bit = 1 << (signal.as_raw() - 1);
    (caught | blocked) & bit != 0 || kernel_function.contains("sigtimedwait")
}

fn signal_set(status: &str, key: &str) -> Option<u64> {
    let digits = status.lines().find_map(|line| line.strip_prefix(key))?;
    u64::from_str_radix(digits.trim(), 16).ok()
}

#[cfg(test)]
mod tests {
    use super::{Signal, is_prepared};

    #[test]
    fn a_process_is_prepared_if_it_catches_blocks_or_awaits_the_signal() {
        for (status, kernel_function, expected) in [
            ("SigBlk:\t0000\nSigCgt:\t0001\n", "0", true),
            ("SigBlk:\t0001\nSigCgt:\t0000\n", "0", true),
            (
                "SigBlk:\t0000\nSigCgt:\t0000\n",
                "do_sigtimedwait.isra.0",
                true,
            ),
            (
                "SigBlk:\tfffe\nSigIgn:\t0001\nSigCgt:\tfffe\n",
                "do_wait",
                false,
            ),
            ("", "", true),
        ] {
            assert_eq!(
                is_prepared(status, kernel_function, Signal::HUP),
                expected,
                "{status}"
            );
        }
    }
}
