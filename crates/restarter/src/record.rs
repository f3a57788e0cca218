//! The annotation in which the restarter records what it has restarted a workload for.
//!
//! ```json
//! {"version":2,"serial":3,"started":1767323045,"items":{"<id>":7},"pending":["<id>"],
//!  "trying":["<id>"],"turn":1767323045,"readyPods":2}
//! ```
//!
//! One patch writes both the record and the restart, so a crash cannot leave one without the other.
//! That is why a change gets only one rollout, even if the restarter is killed or two run at once.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

const VERSION: u32 = 2;
/// A record with more items than this forgets all but the pending ones. Otherwise it would keep
/// every item that the workload has ever used.
const MAX_ITEMS: usize = 500;

#[derive(Serialize, Deserialize, Clone, Default, PartialEq, Debug)]
#[serde(default, rename_all = "camelCase")]
pub struct RestartRecord {
    version: u32,
    /// This rises with each write, so that an old record which was put back can be recognised.
    pub serial: u64,
    /// When the last rollout began, in Unix seconds.
    pub started: u64,
    /// By item id, the highest revision for which the workload has been restarted.
    pub items: BTreeMap<String, u64>,
    /// The ids of the items that the open rollout is for. It is empty if no rollout is open.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub pending: BTreeSet<String>,
    /// The pending items whose change reached the workload while it was ready. Only these can have
    /// broken it.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub trying: BTreeSet<String>,
    /// When the workload's turn began. A workload that was not ready gets no turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<u64>,
    /// The number of ready pods when the last turn began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_pods: Option<usize>,
    /// The number of restarts in a row at which the workload was not ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unready_restarts: Option<u32>,
    /// True once the restarter has seen the open rollout fail or be rolled back. The pods that show
    /// a failure may be deleted, and the failure must outlast them.
    #[serde(rename = "undone", skip_serializing_if = "std::ops::Not::not")]
    pub has_failed: bool,
}

/// The state in which a restart finds a workload.
pub enum StateAtRestart {
    Ready {
        ready_pods: usize,
    },
    /// The workload is not ready, because the rollout of its turn is still under way.
    InTurn,
    Unready {
        /// The items that have broken the workload, and that have not changed since.
        culprits: BTreeSet<String>,
    },
}

impl RestartRecord {
    /// A missing or damaged annotation gives an empty record.
    pub fn decode(annotation: Option<&str>) -> Self {
        let mut record: Self = annotation
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default();
        // Version 1 left a rollout open only if the workload had been up before it.
        if record.version == 1 && record.is_open() {
            record.trying = record.pending.clone();
            record.turn = Some(record.started);
        }
        record
    }

    /// A rollout is open from the restart until the restarter records that it is complete.
    pub fn is_open(&self) -> bool {
        !self.pending.is_empty()
    }

    pub fn encode(&self) -> String {
        serde_json::to_string(self).expect("a record is plain JSON")
    }

    /// Whether the workload has been restarted for this revision of the item, or for a later one.
    pub fn covers(&self, id: &str, revision: u64) -> bool {
        self.items
            .get(id)
            .is_some_and(|recorded| *recorded >= revision)
    }

    /// The record to write with a restart for these item ids and revisions, at the Unix time `now`.
    pub fn restarted(&self, changes: &[(&str, u64)], state: StateAtRestart, now: u64) -> Self {
        let mut next = self.successor();
        next.started = now;
        let ids: BTreeSet<String> = changes.iter().map(|(id, _)| (*id).into()).collect();
        next.unready_restarts = Some(self.unready_restarts.unwrap_or(0).saturating_add(1));
        match state {
            StateAtRestart::Ready { ready_pods } => {
                next.pending.clear();
                next.trying.clone_from(&ids);
                next.turn = Some(now);
                next.ready_pods = Some(ready_pods);
                next.unready_restarts = None;
            }
            StateAtRestart::InTurn => next.trying.extend(ids.clone()),
            StateAtRestart::Unready { culprits } => {
                next.has_failed = !culprits.is_empty();
                next.trying = culprits;
                next.turn = None;
            }
        }
        next.pending.extend(ids);
        next.raise_revisions(changes);
        if next.items.len() > MAX_ITEMS {
            next.items.retain(|id, _| next.pending.contains(id));
        }
        next
    }

    /// The record to write when the open rollout is complete.
    pub fn finished(&self) -> Self {
        Self {
            pending: BTreeSet::new(),
            trying: BTreeSet::new(),
            turn: None,
            unready_restarts: None,
            ..self.successor()
        }
    }

    /// The record to write when the open rollout has failed. Writing it also restores the
    /// annotation, which a rollback may have removed.
    ///
    /// `tried` has the revisions that the rollout's pods have got, which may be newer than those
    /// that it was started for.
    pub fn failed(&self, tried: &[(&str, u64)]) -> Self {
        let mut next = self.successor();
        next.has_failed = true;
        next.raise_revisions(tried);
        next
    }

    fn raise_revisions(&mut self, revisions: &[(&str, u64)]) {
        for &(id, revision) in revisions {
            let recorded = self.items.entry(id.into()).or_default();
            *recorded = revision.max(*recorded);
        }
    }

    fn successor(&self) -> Self {
        Self {
            version: VERSION,
            serial: self.serial.saturating_add(1),
            has_failed: false,
            ..self.clone()
        }
    }
}
