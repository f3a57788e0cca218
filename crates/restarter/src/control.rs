//! The control loop. Each pass surveys the cluster, patches the workloads that the survey names,
//! and reports problems in the status, the log and Events.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use kube::Client;
use op_runtime::api_error;
use tokio::sync::watch::{Receiver, Sender};

use crate::metrics::Metrics;
use crate::plan::{RefusedPatch, RolloutAction};
use crate::poll::LatestPoll;
use crate::status::{Status, StatusFinding};
use crate::survey::{ClusterSurvey, RestarterMemory, WorkloadPatch, WorkloadProblem};
use crate::usage::{ObjectKey, WorkloadDigest};
use crate::watch::Watched;
use crate::writes::{self, EventReason};

/// The wait between two passes. A new poll of 1Password cuts it short.
const PASS_INTERVAL: Duration = Duration::from_secs(2);
const RETRY_DELAY_AFTER_REFUSAL: Duration = Duration::from_mins(1);
/// Each Event takes a request, and many of them must not delay the next rollout.
const MAX_WARNING_EVENTS_PER_PASS: usize = 10;

pub struct Control {
    client: Client,
    watched: Watched,
    metrics: Arc<Metrics>,
    concurrency: usize,
    memory: RestarterMemory,
    /// The workload and message of each current problem that has had its log line and Event.
    announced_problems: BTreeSet<(ObjectKey, String)>,
    /// The vaults that are still unreadable, and have had their log line.
    announced_vaults: BTreeSet<String>,
}

impl Control {
    pub fn new(
        client: Client,
        watched: Watched,
        metrics: Arc<Metrics>,
        concurrency: usize,
    ) -> Self {
        Self {
            client,
            watched,
            metrics,
            concurrency,
            memory: RestarterMemory::default(),
            announced_problems: BTreeSet::new(),
            announced_vaults: BTreeSet::new(),
        }
    }

    pub async fn run(mut self, mut polls: Receiver<LatestPoll>, status_sender: Sender<Status>) {
        loop {
            let latest_poll = polls.borrow_and_update().clone();
            let status = self.run_pass(&latest_poll).await;
            status_sender.send_replace(status);
            tokio::time::timeout(PASS_INTERVAL, polls.changed())
                .await
                .ok();
        }
    }

    async fn run_pass(&mut self, latest_poll: &LatestPoll) -> Status {
        let mut status = Status::default();
        let Some(survey) = self.survey(latest_poll, &mut status) else {
            return status;
        };
        for patch in &survey.patches {
            if let Err(error) = self.apply(patch).await {
                self.handle_failed_patch(&patch.key, error);
                // The later patches were planned on the assumption that this one would succeed.
                break;
            }
        }
        self.report_counts(&survey, &mut status);
        self.report_unreadable_vaults(&survey, &mut status);
        report_problems(&survey, &mut status);
        self.announce_new_problems(&survey).await;
        status
    }

    /// Adds any failure of a watch or of the poll to `status`. Returns `None` if no poll has
    /// succeeded yet, or if a watch is behind, so that the inventory may be wrong.
    fn survey(&mut self, latest_poll: &LatestPoll, status: &mut Status) -> Option<ClusterSurvey> {
        let view = self.watched.view();
        for (watch, error) in &view.behind {
            if let Some(error) = error {
                let message = format!("it cannot watch {watch}: {error}");
                status.add_fault(StatusFinding::cluster_wide(message));
            }
        }
        if let Some(failure) = &latest_poll.failure {
            let message = format!("its poll fails: {failure}");
            status.add_fault(StatusFinding::cluster_wide(message));
        }
        let are_watches_current = view.behind.is_empty();
        self.metrics
            .watching(are_watches_current, view.inventory.pods.len());
        if !are_watches_current {
            return None;
        }

        let catalog = latest_poll.catalog.as_ref()?;
        self.memory.refused_patches.retain(|_, refused| {
            let age = refused.time.elapsed();
            age.is_ok_and(|age| age < RETRY_DELAY_AFTER_REFUSAL)
        });
        let may_restart = latest_poll.failure.is_none();
        Some(ClusterSurvey::new(
            &view.inventory,
            catalog,
            &mut self.memory,
            self.concurrency,
            may_restart,
            SystemTime::now(),
        ))
    }

    async fn apply(&mut self, patch: &WorkloadPatch) -> kube::Result<()> {
        let WorkloadPatch { key, workload, .. } = patch;
        let patched = writes::patch_workload(&self.client, patch).await?;
        self.memory
            .records
            .insert(workload.uid.clone(), patch.record.clone());
        if let Some(patched) = patched {
            self.update_inventory(patch, patched);
        }

        match patch.action {
            RolloutAction::Restart => {
                let items = &patch.item_names;
                tracing::info!(workload = %key, items, "restarting");
                self.metrics.rollout("started");
                let message = format!("restarting, as {items} changed in 1Password");
                let reason = EventReason::ItemChanged;
                writes::create_event(&self.client, key, workload, reason, &message).await;
            }
            RolloutAction::Finish => {
                tracing::info!(workload = %key, "the rollout is ready");
                self.metrics.rollout("ready");
            }
            RolloutAction::RecordRollback => {}
        }
        Ok(())
    }

    /// Stores the patched workload, unless the watch has brought a newer version already.
    ///
    /// Without this, the next pass could see the new record beside the old workload, whose status
    /// says that it is rolled out, and take the new rollout for finished.
    fn update_inventory(&self, patch: &WorkloadPatch, patched: WorkloadDigest) {
        let mut view = self.watched.view();
        if let Some(stored) = view.inventory.workloads.get_mut(&patch.key)
            && stored.resource_version == patch.workload.resource_version
        {
            *stored = patched;
        }
    }

    fn handle_failed_patch(&mut self, key: &ObjectKey, error: kube::Error) {
        // The workload has changed or is gone. The next pass plans with what the watch brings.
        if let kube::Error::Api(response) = &error
            && (response.is_conflict() || response.is_not_found())
        {
            return;
        }
        tracing::warn!(error = api_error::describe(&error), workload = %key, "cannot patch a workload");
        self.metrics.rollout("refused");
        if let kube::Error::Api(response) = error {
            let refused = RefusedPatch {
                time: SystemTime::now(),
                message: response.message,
            };
            self.memory.refused_patches.insert(key.clone(), refused);
        }
    }

    fn report_counts(&self, survey: &ClusterSurvey, status: &mut Status) {
        self.metrics.surveyed(
            &survey.counts_by_state,
            survey.unreadable_vault_names().len(),
        );
        status.has_polled = true;
        status.restartable_workloads = survey.restartable_workloads;
        status.stale_workloads = survey.counts_by_state.values().sum();
    }

    fn report_unreadable_vaults(&mut self, survey: &ClusterSurvey, status: &mut Status) {
        for ((namespace, name), vault) in &survey.unreadable_vaults {
            let message = format!(
                "it cannot read vault \"{name:.120}\", which {} uses: {}",
                vault.used_by, vault.reason
            );
            if self.announced_vaults.insert(name.clone()) {
                tracing::warn!(problem = message, "a vault cannot be read");
            }
            let finding = StatusFinding::for_namespace(namespace, message);
            if vault.blocks_restarts {
                status.add_fault(finding);
            } else {
                status.add_warning(finding);
            }
        }
        self.announced_vaults = survey.unreadable_vault_names();
    }

    /// Gives each problem one log line and one Event. A problem that has gone is forgotten, so it
    /// is announced again if it comes back.
    async fn announce_new_problems(&mut self, survey: &ClusterSurvey) {
        let announced_before = std::mem::take(&mut self.announced_problems);
        let mut events_left = MAX_WARNING_EVENTS_PER_PASS;
        for (problems, reason) in [
            (&survey.stuck, EventReason::RestartStuck),
            (&survey.missing_items, EventReason::ItemMissing),
        ] {
            for problem in problems {
                let identity = (problem.key.clone(), problem.message.clone());
                if !announced_before.contains(&identity) {
                    if events_left == 0 {
                        // The problem is not remembered, so a later pass announces it.
                        continue;
                    }
                    events_left -= 1;
                    self.announce(problem, reason).await;
                }
                self.announced_problems.insert(identity);
            }
        }
    }

    async fn announce(&self, problem: &WorkloadProblem, reason: EventReason) {
        let WorkloadProblem {
            key,
            workload,
            message,
        } = problem;
        tracing::warn!(
            workload = %key,
            problem = message,
            reason = reason.name(),
            "a workload needs a person"
        );
        writes::create_event(&self.client, key, workload, reason, message).await;
    }
}

fn report_problems(survey: &ClusterSurvey, status: &mut Status) {
    for problem in &survey.stuck {
        status.add_fault(StatusFinding::for_workload(&problem.key, &problem.message));
    }
    for problem in &survey.missing_items {
        status.add_warning(StatusFinding::for_workload(&problem.key, &problem.message));
    }
}
