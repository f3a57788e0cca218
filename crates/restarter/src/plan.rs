//! Decides which workloads to restart now.
//!
//! An edit of an item goes to one workload first, so that a bad value breaks only that workload.
//! Once that workload is ready, the new revision is *proven*, and the item's other workloads follow
//! a few at a time. With four workloads and a concurrency of 2:
//!
//! ```text
//!                       a          b          c          d
//! The item is edited    rolling    waiting    waiting    waiting
//! a is ready                       rolling    rolling    waiting
//! c is ready                       rolling               rolling
//! ```
//!
//! If the rollout of `a` stalls instead, the other three are held back until a person steps in.
//!
//! Planning is a pure function. So two restarters that see the same cluster plan the same writes,
//! and no leader has to be elected.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use crate::assessment::{Assessment, is_rolled_out, short_name, unix_seconds};
use crate::record::RestartRecord;
use crate::usage::{ObjectKey, WorkloadDigest};

/// The state of a workload that holds an outdated item, or has an open rollout.
#[derive(PartialEq, Debug)]
pub enum RolloutState {
    /// The restarter leaves the workload alone. It has not opted in, is of a kind that cannot be
    /// restarted, or is outdated only in items that have the tag `ignore-secret`.
    Manual,
    /// The workload will be restarted when its turn comes.
    Waiting,
    Rolling,
    /// A person must step in. The message gives the cause and the remedy.
    Stuck(String),
}

impl RolloutState {
    /// Every value that [`Self::label`] can return.
    pub const LABELS: [&str; 4] = ["manual", "waiting", "rolling", "stuck"];

    /// The name of the state in metrics.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Manual => "manual",
            Self::Waiting => "waiting",
            Self::Rolling => "rolling",
            Self::Stuck(_) => "stuck",
        }
    }
}

/// Why the restarter patches a workload. Every patch writes the workload's record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RolloutAction {
    /// The patch also changes the pod template, which starts a rollout.
    Restart,
    /// The open rollout is ready, and the record closes it.
    Finish,
    /// The open rollout was rolled back, and the record notes that.
    RecordRollback,
}

pub struct PlannedAction {
    /// The index of the workload's assessment.
    pub index: usize,
    pub action: RolloutAction,
    /// The record to write.
    pub record: RestartRecord,
}

#[derive(Default)]
pub struct RolloutPlan {
    /// The actions, in the order in which they must be carried out.
    pub actions: Vec<PlannedAction>,
    /// Each workload's state, by the index of its assessment. A current workload has no state.
    pub states: BTreeMap<usize, RolloutState>,
}

/// What the plan depends on, apart from the workloads.
pub struct PlanContext<'a> {
    pub now: SystemTime,
    /// The most rollouts that may be in progress at once.
    pub concurrency: usize,
    /// False while the poll of 1Password fails, because new pods might then fail to start.
    pub may_restart: bool,
    pub refused_patches: &'a BTreeMap<ObjectKey, RefusedPatch>,
}

/// A patch that the API server has refused lately. The workload is not patched again for a while.
pub struct RefusedPatch {
    pub time: SystemTime,
    /// The API server's own message.
    pub message: String,
}

pub fn plan(assessments: &[Assessment<'_>], context: &PlanContext<'_>) -> RolloutPlan {
    let now = context.now;
    let mut plan = RolloutPlan::default();
    let mut rollouts = Rollouts::default();
    let mut queue = Vec::new();

    // First, settle what each workload decides by itself, and count the rollouts that are open.
    for (index, assessment) in assessments.iter().enumerate() {
        rollouts.add_existing(assessment, now);
        let record = &assessment.record;
        let may_patch = !context.refused_patches.contains_key(&assessment.group.key);
        if may_patch && has_unrecorded_rollback(assessment, now) {
            plan.add_action(index, RolloutAction::RecordRollback, record.rolled_back());
        }
        if may_patch && has_finished_rollout(assessment, now) {
            plan.add_action(index, RolloutAction::Finish, record.finished());
            plan.states.insert(index, RolloutState::Rolling);
            continue;
        }
        match triage(assessment, context) {
            Triage::Current => {}
            Triage::Queued => queue.push(index),
            Triage::Decided(state) => {
                plan.states.insert(index, state);
            }
        }
    }

    // Then restart the workloads whose turn it is. Each restart counts against those after it.
    queue.sort_by_key(|index| RestartPriority::of(&assessments[*index], now));
    for index in queue {
        let assessment = &assessments[index];
        let state = if let Some(message) = rollouts.why_held_back(assessment) {
            RolloutState::Stuck(message)
        } else if !context.may_restart || rollouts.must_wait(assessment, context) {
            RolloutState::Waiting
        } else {
            let record = record_of_restart(assessment, now);
            plan.add_action(index, RolloutAction::Restart, record);
            rollouts.add_new(assessment, now);
            RolloutState::Rolling
        };
        plan.states.insert(index, state);
    }
    plan
}

impl RolloutPlan {
    fn add_action(&mut self, index: usize, action: RolloutAction, record: RestartRecord) {
        self.actions.push(PlannedAction {
            index,
            action,
            record,
        });
    }
}

/// A workload that needs another restart is left out, because that restart replaces its record.
fn has_unrecorded_rollback(assessment: &Assessment<'_>, now: SystemTime) -> bool {
    assessment.is_rolled_back(now) && !assessment.record.is_rolled_back && !assessment.needs_restart
}

fn has_finished_rollout(assessment: &Assessment<'_>, now: SystemTime) -> bool {
    assessment.has_open_rollout()
        && assessment.is_ready(now)
        && !assessment.is_rolled_back(now)
        && !assessment.may_still_be_rolled_back
}

fn record_of_restart(assessment: &Assessment<'_>, now: SystemTime) -> RestartRecord {
    let revisions = assessment
        .outdated_items
        .iter()
        .map(|(id, item)| (*id, item.revision));
    let mut record = assessment.record.restarted(revisions, unix_seconds(now));
    // If a workload was down before any rollout of ours, the item is not to blame when it stays
    // down. Its rollout is closed at once, so that it never stalls and holds other workloads back.
    if assessment.is_down() && !assessment.has_open_rollout() {
        record.pending.clear();
    }
    record
}

/// What can be decided about a workload without a look at the others.
enum Triage {
    /// There is nothing to do or to report.
    Current,
    /// The workload needs a restart, and only other workloads or a failing poll can delay that.
    Queued,
    Decided(RolloutState),
}

fn triage(assessment: &Assessment<'_>, context: &PlanContext<'_>) -> Triage {
    let is_outdated = !assessment.outdated_items.is_empty();
    let workload = match assessment.restartable_workload() {
        Some(workload) if is_outdated || assessment.has_open_rollout() => workload,
        _ if is_outdated || assessment.holds_ignored_item => {
            return Triage::Decided(RolloutState::Manual);
        }
        _ => return Triage::Current,
    };

    if let Some(refused) = context.refused_patches.get(&assessment.group.key) {
        return Triage::Decided(RolloutState::Stuck(format!(
            "the API server refuses the restarter's patch: {:.500}",
            refused.message
        )));
    }
    if !assessment.needs_restart {
        return Triage::Decided(state_after_restart(assessment, workload, context.now));
    }
    match why_restart_would_fail(assessment, workload) {
        Some(reason) => Triage::Decided(RolloutState::Stuck(format!(
            "it is not restarted for {}, as {reason}",
            assessment.outdated_names()
        ))),
        None => Triage::Queued,
    }
}

fn why_restart_would_fail(
    assessment: &Assessment<'_>,
    workload: &WorkloadDigest,
) -> Option<String> {
    if let Some(obstacle) = workload.restart_obstacle {
        return Some(format!("{obstacle}; change that, or delete its pods"));
    }
    let missing = assessment.missing_item.as_ref()?;
    Some(format!(
        "new pods would not find {}: {}; mend the item or the reference",
        short_name(missing.name),
        missing.reason
    ))
}

/// The state of a workload that needs no further restart, but whose rollout is still open or has
/// left a pod with an outdated item.
fn state_after_restart(
    assessment: &Assessment<'_>,
    workload: &WorkloadDigest,
    now: SystemTime,
) -> RolloutState {
    let names = assessment.outdated_names();
    if assessment.is_rolled_back(now) {
        RolloutState::Stuck(format!(
            "it has had its rollout, but no pod has the new {names}, as when that is undone or \
             reverted, or Connect lags; mend the item, or restart it yourself if the item is good"
        ))
    } else if assessment.has_stalled(now) {
        RolloutState::Stuck(String::from(
            "its rollout is not ready in time, and holds back the other workloads of its items; \
             mend the item or the workload, or set auto-restart to false on it",
        ))
    } else if assessment.has_open_rollout() || !is_rolled_out(workload) {
        RolloutState::Rolling
    } else if workload.has_partition {
        RolloutState::Stuck(format!(
            "the pods below its partition still hold an old {names}; lower it, or delete them"
        ))
    } else {
        RolloutState::Stuck(format!(
            "it has had its rollout, but a pod still holds an old {names}, as when that is undone \
             or Connect lags; restart it yourself"
        ))
    }
}

/// The order in which queued workloads get their turn. The first variant goes first.
///
/// A workload with an open rollout has least to lose, because an earlier revision may have broken
/// it already. Otherwise a ready workload goes first, because a workload that is unready anyway
/// cannot show whether the new revision works.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum RestartPriority {
    OpenRolloutAndReady,
    OpenRollout,
    Ready,
    Unready,
}

impl RestartPriority {
    fn of(assessment: &Assessment<'_>, now: SystemTime) -> Self {
        match (assessment.has_open_rollout(), assessment.is_ready(now)) {
            (true, true) => Self::OpenRolloutAndReady,
            (true, false) => Self::OpenRollout,
            (false, true) => Self::Ready,
            (false, false) => Self::Unready,
        }
    }
}

/// The rollouts of all workloads, as far as they decide whose turn it is.
#[derive(Default)]
struct Rollouts<'a> {
    /// The number of open rollouts that have not stalled.
    in_progress: usize,
    /// The ids of the items that those rollouts are for.
    items_in_progress: BTreeSet<&'a str>,
    /// By item id, a workload whose rollout for that item has stalled.
    stalled: BTreeMap<&'a str, &'a ObjectKey>,
    /// The id and revision of each item for which some workload has finished a rollout.
    proven: BTreeSet<(&'a str, u64)>,
}

impl<'a> Rollouts<'a> {
    /// Takes account of what a workload's record says.
    fn add_existing(&mut self, assessment: &'a Assessment<'_>, now: SystemTime) {
        let record = &assessment.record;
        // A workload with no pods has never run with the revision, so it proves nothing.
        let has_pods = assessment.group.active_pods().next().is_some();
        for (id, revision) in &record.items {
            if has_pods
                && !record.pending.contains(id)
                && !assessment.outdated_items.contains_key(id.as_str())
            {
                self.proven.insert((id, *revision));
            }
        }

        // Opting out is how a person releases the workloads that a stalled rollout holds back.
        if assessment.restartable_workload().is_none() || !assessment.has_open_rollout() {
            return;
        }
        if assessment.has_stalled(now) {
            for id in &record.pending {
                self.stalled.insert(id, &assessment.group.key);
            }
        } else {
            self.in_progress += 1;
            self.items_in_progress
                .extend(record.pending.iter().map(String::as_str));
        }
    }

    /// Takes account of a restart that has just been planned.
    fn add_new(&mut self, assessment: &'a Assessment<'_>, now: SystemTime) {
        if !is_in_progress(assessment, now) {
            self.in_progress += 1;
        }
        self.items_in_progress
            .extend(assessment.outdated_items.keys());
    }

    /// Returns a message if another workload's rollout has stalled on an item that a restart would
    /// bring to this workload.
    fn why_held_back(&self, assessment: &Assessment<'_>) -> Option<String> {
        for (id, item) in assessment.items_outside_open_rollout() {
            if let Some(other) = self.stalled.get(id) {
                return Some(format!(
                    "it is held back, as the rollout of {other} for {} is not ready",
                    short_name(item.name)
                ));
            }
        }
        None
    }

    /// Whether another workload is still trying out one of the items, or too many are rolling.
    fn must_wait(&self, assessment: &Assessment<'_>, context: &PlanContext<'_>) -> bool {
        let awaits_proof = assessment.items_outside_open_rollout().any(|(id, item)| {
            self.items_in_progress.contains(id) && !self.proven.contains(&(id, item.revision))
        });
        // A workload whose rollout is in progress is counted already, so it needs no free slot.
        let awaits_slot =
            !is_in_progress(assessment, context.now) && self.in_progress >= context.concurrency;
        awaits_proof || awaits_slot
    }
}

fn is_in_progress(assessment: &Assessment<'_>, now: SystemTime) -> bool {
    assessment.has_open_rollout() && !assessment.has_stalled(now)
}
