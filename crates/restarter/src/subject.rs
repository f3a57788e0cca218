//! One workload, judged against the catalog by itself.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use op_contract::item_path::ItemName;

use super::record::Record;
use crate::usage::{Group, PodUse, Workload};
use op_onepassword::catalog::{Catalog, Doubt, Verdict};

/// A pod with no readiness probe is ready for a moment even if it then fails on its new secret.
const STEADY: Duration = Duration::from_secs(10);
/// As a Deployment's default deadline.
const DEADLINE: Duration = Duration::from_mins(10);

pub struct Subject<'a> {
    pub group: &'a Group<'a>,
    pub record: Record,
    /// By id, the items of which a pod holds an older revision, and that are not tagged to be ignored.
    pub outdated: BTreeMap<&'a str, Change<'a>>,
    pub holds_ignored_item: bool,
    /// Whether one of those changes has had no rollout.
    pub is_due: bool,
    /// An item that a new pod would not find, and why.
    pub missing: Option<(&'a ItemName, &'static str)>,
    /// The vaults that cannot be read, and why.
    pub unseen: BTreeSet<(&'a str, &'a str)>,
    /// Whether its rollout was undone, and an item of that may now be one of those that cannot be judged.
    pub may_still_be_undone: bool,
}

pub struct Change<'a> {
    pub name: &'a ItemName,
    pub revision: u64,
    /// The indexes of the pods that lack it.
    behind: BTreeSet<usize>,
}

impl<'a> Subject<'a> {
    pub fn judge(group: &'a Group<'a>, record: Record, catalog: &'a Catalog) -> Self {
        let mut this = Self {
            group,
            record,
            outdated: BTreeMap::new(),
            holds_ignored_item: false,
            is_due: false,
            missing: None,
            unseen: BTreeSet::new(),
            may_still_be_undone: false,
        };
        for (index, pod) in group.staying_pods().enumerate() {
            // A rollout under way will replace the others anyhow, and by pods that fetch anew.
            let is_newest = group
                .workload
                .is_some_and(|workload| workload.last_restarted == pod.last_restarted);
            for receipt in &pod.receipts {
                for entry in &receipt.entries {
                    match catalog.judge(entry, receipt.fetched) {
                        Verdict::Unknown(Doubt::Item(why)) => {
                            this.missing = Some((&entry.name, why))
                        }
                        _ if entry.is_refreshed => {}
                        Verdict::Unknown(Doubt::Vault(why)) => {
                            drop(this.unseen.insert((&entry.name.vault, why)))
                        }
                        Verdict::Outdated(item) if item.is_ignored => {
                            this.holds_ignored_item = true
                        }
                        Verdict::Outdated(item) => {
                            this.is_due |=
                                is_newest && !this.record.covers(&item.id, item.revision);
                            let change = Change {
                                name: &entry.name,
                                revision: item.revision,
                                behind: BTreeSet::new(),
                            };
                            this.outdated
                                .entry(&item.id)
                                .or_insert(change)
                                .behind
                                .insert(index);
                        }
                        Verdict::Current | Verdict::Unknown(Doubt::NotAsked) => {}
                    }
                }
            }
        }
        if this.record.undone {
            this.may_still_be_undone = this.has_pending_item_out_of_sight(catalog);
        }
        this
    }

    fn has_pending_item_out_of_sight(&self, catalog: &Catalog) -> bool {
        let entries = self
            .group
            .staying_pods()
            .flat_map(|pod| &pod.receipts)
            .flat_map(|receipt| &receipt.entries);
        let ids: BTreeSet<Option<&str>> = entries.map(|entry| catalog.id_of(entry).ok()).collect();
        ids.contains(&None)
            && self
                .record
                .pending
                .iter()
                .any(|id| !ids.contains(&Some(id)))
    }

    /// Its workload, if that has opted in.
    pub fn restartable(&self) -> Option<&'a Workload> {
        self.group.workload.filter(|_| self.group.auto_restart)
    }

    pub fn is_rolling(&self) -> bool {
        !self.record.pending.is_empty()
    }

    pub fn is_ready(&self, now: SystemTime) -> bool {
        let is_steady = |pod: &PodUse| pod.ready_since.is_some_and(|since| since + STEADY <= now);
        self.group
            .workload
            .is_some_and(|workload| workload.is_rolled_out)
            && self.group.staying_pods().all(is_steady)
    }

    /// Whether none of its pods is ready, so that a restart can neither harm it nor prove anything.
    pub fn is_down(&self) -> bool {
        self.group
            .staying_pods()
            .all(|pod| pod.ready_since.is_none())
    }

    /// Whether it is ready without a change that it was restarted for, as after `kubectl rollout undo`.
    pub fn is_undone(&self, now: SystemTime) -> bool {
        let is_untried = |(id, change): (&&str, &Change<'_>)| {
            self.record.pending.contains(*id)
                && self.record.covers(id, change.revision)
                && change.behind.len() == self.group.staying_pods().count()
        };
        self.is_ready(now) && self.outdated.iter().any(is_untried)
    }

    /// Whether its rollout has been undone, or passed the deadline. So has one that claims to start in the far future.
    pub fn has_stalled(&self, now: SystemTime) -> bool {
        let age = unix_seconds(now).abs_diff(self.record.started);
        let is_late = age > DEADLINE.as_secs()
            || self
                .group
                .workload
                .is_some_and(|workload| workload.has_timed_out);
        self.is_rolling() && (is_late || self.is_undone(now))
    }

    /// For messages.
    pub fn names(&self) -> String {
        const MOST: usize = 3;
        let names = self
            .outdated
            .values()
            .take(MOST)
            .map(|change| format!("{:.120}", change.name.to_string()));
        let more = self
            .outdated
            .len()
            .checked_sub(MOST + 1)
            .map(|rest| format!("{} more", rest + 1));
        names.chain(more).collect::<Vec<_>>().join(", ")
    }
}

pub fn unix_seconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs()
}
