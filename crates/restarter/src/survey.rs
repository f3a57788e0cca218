//! Assesses every workload, plans the rollouts, and collects all that must be written or reported.
//!
//! The inventory is locked while a survey is made. A survey owns its data, so that the lock can be
//! released before the slow requests to the API server begin.

use std::collections::{BTreeMap, BTreeSet};

use op_onepassword::catalog::Catalog;

use crate::assessment::{Assessment, MAX_TURN};
use crate::holdings::short_name;
use crate::memory::{PatchOutcome, RestarterMemory, WorkloadMemory};
use crate::plan::{self, PlanContext, PlannedAction, RolloutAction};
use crate::record::RestartRecord;
use crate::time::MINUTE;
use crate::triage::RolloutState;
use crate::usage::{Inventory, ObjectKey, PodGroup, WorkloadDigest};

/// A wait of this length is reported. `LONG_WAIT_MESSAGE` and the manual's alert name it too.
const LONG_WAIT: u64 = 30 * MINUTE;
const LONG_WAIT_MESSAGE: &str = "it has waited for its restart for over 30 minutes; \
    if op-injector check shows no other fault, raise restarter.concurrency or restart it yourself";

/// What a survey is made from.
pub struct SurveyInput<'a> {
    pub inventory: &'a Inventory,
    pub catalog: &'a Catalog,
    pub unwatched_namespaces: &'a BTreeSet<String>,
    pub concurrency: usize,
    /// False while the poll of 1Password fails.
    pub may_restart: bool,
    pub now: u64,
}

#[derive(Default)]
pub struct ClusterSurvey {
    /// The patches, in the order in which they must be sent.
    pub patches: Vec<WorkloadPatch>,
    /// The workloads for which a person must step in.
    pub stuck: Vec<WorkloadProblem>,
    /// The workloads that have waited long for their restart.
    pub delayed: Vec<WorkloadProblem>,
    /// The seconds for which the workload that has waited longest has been waiting.
    pub longest_wait: u64,
    /// The workloads that have opted in and need no restart now, but hold an item that is gone.
    pub missing_items: Vec<WorkloadProblem>,
    /// The number of workloads in each state, by [`RolloutState::label`].
    pub counts_by_state: BTreeMap<&'static str, usize>,
    /// The number of workloads that have opted in.
    pub restartable_workloads: usize,
    /// The key is a namespace, and the name that its pods use for the vault. Each namespace has its
    /// own entry, so that no team is told of another team's vault or workload.
    pub unreadable_vaults: BTreeMap<(String, String), UnreadableVault>,
}

pub struct WorkloadPatch {
    pub key: ObjectKey,
    /// The workload as it was when the patch was planned.
    pub workload: WorkloadDigest,
    pub action: RolloutAction,
    pub record: RestartRecord,
    /// The names of the outdated items, for messages.
    pub item_names: String,
}

pub struct WorkloadProblem {
    pub key: ObjectKey,
    pub workload: WorkloadDigest,
    pub message: String,
}

pub struct UnreadableVault {
    pub reason: String,
    /// One workload that uses the vault. A workload that has opted in is preferred.
    pub used_by: ObjectKey,
    /// True if that workload has opted in, so that it may be missing a restart.
    pub blocks_restarts: bool,
}

impl WorkloadPatch {
    /// Remembers how the attempt to send this patch has ended.
    pub fn note_outcome(&self, outcome: PatchOutcome, memory: &mut RestarterMemory, now: u64) {
        if matches!(outcome, PatchOutcome::Applied) && self.action == RolloutAction::Restart {
            memory.slots_full_since = None;
        }
        let workload = memory.workloads.entry(self.workload.uid.clone());
        workload
            .or_default()
            .note_outcome(outcome, &self.record, now);
    }
}

impl ClusterSurvey {
    pub fn new(input: &SurveyInput<'_>, memory: &mut RestarterMemory) -> Self {
        let now = input.now;
        let groups = input.inventory.groups();
        let mut assessments = assess(&groups, input, memory);
        let full_since = memory.slots_full_since;
        let context = PlanContext {
            now,
            concurrency: input.concurrency,
            may_restart: input.may_restart,
            unwatched_namespaces: input.unwatched_namespaces,
            has_spare_slot: full_since.is_some_and(|since| since + MAX_TURN < now),
            overdue_workload: memory.first_in_line_since(now.saturating_sub(MAX_TURN)),
        };
        let mut plan = plan::plan(&assessments, &context);
        memory.slots_full_since = plan.are_slots_full.then(|| full_since.unwrap_or(now));
        memory.note_first_in_line(plan.first_in_line, now);

        let mut survey = Self::default();
        for planned in plan.actions {
            survey.add_patch(&assessments[planned.index], planned);
        }
        for (index, assessment) in assessments.iter_mut().enumerate() {
            if assessment.restartable_workload().is_some() {
                survey.restartable_workloads += 1;
            }
            let state = plan.states.remove(&index);
            survey.add_wait(assessment, state.as_ref(), now);
            survey.add_state(assessment, state);
            survey.add_missing_item(assessment);
            survey.add_unreadable_vaults(assessment);
        }
        remember(assessments, memory);
        survey
    }

    pub fn has_restart(&self) -> bool {
        let mut patches = self.patches.iter();
        patches.any(|patch| patch.action == RolloutAction::Restart)
    }

    pub fn unreadable_vault_names(&self) -> BTreeSet<String> {
        let keys = self.unreadable_vaults.keys();
        keys.map(|(_, vault)| vault.clone()).collect()
    }

    fn add_patch(&mut self, assessment: &Assessment<'_>, planned: PlannedAction) {
        if let Some(workload) = assessment.group.workload {
            self.patches.push(WorkloadPatch {
                key: assessment.group.key.clone(),
                workload: workload.clone(),
                action: planned.action,
                record: planned.record,
                item_names: assessment.holdings.outdated_names(),
            });
        }
    }

    fn add_wait(
        &mut self,
        assessment: &mut Assessment<'_>,
        state: Option<&RolloutState>,
        now: u64,
    ) {
        if !assessment.is_due()
            || matches!(state, Some(RolloutState::Rolling | RolloutState::Manual))
        {
            assessment.memory.waiting_since = None;
            return;
        }
        // The clock runs on while the workload is stuck, or short holds could hide a long wait.
        let wait = now.saturating_sub(*assessment.memory.waiting_since.get_or_insert(now));
        if state != Some(&RolloutState::Waiting) || assessment.memory.refusal.is_some() {
            return;
        }
        self.longest_wait = self.longest_wait.max(wait);
        if wait > LONG_WAIT {
            self.delayed
                .extend(problem_of(assessment, LONG_WAIT_MESSAGE.into()));
        }
    }

    /// A refusal stays in the report until a patch succeeds, so that retries do not hide it.
    fn add_state(&mut self, assessment: &mut Assessment<'_>, state: Option<RolloutState>) {
        let needs_a_patch = assessment.is_due() || assessment.record().is_open();
        if !needs_a_patch {
            assessment.memory.refusal = None;
        }
        let Some(mut state) = state else { return };
        if let Some(refusal) = &assessment.memory.refusal
            && matches!(state, RolloutState::Waiting | RolloutState::Rolling)
        {
            state = RolloutState::Stuck(refusal.message.clone());
        }
        *self.counts_by_state.entry(state.label()).or_default() += 1;
        if let RolloutState::Stuck(message) = state {
            self.stuck.extend(problem_of(assessment, message));
        }
    }

    fn add_missing_item(&mut self, assessment: &Assessment<'_>) {
        // A workload that has a missing item and is due is reported as stuck instead.
        if let Some(missing) = &assessment.holdings.missing_item
            && !assessment.is_due()
        {
            let message = format!(
                "its next pod would not find {}: {}; {}",
                short_name(missing.name),
                missing.reason,
                missing.remedy
            );
            self.missing_items.extend(problem_of(assessment, message));
        }
    }

    fn add_unreadable_vaults(&mut self, assessment: &Assessment<'_>) {
        let blocks_restarts = assessment.restartable_workload().is_some();
        for &(name, reason) in &assessment.holdings.unreadable_vaults {
            let key = (assessment.group.key.namespace.clone(), name.to_owned());
            let is_best_example = match self.unreadable_vaults.get(&key) {
                Some(earlier) => blocks_restarts && !earlier.blocks_restarts,
                None => true,
            };
            if is_best_example {
                let vault = UnreadableVault {
                    reason: reason.into(),
                    used_by: assessment.group.key.clone(),
                    blocks_restarts,
                };
                self.unreadable_vaults.insert(key, vault);
            }
        }
    }
}

/// Returns `None` unless the workload has opted in.
fn problem_of(assessment: &Assessment<'_>, message: String) -> Option<WorkloadProblem> {
    Some(WorkloadProblem {
        key: assessment.group.key.clone(),
        workload: assessment.restartable_workload()?.clone(),
        message,
    })
}

/// Moves what is remembered of each workload into its assessment. A workload that is gone is
/// forgotten.
fn assess<'a>(
    groups: &'a [PodGroup<'a>],
    input: &SurveyInput<'a>,
    memory: &mut RestarterMemory,
) -> Vec<Assessment<'a>> {
    let mut assessments = Vec::with_capacity(groups.len());
    for group in groups {
        let mut own = WorkloadMemory::default();
        if let Some(workload) = group.workload {
            own = memory.workloads.remove(&workload.uid).unwrap_or_default();
            own.read_record(workload, input.now);
        }
        assessments.push(Assessment::new(group, own, input.catalog, input.now));
    }
    // A workload whose record was removed has no group while it has no pod.
    let workloads = input.inventory.workloads.values();
    let uids: BTreeSet<&String> = workloads.map(|workload| &workload.uid).collect();
    memory.workloads.retain(|uid, _| uids.contains(uid));
    assessments
}

fn remember(assessments: Vec<Assessment<'_>>, memory: &mut RestarterMemory) {
    for assessment in assessments {
        if let Some(workload) = assessment.group.workload
            && assessment.memory != WorkloadMemory::default()
        {
            let uid = workload.uid.clone();
            memory.workloads.insert(uid, assessment.memory);
        }
    }
}
