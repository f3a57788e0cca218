//! Notes, which are lines in the fetch's log about something that it has left as it was. A note may
//! name a file or a variable, and never shows a value.

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use op_contract::op_error::NOTE;

const MAX_NOTES: usize = 30;

static WRITTEN: Mutex<Vec<String>> = Mutex::new(Vec::new());
static IS_SILENCED: AtomicBool = AtomicBool::new(false);

/// Turns notes off. Each round of the sidecar would otherwise repeat the notes of the first fetch.
pub fn silence() {
    IS_SILENCED.store(true, Relaxed);
}

/// Writes a note, unless the same note has been written before.
pub fn note(message: impl Display) {
    let mut written = WRITTEN.lock().unwrap_or_else(PoisonError::into_inner);
    if IS_SILENCED.load(Relaxed) || written.len() > MAX_NOTES {
        return;
    }
    let line = format!("{NOTE}{message}").replace(char::is_control, " ");
    if written.contains(&line) {
        return;
    }
    let line = if written.len() == MAX_NOTES {
        format!("{NOTE}more notes are left out")
    } else {
        line
    };
    eprintln!("{line}");
    written.push(line);
}

/// The lines that have been written so far, in their order.
pub fn written() -> Vec<String> {
    WRITTEN
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .clone()
}
