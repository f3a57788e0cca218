//! The annotation in which the restarter records what it has restarted a workload for.
//!
//! ```json
//! {"version":1,"serial":3,"started":1767323045,"items":{"<item id>":7},"pending":["<item id>"]}
//! ```
//!
//! One patch writes both the record and the restart, so a crash cannot leave one without the other.
//! That is why a change gets only one rollout, even if the restarter is killed or two run at once.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;
/// A record with more items than this forgets all but the pending ones. Otherwise it would keep
/// every item that the workload has ever used.
const MAX_ITEMS: usize = 500;

#[derive(Serialize, Deserialize, Clone, Default, PartialEq, Debug)]
#[serde(default)]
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
    /// True once the restarter has seen that the open rollout was rolled back.
    #[serde(rename = "undone", skip_serializing_if = "std::ops::Not::not")]
    pub is_rolled_back: bool,
}

impl RestartRecord {
    /// A missing or damaged annotation gives an empty record.
    pub fn decode(annotation: Option<&str>) -> Self {
        annotation
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default()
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
    pub fn restarted<'a>(&self, revisions: impl Iterator<Item = (&'a str, u64)>, now: u64) -> Self {
        let mut next = self.successor();
        next.started = now;
        for (id, revision) in revisions {
            let recorded = next.items.entry(id.into()).or_default();
            *recorded = revision.max(*recorded);
            next.pending.insert(id.into());
        }
        if next.items.len() > MAX_ITEMS {
            next.items.retain(|id, _| next.pending.contains(id));
        }
        next
    }

    /// The record to write when the open rollout is ready.
    pub fn finished(&self) -> Self {
        Self {
            pending: BTreeSet::new(),
            ..self.successor()
        }
    }

    /// The record to write when the open rollout was rolled back. Writing it also restores the
    /// annotation, which the rollback may have removed.
    pub fn rolled_back(&self) -> Self {
        Self {
            is_rolled_back: true,
            ..self.successor()
        }
    }

    fn successor(&self) -> Self {
        Self {
            version: VERSION,
            serial: self.serial.saturating_add(1),
            is_rolled_back: false,
            ..self.clone()
        }
    }
}
