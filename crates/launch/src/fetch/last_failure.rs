//! What a failed fetch leaves for its next start.
//!
//! The kubelet restarts a failed init container every five minutes, without end, and a whole 1Password account
//! may have 1,000 requests a day. So a restart asks only for what failed, and only after a growing pause.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// After the first failure that cost requests, the second, and each later one. The last leaves the kubelet
/// its five minutes within the hour, and keeps a day of failures under 100 requests.
const PAUSES: [Duration; 3] = [
    Duration::from_secs(30),
    Duration::from_mins(10),
    Duration::from_mins(54),
];

#[derive(Serialize, Deserialize)]
pub struct Suspect {
    /// Its index.
    pub account: usize,
    pub question: Question,
}

#[derive(Serialize, Deserialize, PartialEq)]
pub enum Question {
    Values(BTreeSet<String>),
    /// Its index among the account's files.
    File(usize),
    /// Its index among the account's whole items.
    Item(usize),
    /// Every call was answered.
    Delivery,
}

#[derive(Serialize, Deserialize)]
pub struct LastFailure {
    pub suspect: Suspect,
    pub message: String,
    /// Of the references and credentials. If they have changed, the outcome may have too.
    pub fingerprint: u64,
    pub was_costly: bool,
    /// How many attempts have failed after spending requests.
    pub costly_failures: usize,
    /// On disk, this is the time of the file.
    #[serde(skip, default = "SystemTime::now")]
    pub time: SystemTime,
}

fn path(dir: &Path) -> PathBuf {
    dir.join("..failed")
}

impl LastFailure {
    pub fn read(dir: &Path) -> Option<Self> {
        let failure: Self = serde_json::from_slice(&fs::read(path(dir)).ok()?).ok()?;
        Some(Self {
            time: fs::metadata(path(dir)).ok()?.modified().ok()?,
            ..failure
        })
    }

    pub fn write(&self, dir: &Path) -> std::io::Result<()> {
        fs::write(path(dir), serde_json::to_vec(self)?)
    }

    pub fn forget(dir: &Path) {
        fs::remove_file(path(dir)).ok();
    }

    /// How long 1Password is still to be left alone.
    pub fn pause_left(&self, fingerprint: u64) -> Option<Duration> {
        if !self.was_costly || self.fingerprint != fingerprint {
            return None;
        }
        let pause = PAUSES[self.costly_failures.clamp(1, PAUSES.len()) - 1];
        pause.checked_sub(self.time.elapsed().ok()?)
    }
}
