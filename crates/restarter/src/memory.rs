//! What the restarter remembers from one pass to the next.
//!
//! The memory is lost when the process ends. That starts the clock of each wait again, and costs at
//! most one needless rollout of a workload whose record was removed.

use std::collections::HashMap;

use crate::record::RestartRecord;
use crate::time::MINUTE;
use crate::usage::{ObjectKey, WorkloadDigest};

const RETRY_DELAY_AFTER_REFUSAL: u64 = MINUTE;
/// After this many conflicts in a row, a workload gives up its place in line.
const MAX_CONFLICTS: u32 = 10;

#[derive(Default)]
pub struct RestarterMemory {
    /// By the uid of each workload.
    pub workloads: HashMap<String, WorkloadMemory>,
    /// Since when a workload has lacked only a slot, with no restart in the meantime.
    pub slots_full_since: Option<u64>,
    /// The workload that is first in line, and since when.
    first_in_line: Option<(ObjectKey, u64)>,
}

impl RestarterMemory {
    pub fn note_first_in_line(&mut self, first: Option<ObjectKey>, now: u64) {
        let known = self.first_in_line.as_ref().map(|(key, _)| key);
        if known != first.as_ref() {
            self.first_in_line = first.map(|key| (key, now));
        }
    }

    /// The workload that is first in line, if it has been so since `time` or longer.
    pub fn first_in_line_since(&self, time: u64) -> Option<&ObjectKey> {
        let (key, since) = self.first_in_line.as_ref()?;
        (*since <= time).then_some(key)
    }
}

#[derive(Clone, Default, PartialEq)]
pub struct WorkloadMemory {
    /// The newest record that was seen or written. A tool that syncs manifests may remove the
    /// annotation, or put an older one back.
    pub record: RestartRecord,
    /// The time of the last restart or refusal. It never falls, whatever the annotation says.
    pub last_attempt: u64,
    /// The last attempt's failure, until an attempt succeeds or none is needed.
    pub refusal: Option<Refusal>,
    conflicts: u32,
    /// Since when the workload has been waiting for its restart.
    pub waiting_since: Option<u64>,
}

#[derive(Clone, PartialEq)]
pub struct Refusal {
    /// The workload is not patched again before this time.
    pub retry_at: u64,
    /// The cause and the remedy.
    pub message: String,
}

/// How an attempt to patch a workload has ended.
pub enum PatchOutcome {
    Applied,
    /// The workload has changed since the patch was planned, or is gone.
    Conflict,
    /// The text gives the cause and the remedy.
    Refused(String),
}

impl WorkloadMemory {
    /// Takes the record of the workload's annotation, unless the remembered record is newer.
    pub fn read_record(&mut self, workload: &WorkloadDigest, now: u64) {
        let annotated = RestartRecord::decode(workload.record.as_deref());
        if annotated.serial > self.record.serial {
            self.conflicts = 0;
        }
        if annotated.serial >= self.record.serial {
            self.record = annotated;
        }
        self.last_attempt = self.last_attempt.max(self.record.started.min(now));
    }

    /// `record` is the record that the patch was to write.
    pub fn note_outcome(&mut self, outcome: PatchOutcome, record: &RestartRecord, now: u64) {
        match outcome {
            PatchOutcome::Applied => {
                let is_restart = record.started != self.record.started;
                *self = Self {
                    waiting_since: self.waiting_since.filter(|_| !is_restart),
                    record: record.clone(),
                    last_attempt: self.last_attempt.max(record.started.min(now)),
                    ..Self::default()
                };
            }
            PatchOutcome::Conflict => {
                self.conflicts += 1;
                if self.conflicts == MAX_CONFLICTS {
                    let message = "it changes so often that each of the restarter's patches \
                                   conflicts; find the tool that keeps updating it";
                    self.note_refusal(message.into(), now);
                }
            }
            PatchOutcome::Refused(message) => self.note_refusal(message, now),
        }
    }

    fn note_refusal(&mut self, message: String, now: u64) {
        self.conflicts = 0;
        self.last_attempt = now;
        self.refusal = Some(Refusal {
            retry_at: now + RETRY_DELAY_AFTER_REFUSAL,
            message,
        });
    }

    pub fn may_be_patched(&self, now: u64) -> bool {
        let refusal = self.refusal.as_ref();
        refusal.is_none_or(|refusal| refusal.retry_at <= now)
    }
}
