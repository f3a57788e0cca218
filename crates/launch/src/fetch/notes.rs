//! Notes, which are lines in the fetch's log about something that it has left as it was. A note may
//! name a file or a variable, and never shows a value.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use op_contract::op_error::NOTE;

const MAX_NOTES: usize = 30;

static WRITTEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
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
    let line = message.to_string().replace(char::is_control, " ");
    if !written.insert(line.clone()) {
        return;
    }
    if written.len() > MAX_NOTES {
        eprintln!("{NOTE}more notes are left out");
    } else {
        eprintln!("{NOTE}{line}");
    }
}
