//! Whose turn it is: what the rollouts of all workloads mean for one that is due.

use std::collections::{BTreeMap, BTreeSet};

use crate::assessment::Assessment;
use crate::holdings::{HeldItem, short_name};

#[derive(Default)]
pub struct Turns<'a> {
    /// The number of rollouts that count against the concurrency.
    pub slots_taken: usize,
    slots_by_namespace: BTreeMap<&'a str, usize>,
    /// By item id, the number of workloads that have a turn for that item.
    turns_by_item: BTreeMap<&'a str, usize>,
    /// The ids of the items whose current revision is proved.
    proved_items: BTreeSet<&'a str>,
    /// By item id, the workloads whose rollout has failed after they were ready.
    failures_by_item: BTreeMap<&'a str, Vec<&'a Assessment<'a>>>,
}

impl<'a> Turns<'a> {
    pub fn of(assessments: &'a [Assessment<'a>]) -> Self {
        let mut turns = Self::default();
        // Opting out is how a person releases the workloads that a failed rollout holds back.
        for assessment in assessments {
            if assessment.restartable_workload().is_some() {
                turns.add_existing(assessment);
            }
        }
        turns
    }

    fn add_existing(&mut self, assessment: &'a Assessment<'a>) {
        let record = assessment.record();
        self.proved_items
            .extend(assessment.proved_items().map(HeldItem::id));
        if assessment.takes_a_slot() {
            self.take_slot(assessment);
        }
        if assessment.has_turn() {
            for id in &record.pending {
                *self.turns_by_item.entry(id).or_default() += 1;
            }
        } else if assessment.has_failed() {
            for id in &record.trying {
                self.failures_by_item
                    .entry(id)
                    .or_default()
                    .push(assessment);
            }
        }
    }

    /// Takes account of a restart that has just been planned.
    pub fn add_restart(&mut self, assessment: &'a Assessment<'a>) {
        if !assessment.takes_a_slot() {
            self.take_slot(assessment);
        }
        if is_at_risk(assessment) {
            for item in assessment.holdings.changes() {
                *self.turns_by_item.entry(item.id()).or_default() += 1;
            }
        }
    }

    fn take_slot(&mut self, assessment: &'a Assessment<'a>) {
        let namespace = &assessment.group.key.namespace;
        self.slots_taken += 1;
        *self.slots_by_namespace.entry(namespace).or_default() += 1;
    }

    pub fn slots_of_namespace(&self, assessment: &Assessment<'_>) -> usize {
        let namespace = assessment.group.key.namespace.as_str();
        self.slots_by_namespace.get(namespace).copied().unwrap_or(0)
    }

    /// Rule 2. Returns a message if a restart would bring the workload a change that has broken
    /// another workload.
    pub fn why_held_back(&self, assessment: &Assessment<'_>) -> Option<String> {
        for item in assessment.holdings.changes() {
            if !could_be_harmed(assessment, item) {
                continue;
            }
            let failures = self.failures_by_item.get(item.id()).into_iter().flatten();
            let mut others = failures.filter(|other| other.group.key != assessment.group.key);
            if let Some(broken) = others.find(|other| other.is_broken_by(item.current)) {
                let outcome = if broken.is_rolled_back() {
                    "was undone"
                } else {
                    "is not ready"
                };
                return Some(format!(
                    "it is held back, as the rollout of {} for {} {outcome}; \
                     mend the item or that workload, or set auto-restart to false on that workload",
                    broken.group.key,
                    short_name(item.name)
                ));
            }
        }
        None
    }

    /// Rule 3: whether a restart would bring an unproved change that another workload is trying.
    pub fn awaits_proof(&self, assessment: &Assessment<'_>) -> bool {
        let mut changes = assessment.holdings.changes();
        is_at_risk(assessment)
            && changes.any(|item| {
                !self.proved_items.contains(item.id()) && self.has_other_turn(assessment, item.id())
            })
    }

    fn has_other_turn(&self, assessment: &Assessment<'_>, id: &str) -> bool {
        let has_own_turn = assessment.has_turn() && assessment.record().pending.contains(id);
        self.turns_by_item.get(id).copied().unwrap_or(0) > usize::from(has_own_turn)
    }

    /// Rule 4: whether a new turn of `assessment` could lengthen the wait of `first`, which is first
    /// in line. Without this, a workload that needs two busy items might never find both free.
    pub fn would_delay(&self, assessment: &Assessment<'_>, first: &Assessment<'_>) -> bool {
        if !assessment.is_ready() || !is_at_risk(first) {
            return false;
        }
        let is_first_blocked = self.awaits_proof(first);
        first.holdings.changes().any(|wanted| {
            let own = assessment.holdings.items.get(wanted.id());
            own.is_some_and(|own| own.is_outdated)
                && (is_first_blocked || !self.proved_items.contains(wanted.id()))
        })
    }
}

/// A change that has reached the workload already can do it no new harm, unless that was undone.
fn could_be_harmed(assessment: &Assessment<'_>, item: &HeldItem<'_>) -> bool {
    let has_reached_it =
        assessment.has_had_rollout_for(item.current) || assessment.is_broken_by(item.current);
    !has_reached_it || (assessment.is_ready() && item.is_outdated_in_new_pod)
}

/// Whether a bad change could take a working service from the workload. A workload in its turn was
/// ready a moment ago, and is probably about to be so again.
fn is_at_risk(assessment: &Assessment<'_>) -> bool {
    assessment.is_ready() || assessment.has_turn()
}
