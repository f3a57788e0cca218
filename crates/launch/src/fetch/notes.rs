//! Lines in the fetch's log about what it leaves as it is. They name files and variables, never a value.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use op_contract::op_error::NOTE;

const MOST: usize = 30;

static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
static IS_SILENT: AtomicBool = AtomicBool::new(false);

/// For the rounds of `op-refresh`, each of which would repeat the fetch's notes.
pub fn silence() {
    IS_SILENT.store(true, Relaxed);
}

/// Each is said once.
pub fn note(message: impl std::fmt::Display) {
    let mut said = SAID.lock().unwrap_or_else(PoisonError::into_inner);
    let line = message.to_string().replace(char::is_control, " ");
    if !IS_SILENT.load(Relaxed) && said.len() <= MOST && said.insert(line.clone()) {
        eprintln!(
            "{NOTE}{}",
            if said.len() > MOST {
                "more notes are left out"
            } else {
                &line
            }
        );
    }
}
