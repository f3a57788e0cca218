//! A simulated restarter process. It has the real survey and memory, and stands in for the control
//! loop's requests.

use std::collections::BTreeSet;

use fastrand::Rng;
use op_onepassword::catalog::Catalog;

use super::account::{self, Account, Versions};
use super::clock::Seconds;
use super::cluster::{Cluster, index_of};
use super::oracle::Oracle;
use crate::lease;
use crate::memory::{PatchOutcome, RestarterMemory};
use crate::plan::RolloutAction;
use crate::survey::{ClusterSurvey, SurveyInput, WorkloadPatch};

/// A real restarter makes at least this many passes in one step of the simulation.
const MAX_PASSES_IN_A_STEP: usize = 15;

pub struct Restarter {
    concurrency: usize,
    poll_interval: Seconds,
    started: Seconds,
    polled: Versions,
    catalog: Catalog,
    memory: RestarterMemory,
}

impl Restarter {
    pub fn start(concurrency: usize, poll_interval: Seconds, now: Seconds) -> Self {
        Self {
            concurrency,
            poll_interval,
            started: now,
            polled: Versions::new(),
            catalog: Catalog::default(),
            memory: RestarterMemory::default(),
        }
    }

    pub fn poll_if_due(&mut self, account: &Account, oracle: &mut Oracle, now: Seconds) {
        if (now - self.started).is_multiple_of(self.poll_interval) {
            self.polled = account.versions();
            oracle.note_poll(&self.polled);
            self.catalog = account::catalog(&self.polled, now);
        }
    }

    fn survey(&mut self, cluster: &Cluster, now: Seconds) -> ClusterSurvey {
        let input = SurveyInput {
            inventory: &cluster.inventory,
            catalog: &self.catalog,
            unwatched_namespaces: &BTreeSet::new(),
            concurrency: self.concurrency,
            may_restart: true,
            now,
        };
        ClusterSurvey::new(&input, &mut self.memory)
    }

    /// Returns true if the next pass may find more to do in the same step.
    fn send_patches(
        &mut self,
        survey: &ClusterSurvey,
        cluster: &mut Cluster,
        oracle: &mut Oracle,
        now: Seconds,
    ) -> bool {
        let identity = self.started.to_string();
        if survey.has_restart() && !lease::try_to_take(&mut cluster.lease, &identity, now) {
            return false;
        }
        let mut has_more_to_do = false;
        for patch in &survey.patches {
            let index = index_of(&patch.key);
            let outcome = outcome_of(patch, cluster, now);
            match outcome {
                PatchOutcome::Applied => {
                    if patch.action == RolloutAction::Restart {
                        oracle.check_restart(cluster, index, &self.polled, now);
                    }
                    cluster.workloads[index].apply(patch);
                    cluster.publish(index);
                    has_more_to_do |= patch.action == RolloutAction::Finish;
                }
                PatchOutcome::Refused(_) => {
                    oracle.note_refusal(index, self.started, now);
                    has_more_to_do |= patch.action == RolloutAction::Restart;
                }
                PatchOutcome::Conflict => {}
            }
            patch.note_outcome(outcome, &mut self.memory, now);
        }
        has_more_to_do
    }
}

/// What the dry run and the API server would answer.
fn outcome_of(patch: &WorkloadPatch, cluster: &Cluster, now: Seconds) -> PatchOutcome {
    let workload = &cluster.workloads[index_of(&patch.key)];
    if patch.action == RolloutAction::Restart && !cluster.would_inject(workload, now) {
        PatchOutcome::Refused("a new pod would not be injected".into())
    } else if !workload.is_as_planned(patch) {
        PatchOutcome::Conflict
    } else if cluster.is_frozen(workload, now) {
        PatchOutcome::Refused("there is a change freeze".into())
    } else {
        PatchOutcome::Applied
    }
}

/// Runs the passes of one step. Of two restarters, either may come first, and both may plan before
/// either has patched.
pub fn run_passes(
    restarters: &mut [Restarter],
    cluster: &mut Cluster,
    oracle: &mut Oracle,
    rng: &mut Rng,
    now: Seconds,
) {
    rng.shuffle(restarters);
    // The reports of the restarter that last had the Lease are the ones that are checked.
    let holder = cluster.lease.holder_identity.clone();
    let reporter = restarters
        .iter()
        .map(|restarter| restarter.started)
        .max_by_key(|started| (Some(started.to_string()) == holder, *started))
        .unwrap();
    for restarter in restarters
        .iter_mut()
        .filter(|each| each.started == reporter)
    {
        let survey = restarter.survey(cluster, now);
        oracle.check_survey(cluster, &survey, &restarter.polled, restarter.started, now);
    }

    let mut early_survey = match restarters {
        [_, second] if rng.bool() => Some(second.survey(cluster, now)),
        _ => None,
    };
    for (position, restarter) in restarters.iter_mut().enumerate() {
        for _ in 0..MAX_PASSES_IN_A_STEP {
            let early = early_survey.take_if(|_| position == 1);
            let survey = early.unwrap_or_else(|| restarter.survey(cluster, now));
            if !restarter.send_patches(&survey, cluster, oracle, now) {
                break;
            }
        }
    }
}
