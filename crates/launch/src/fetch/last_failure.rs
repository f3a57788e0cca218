//! The file in which a failed fetch tells its next attempt what went wrong.
//!
//! The kubelet restarts a failed init container every five minutes, without end, and a whole
//! 1Password account may have only 1,000 requests a day. So a new attempt first asks for what has
//! failed, and does so only after a pause that grows.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use op_contract::diagnostic::Diagnostic;
use op_contract::failure_codes::FETCH_FAILED;
use op_onepassword::error::Failure;
use serde::{Deserialize, Serialize};

const FILE_NAME: &str = "..failed";

/// The pause after the first failure that cost requests, after the second, and after each later
/// one.
///
/// With the kubelet's own five minutes, the last pause gives one attempt an hour. That keeps a day
/// of failures under 100 requests.
const PAUSES: [Duration; 3] = [
    Duration::from_secs(30),
    Duration::from_mins(10),
    Duration::from_mins(54),
];

/// What has probably caused a failure.
#[derive(Serialize, Deserialize)]
pub struct Suspect {
    #[serde(rename = "account")]
    pub group_index: usize,
    #[serde(rename = "question")]
    pub request: FailedRequest,
}

#[derive(Serialize, Deserialize, PartialEq)]
pub enum FailedRequest {
    /// At least one of these references.
    Values(BTreeSet<String>),
    /// The file at this index among the group's files.
    File(usize),
    /// The item at this index among the group's whole items.
    Item(usize),
    /// Every call was answered, but the answers could not be written.
    Delivery,
}

impl FailedRequest {
    pub fn of_values(references: &[&[u8]]) -> Self {
        let texts = references
            .iter()
            .map(|reference| String::from_utf8_lossy(reference).into_owned());
        Self::Values(texts.collect())
    }

    pub fn includes(&self, reference: &[u8]) -> bool {
        match self {
            Self::Values(references) => references.contains(&*String::from_utf8_lossy(reference)),
            _ => false,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct LastFailure {
    pub suspect: Suspect,
    pub message: String,
    /// The fetch of 0.2.0 did not write this.
    pub diagnostic: Option<Diagnostic>,
    /// See `groups::fingerprint`. If it has changed, then the outcome may have changed too.
    pub fingerprint: u64,
    /// True if this attempt has taken requests from a service account's quota.
    pub was_costly: bool,
    /// How many attempts have failed after taking such requests.
    pub costly_failures: usize,
    /// When the attempt failed. On disk, this is the file's modification time.
    #[serde(skip, default = "SystemTime::now")]
    pub time: SystemTime,
}

impl LastFailure {
    /// Returns `None` if no attempt has failed, or if the file is damaged.
    pub fn read(dir: &Path) -> Option<Self> {
        let path = dir.join(FILE_NAME);
        let mut failure: Self = serde_json::from_slice(&fs::read(&path).ok()?).ok()?;
        failure.time = fs::metadata(&path).ok()?.modified().ok()?;
        Some(failure)
    }

    pub fn write(&self, dir: &Path) -> io::Result<()> {
        fs::write(dir.join(FILE_NAME), serde_json::to_vec(self)?)
    }

    pub fn remove(dir: &Path) {
        fs::remove_file(dir.join(FILE_NAME)).ok();
    }

    pub fn to_failure(&self) -> Failure {
        let diagnostic = self.diagnostic.clone();
        Failure {
            message: self.message.clone(),
            diagnostic: diagnostic.unwrap_or_else(|| Diagnostic::new(FETCH_FAILED, &self.message)),
        }
    }

    /// How much longer the fetch must leave 1Password alone, or `None` if it may ask now.
    /// `fingerprint` is that of what the fetch would ask for now.
    pub fn remaining_pause(&self, fingerprint: u64, now: SystemTime) -> Option<Duration> {
        if !self.was_costly || self.fingerprint != fingerprint {
            return None;
        }
        let pause = PAUSES[self.costly_failures.clamp(1, PAUSES.len()) - 1];
        pause.checked_sub(now.duration_since(self.time).ok()?)
    }
}
