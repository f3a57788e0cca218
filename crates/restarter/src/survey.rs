//! Assesses every workload, plans the rollouts, and collects all that must be written or reported.
//!
//! The inventory is locked while a survey is made. A survey owns its data, so that the lock can be
//! released before the slow requests to the API server begin.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::SystemTime;

use op_onepassword::catalog::Catalog;

use crate::assessment::{Assessment, short_name};
use crate::plan::{self, PlanContext, PlannedAction, RefusedPatch, RolloutAction, RolloutState};
use crate::record::RestartRecord;
use crate::usage::{Inventory, ObjectKey, PodGroup, WorkloadDigest};

#[derive(Default)]
pub struct ClusterSurvey {
    /// The patches, in the order in which they must be sent.
    pub patches: Vec<WorkloadPatch>,
    /// The workloads for which a person must step in.
    pub stuck: Vec<WorkloadProblem>,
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

/// What the restarter remembers from one survey to the next.
///
/// It is lost when the process ends. That costs at most one needless rollout, and only of a
/// workload whose record was removed.
#[derive(Default)]
pub struct RestarterMemory {
    /// The newest record that was seen or written, by the uid of its workload. A tool that syncs
    /// manifests may remove the annotation, or put an older one back.
    pub records: HashMap<String, RestartRecord>,
    pub refused_patches: BTreeMap<ObjectKey, RefusedPatch>,
}

impl ClusterSurvey {
    pub fn new(
        inventory: &Inventory,
        catalog: &Catalog,
        memory: &mut RestarterMemory,
        concurrency: usize,
        may_restart: bool,
        now: SystemTime,
    ) -> Self {
        let groups = inventory.groups();
        let assessments = assess(&groups, catalog, memory);
        let context = PlanContext {
            now,
            concurrency,
            may_restart,
            refused_patches: &memory.refused_patches,
        };
        let plan = plan::plan(&assessments, &context);

        let mut survey = Self::default();
        for planned in plan.actions {
            survey.add_patch(&assessments[planned.index], planned);
        }
        for (index, state) in plan.states {
            survey.add_state(&groups[index], state);
        }
        for assessment in &assessments {
            if assessment.restartable_workload().is_some() {
                survey.restartable_workloads += 1;
            }
            survey.add_missing_item(assessment);
            survey.add_unreadable_vaults(assessment);
        }
        survey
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
                item_names: assessment.outdated_names(),
            });
        }
    }

    fn add_state(&mut self, group: &PodGroup<'_>, state: RolloutState) {
        *self.counts_by_state.entry(state.label()).or_default() += 1;
        if let RolloutState::Stuck(message) = state
            && let Some(workload) = group.workload
        {
            self.stuck.push(WorkloadProblem {
                key: group.key.clone(),
                workload: workload.clone(),
                message,
            });
        }
    }

    fn add_missing_item(&mut self, assessment: &Assessment<'_>) {
        // A workload that has a missing item and needs a restart is reported as stuck instead.
        if !assessment.needs_restart
            && let Some(workload) = assessment.restartable_workload()
            && let Some(missing) = &assessment.missing_item
        {
            self.missing_items.push(WorkloadProblem {
                key: assessment.group.key.clone(),
                workload: workload.clone(),
                message: format!(
                    "its next pod would not find {}: {}; mend the item or the reference",
                    short_name(missing.name),
                    missing.reason
                ),
            });
        }
    }

    fn add_unreadable_vaults(&mut self, assessment: &Assessment<'_>) {
        let blocks_restarts = assessment.restartable_workload().is_some();
        for &(name, reason) in &assessment.unreadable_vaults {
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

/// Assesses each group with the newest record of its workload. The remembered records are replaced
/// by those, so that a workload that is gone is forgotten.
fn assess<'a>(
    groups: &'a [PodGroup<'a>],
    catalog: &'a Catalog,
    memory: &mut RestarterMemory,
) -> Vec<Assessment<'a>> {
    let mut remembered = std::mem::take(&mut memory.records);
    let mut assessments = Vec::with_capacity(groups.len());
    for group in groups {
        let mut record = RestartRecord::default();
        if let Some(workload) = group.workload {
            record = newest_record(workload, remembered.remove(&workload.uid));
            if record.serial > 0 {
                memory.records.insert(workload.uid.clone(), record.clone());
            }
        }
        assessments.push(Assessment::new(group, record, catalog));
    }
    assessments
}

fn newest_record(workload: &WorkloadDigest, remembered: Option<RestartRecord>) -> RestartRecord {
    let annotated = RestartRecord::decode(workload.record.as_deref());
    match remembered {
        Some(remembered) if remembered.serial > annotated.serial => remembered,
        _ => annotated,
    }
}
