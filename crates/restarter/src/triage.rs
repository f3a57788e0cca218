//! Decides what can be decided about a workload without a look at the others.

use crate::assessment::Assessment;
use crate::holdings::short_name;
use crate::progress::PROGRESS_DEADLINE;
use crate::time::MINUTE;
use crate::usage::WorkloadDigest;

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

pub enum Triage {
    /// There is nothing to do or to report.
    Current,
    /// The workload is due, and nothing of its own stands in the way of its restart.
    Queued,
    Decided(RolloutState),
}

pub fn triage(assessment: &Assessment<'_>, now: u64) -> Triage {
    let holdings = &assessment.holdings;
    let is_outdated = holdings.outdated_items().next().is_some();
    let workload = match assessment.restartable_workload() {
        Some(workload) if is_outdated || has_rollout_to_report(assessment) => workload,
        _ if holdings.changes().next().is_some() => return Triage::Decided(RolloutState::Manual),
        _ => return Triage::Current,
    };

    if is_outdated && let Some(reason) = why_restart_would_fail(assessment, workload) {
        return Triage::Decided(RolloutState::Stuck(format!(
            "it is not restarted for {}, as {reason}",
            holdings.outdated_names()
        )));
    }
    if !assessment.is_due() {
        return Triage::Decided(state_after_restart(assessment, workload));
    }
    // A rollout that advances is not interrupted, or the last of its pods might never be replaced.
    if assessment.is_rolling() && assessment.is_healthy() {
        return Triage::Decided(RolloutState::Rolling);
    }
    if holdings.has_unpolled_item || needs_time_to_start(assessment, now) {
        return Triage::Decided(RolloutState::Waiting);
    }
    Triage::Queued
}

/// If a workload was down before its restart and has the change now, the rest is not our concern.
/// Neither is a failed workload that is scaled to zero, which the workloads that it holds back name.
fn has_rollout_to_report(assessment: &Assessment<'_>) -> bool {
    let record = assessment.record();
    let is_scaled_to_zero = assessment.progress.is_complete && assessment.group.pods.is_empty();
    let awaits_only_a_poll = assessment.progress.is_complete
        && !assessment.has_failed()
        && !assessment.can_judge_rollout();
    record.is_open()
        && !is_scaled_to_zero
        && !awaits_only_a_poll
        && (!record.trying.is_empty() || assessment.takes_a_slot())
}

/// Rule 6, as far as the catalog shows it. The control loop also has a new pod admitted in a dry run.
fn why_restart_would_fail(
    assessment: &Assessment<'_>,
    workload: &WorkloadDigest,
) -> Option<String> {
    if let Some(obstacle) = workload.restart_obstacle {
        return Some(format!("{obstacle}; change that, or delete its pods"));
    }
    if !assessment.is_due() {
        return None;
    }
    if let Some(missing) = &assessment.holdings.missing_item {
        return Some(format!(
            "new pods would not find {}: {}; {}",
            short_name(missing.name),
            missing.reason,
            missing.remedy
        ));
    }
    if let Some(name) = assessment.holdings.uncached_item {
        return Some(format!(
            "the gateway has not been able to read the current {}; \
             see its log and its quota, or restart the workload yourself",
            short_name(name)
        ));
    }
    let (vault, reason) = assessment.holdings.unreadable_vaults.first()?;
    Some(format!(
        "new pods might not find their items in vault \"{vault:.120}\": {reason}; \
         let the restarter's token read that vault, or restart the workload yourself"
    ))
}

/// An edit may be the repair of a workload that is not ready, so the first one restarts it at once.
/// Later restarts are ever further apart, or an item that changes often would keep it down.
fn needs_time_to_start(assessment: &Assessment<'_>, now: u64) -> bool {
    if assessment.is_ready() {
        return false;
    }
    // A few seconds will show whether the pod stays ready, and with it the workload.
    if assessment.progress.has_ready_new_pod() && !assessment.has_stalled() {
        return true;
    }
    let record = assessment.record();
    // The new pods of a later restart could not show within the turn whether they work.
    let is_late_in_turn = |start: u64| now.abs_diff(start) >= PROGRESS_DEADLINE;
    if assessment.has_turn() && record.turn.is_some_and(is_late_in_turn) {
        return true;
    }
    record.unready_restarts.is_some_and(|restarts| {
        let doublings = restarts.saturating_sub(1).min(4);
        now.abs_diff(record.started) < PROGRESS_DEADLINE.min(MINUTE << doublings)
    })
}

/// The state of a workload that needs no further restart, but whose rollout is still open or has
/// left a pod with an outdated item.
fn state_after_restart(assessment: &Assessment<'_>, workload: &WorkloadDigest) -> RolloutState {
    let names = assessment.holdings.outdated_names();
    let progress = &assessment.progress;
    let is_rolling = assessment.record().is_open() || !progress.are_all_updated();
    let message = if assessment.is_rolled_back() {
        format!(
            "it has had its rollout, but no pod has the new {names}, as when that is undone or \
             reverted, or Connect lags; mend the item, or restart it yourself if the item is good"
        )
    } else if assessment.has_failed() && !assessment.record().trying.is_empty() {
        let tried = assessment
            .holdings
            .names_of(|item| assessment.record().trying.contains(item.id()));
        format!(
            "its rollout is not ready in time, and holds back the other workloads of {}; \
             mend the item or the workload, or set auto-restart to false on it",
            if tried.is_empty() {
                "its items"
            } else {
                &tried
            }
        )
    } else if is_rolling && !progress.has_stalled {
        return RolloutState::Rolling;
    } else if is_rolling {
        "its rollout is not ready in time, and holds nobody back; \
         op-injector check on it shows why its new pods do not start"
            .into()
    } else if workload.has_partition {
        format!("the pods below its partition still hold an old {names}; lower it, or delete them")
    } else {
        format!(
            "it has had its rollout, but a pod still holds an old {names}, as when that is undone \
             or Connect lags; restart it yourself"
        )
    };
    RolloutState::Stuck(message)
}
