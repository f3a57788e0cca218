//! The restarter's annotation on a workload. It is written in the same request as the restart, so no crash can part the two.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;
/// Items that the workload no longer uses are forgotten past this.
const MOST_ITEMS: usize = 500;

#[derive(Serialize, Deserialize, Clone, Default, PartialEq, Debug)]
#[serde(default)]
pub struct Record {
    version: u32,
    /// Rises with each write, so that one that was put back can be told from a newer one.
    pub serial: u64,
    /// When the last rollout began, in Unix seconds.
    pub started: u64,
    /// By id, the revision of each item that it was last restarted for.
    pub items: BTreeMap<String, u64>,
    /// The ids of those whose rollout has not been ready yet.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub pending: BTreeSet<String>,
    /// Whether that rollout has been seen to be undone.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub undone: bool,
}

impl Record {
    /// A damaged one counts as none.
    pub fn read(annotation: Option<&str>) -> Self {
        annotation
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default()
    }

    pub fn encode(&self) -> String {
        serde_json::to_string(self).expect("a record is plain JSON")
    }

    pub fn covers(&self, id: &str, revision: u64) -> bool {
        self.items
            .get(id)
            .is_some_and(|recorded| *recorded >= revision)
    }

    pub fn restarted<'a>(&self, changes: impl Iterator<Item = (&'a str, u64)>, now: u64) -> Self {
        let mut next = Self {
            started: now,
            ..self.next()
        };
        for (id, revision) in changes {
            next.items
                .entry(id.into())
                .and_modify(|recorded| *recorded = revision.max(*recorded))
                .or_insert(revision);
            next.pending.insert(id.into());
        }
        if next.items.len() > MOST_ITEMS {
            next.items.retain(|id, _| next.pending.contains(id));
        }
        next
    }

    pub fn finished(&self) -> Self {
        Self {
            pending: BTreeSet::new(),
            ..self.next()
        }
    }

    /// Whatever undid the rollout may have taken the record away too, so it is written once more.
    pub fn undone(&self) -> Self {
        Self {
            undone: true,
            ..self.next()
        }
    }

    fn next(&self) -> Self {
        Self {
            version: VERSION,
            serial: self.serial.saturating_add(1),
            undone: false,
            ..self.clone()
        }
    }
}
