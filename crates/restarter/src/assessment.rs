//! Compares what one workload's pods hold with the catalog, without regard to other workloads.
//!
//! An item's *revision* is a number that rises with each edit. A rollout is *open* from the moment
//! the restarter starts it until the restarter records that it is ready. It is *rolled back* if the
//! workload is ready again, but no pod has the revision that the rollout was for.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use op_contract::item_path::ItemName;
use op_contract::receipt::ReceiptEntry;
use op_onepassword::catalog::{Catalog, Verdict, WhyUnknown};

use crate::record::RestartRecord;
use crate::usage::{PodDigest, PodGroup, WorkloadDigest};

/// How long a pod must have been ready before it counts. A pod with no readiness probe is ready for
/// a moment, even if it then crashes on its new secret.
const MIN_READY_TIME: Duration = Duration::from_secs(10);
/// This is the default `progressDeadlineSeconds` of a Deployment.
const ROLLOUT_TIMEOUT: Duration = Duration::from_mins(10);
const MAX_ITEMS_IN_MESSAGE: usize = 3;

/// What is known about one workload, or about a group of pods that the restarter cannot restart.
pub struct Assessment<'a> {
    pub group: &'a PodGroup<'a>,
    pub record: RestartRecord,
    /// By id, the items of which some pod holds an old revision. An item that has the tag
    /// `ignore-secret` is not listed.
    pub outdated_items: BTreeMap<&'a str, OutdatedItem<'a>>,
    /// True if some pod holds an old revision of an item that has the tag `ignore-secret`.
    pub holds_ignored_item: bool,
    /// True if a pod of the newest template holds an outdated item, and the workload has not yet
    /// been restarted for that item's current revision.
    pub needs_restart: bool,
    /// An item that a new pod would not find. If there are several, this is the last.
    pub missing_item: Option<MissingItem<'a>>,
    /// The name of each vault that the pods use and the restarter cannot read, with the reason.
    pub unreadable_vaults: BTreeSet<(&'a str, &'a str)>,
    /// True if the rollout was rolled back, and one of its items cannot be read now. The rollout
    /// stays open until that item can be read.
    pub may_still_be_rolled_back: bool,
}

pub struct OutdatedItem<'a> {
    pub name: &'a ItemName,
    /// The item's current revision in 1Password.
    pub revision: u64,
    /// The pods that hold an older revision, by their position among the group's active pods.
    outdated_pods: BTreeSet<usize>,
}

pub struct MissingItem<'a> {
    pub name: &'a ItemName,
    pub reason: &'static str,
}

impl<'a> Assessment<'a> {
    pub fn new(group: &'a PodGroup<'a>, record: RestartRecord, catalog: &'a Catalog) -> Self {
        let may_still_be_rolled_back =
            record.is_rolled_back && has_unreadable_pending_item(group, &record, catalog);
        let mut assessment = Self {
            group,
            record,
            outdated_items: BTreeMap::new(),
            holds_ignored_item: false,
            needs_restart: false,
            missing_item: None,
            unreadable_vaults: BTreeSet::new(),
            may_still_be_rolled_back,
        };
        for (pod_index, pod) in group.active_pods().enumerate() {
            for receipt in &pod.receipts {
                for entry in &receipt.entries {
                    let verdict = catalog.judge(entry, receipt.fetched);
                    assessment.add_entry(pod_index, pod, entry, verdict);
                }
            }
        }
        assessment
    }

    /// Takes account of one item that one pod holds.
    fn add_entry(
        &mut self,
        pod_index: usize,
        pod: &PodDigest,
        entry: &'a ReceiptEntry,
        verdict: Verdict<'a>,
    ) {
        // A missing item keeps a new pod from starting, even if the item is refreshed.
        if let Verdict::Unknown(WhyUnknown::Item(reason)) = verdict {
            self.missing_item = Some(MissingItem {
                name: &entry.name,
                reason,
            });
            return;
        }
        // The pod's sidecar keeps this item current.
        if entry.is_refreshed {
            return;
        }
        match verdict {
            Verdict::Outdated(item) if item.is_ignored => self.holds_ignored_item = true,
            Verdict::Outdated(item) => {
                // A pod of an older template is being replaced already, and its successor will
                // fetch the item again.
                if self.is_of_newest_template(pod) && !self.record.covers(&item.id, item.revision) {
                    self.needs_restart = true;
                }
                let outdated = self.outdated_items.entry(&item.id).or_insert(OutdatedItem {
                    name: &entry.name,
                    revision: item.revision,
                    outdated_pods: BTreeSet::new(),
                });
                outdated.outdated_pods.insert(pod_index);
            }
            Verdict::Unknown(WhyUnknown::Vault(reason)) => {
                self.unreadable_vaults.insert((&entry.name.vault, reason));
            }
            Verdict::Current(_) | Verdict::Unknown(WhyUnknown::NotPolled | WhyUnknown::Item(_)) => {
            }
        }
    }

    fn is_of_newest_template(&self, pod: &PodDigest) -> bool {
        self.group
            .workload
            .is_some_and(|workload| workload.restart_mark == pod.restart_mark)
    }

    /// The workload, if it has opted in to restarts.
    pub fn restartable_workload(&self) -> Option<&'a WorkloadDigest> {
        if self.group.auto_restart {
            self.group.workload
        } else {
            None
        }
    }

    pub fn has_open_rollout(&self) -> bool {
        !self.record.pending.is_empty()
    }

    /// Whether the workload's controller has finished rolling out, and every pod has been ready for
    /// [`MIN_READY_TIME`].
    pub fn is_ready(&self, now: SystemTime) -> bool {
        let Some(workload) = self.group.workload else {
            return false;
        };
        is_rolled_out(workload) && self.group.active_pods().all(|pod| is_steady(pod, now))
    }

    /// Whether no pod is ready. A restart can then neither harm the workload, nor show whether the
    /// new secret works.
    pub fn is_down(&self) -> bool {
        self.group
            .active_pods()
            .all(|pod| pod.ready_since.is_none())
    }

    /// Whether the workload is ready, although none of its pods has a revision that the open
    /// rollout was for. That is the state after `kubectl rollout undo`.
    pub fn is_rolled_back(&self, now: SystemTime) -> bool {
        if !self.is_ready(now) {
            return false;
        }
        let pod_count = self.group.active_pods().count();
        self.outdated_items.iter().any(|(id, item)| {
            self.record.pending.contains(*id)
                && self.record.covers(id, item.revision)
                && item.outdated_pods.len() == pod_count
        })
    }

    /// Whether the workload has an open rollout that has timed out or was rolled back.
    pub fn has_stalled(&self, now: SystemTime) -> bool {
        self.has_open_rollout() && (self.has_timed_out(now) || self.is_rolled_back(now))
    }

    fn has_timed_out(&self, now: SystemTime) -> bool {
        // The workload's owner can edit the record. A start in the far future counts as a time-out
        // too, so that such a record cannot take up one of the concurrent rollouts for ever.
        let age = unix_seconds(now).abs_diff(self.record.started);
        age > ROLLOUT_TIMEOUT.as_secs()
            || self
                .group
                .workload
                .is_some_and(|workload| workload.status.is_some_and(|status| status.has_timed_out))
    }

    /// The outdated items that the open rollout, if any, is not for. Only these can make the
    /// workload wait for another. An item of the open rollout has reached the workload already, so
    /// a further revision of it can do no new harm.
    pub fn items_outside_open_rollout(&self) -> impl Iterator<Item = (&'a str, &OutdatedItem<'a>)> {
        self.outdated_items
            .iter()
            .filter(|(id, _)| !self.record.pending.contains(**id))
            .map(|(id, item)| (*id, item))
    }

    /// The outdated items for a message, such as `op://v/a, op://v/b, op://v/c, 2 more`.
    pub fn outdated_names(&self) -> String {
        let mut names: Vec<String> = self
            .outdated_items
            .values()
            .take(MAX_ITEMS_IN_MESSAGE)
            .map(|item| short_name(item.name))
            .collect();
        let left_out = self.outdated_items.len() - names.len();
        if left_out > 0 {
            names.push(format!("{left_out} more"));
        }
        names.join(", ")
    }
}

pub fn is_rolled_out(workload: &WorkloadDigest) -> bool {
    workload
        .status
        .is_some_and(|status| status.are_all_updated && status.are_all_available)
}

fn is_steady(pod: &PodDigest, now: SystemTime) -> bool {
    pod.ready_since
        .is_some_and(|since| since + MIN_READY_TIME <= now)
}

/// Whether an item of the open rollout may be one that the catalog cannot find.
///
/// The record has only ids, and the catalog gives no id for an item that it cannot find. So this is
/// true if some item of the pods has no id, and some id of the rollout belongs to no item.
fn has_unreadable_pending_item(
    group: &PodGroup<'_>,
    record: &RestartRecord,
    catalog: &Catalog,
) -> bool {
    let mut found_ids = BTreeSet::new();
    let mut has_unreadable_item = false;
    for receipt in group.active_pods().flat_map(|pod| &pod.receipts) {
        for entry in &receipt.entries {
            if let Ok(id) = catalog.item_id_for(entry) {
                found_ids.insert(id);
            } else {
                has_unreadable_item = true;
            }
        }
    }
    has_unreadable_item
        && record
            .pending
            .iter()
            .any(|id| !found_ids.contains(id.as_str()))
}

/// An item's name for a message. It is cut short, because a pod's author chooses it.
pub fn short_name(name: &ItemName) -> String {
    format!("{:.120}", name.to_string())
}

pub fn unix_seconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs()
}
