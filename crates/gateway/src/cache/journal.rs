//! The order in which the copies have changed, so that another replica can ask for what is new.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use serde::{Deserialize, Serialize};

use super::copies::{AttachmentKey, ItemIds};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum CopyKey {
    Vaults,
    Titles(String),
    Item(ItemIds),
    Attachment(AttachmentKey),
}

/// How far a reader has come in a journal. The default is the start of any journal.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Cursor {
    /// A random number, by which a replica that has restarted knows its predecessor's cursors.
    journal: u64,
    /// This rises whenever 1Password has refused the token. All earlier copies are then void.
    pub generation: u64,
    pub sequence: u64,
}

pub struct Journal(Mutex<Entries>);

struct Entries {
    end: Cursor,
    /// The sequence number of each copy's last change.
    sequences: HashMap<CopyKey, u64>,
}

impl Journal {
    pub fn new() -> Self {
        Self(Mutex::new(Entries {
            end: Cursor {
                journal: fastrand::u64(1..),
                ..Cursor::default()
            },
            sequences: HashMap::new(),
        }))
    }

    pub fn generation(&self) -> u64 {
        self.entries().end.generation
    }

    pub fn start_generation(&self, generation: u64) {
        let end = &mut self.entries().end;
        end.generation = generation.max(end.generation);
    }

    /// `is_cached` lets the journal drop the keys of copies that are gone.
    pub fn note(&self, key: CopyKey, is_cached: impl Fn(&CopyKey) -> bool) {
        let Entries { end, sequences } = &mut *self.entries();
        // Sweeping only when the map would otherwise grow keeps the cost of each call constant.
        if sequences.len() == sequences.capacity() {
            sequences.retain(|key, _| is_cached(key));
            sequences.reserve(sequences.len());
        }
        end.sequence += 1;
        sequences.insert(key, end.sequence);
    }

    /// The changes after `cursor` with their sequence numbers, oldest first, and the journal's end.
    pub fn changes_after(&self, cursor: Cursor) -> (Vec<(u64, CopyKey)>, Cursor) {
        let Entries { end, sequences } = &*self.entries();
        let is_ours = (cursor.journal, cursor.generation) == (end.journal, end.generation);
        let known = if is_ours { cursor.sequence } else { 0 };
        let mut changes = Vec::new();
        if known < end.sequence {
            let later = sequences.iter().filter(|(_, sequence)| **sequence > known);
            changes.extend(later.map(|(key, sequence)| (*sequence, key.clone())));
            changes.sort_by_key(|(sequence, _)| *sequence);
        }
        (changes, *end)
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().expect("nothing panics with the lock")
    }
}
