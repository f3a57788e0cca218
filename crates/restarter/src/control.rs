//! The control loop. Each pass surveys the cluster, patches the workloads that the survey names,
//! and reports what it has found.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use kube::Client;
use op_runtime::api_error;
use tokio::sync::watch::{Receiver, Sender};

use crate::dry_run;
use crate::lease::RestarterLease;
use crate::memory::{PatchOutcome, RestarterMemory};
use crate::metrics::Metrics;
use crate::plan::RolloutAction;
use crate::poll::LatestPoll;
use crate::recheck::Recheck;
use crate::reports::Reporter;
use crate::status::{Status, StatusFinding};
use crate::survey::{ClusterSurvey, SurveyInput, WorkloadPatch};
use crate::time::unix_seconds;
use crate::usage::WorkloadDigest;
use crate::watch::Watched;
use crate::writes::{self, EventReason};

/// The wait between two passes. A new poll of 1Password cuts it short.
const PASS_INTERVAL: Duration = Duration::from_secs(2);
/// A refused restart leaves its turn unused, so the next pass comes sooner.
const PASS_INTERVAL_AFTER_REFUSAL: Duration = Duration::from_millis(100);
/// A pass sends no further patch after this time, because its plan is out of date by then.
const MAX_PLAN_AGE: Duration = Duration::from_secs(5);

pub struct Control {
    client: Client,
    watched: Watched,
    metrics: Arc<Metrics>,
    concurrency: usize,
    lease: Option<RestarterLease>,
    recheck: Recheck,
    memory: RestarterMemory,
    reporter: Reporter,
}

impl Control {
    pub fn new(
        client: Client,
        watched: Watched,
        metrics: Arc<Metrics>,
        concurrency: usize,
        lease: Option<RestarterLease>,
        recheck: Recheck,
    ) -> Self {
        Self {
            reporter: Reporter::new(client.clone(), metrics.clone()),
            client,
            watched,
            metrics,
            concurrency,
            lease,
            recheck,
            memory: RestarterMemory::default(),
        }
    }

    pub async fn run(mut self, mut polls: Receiver<LatestPoll>, status_sender: Sender<Status>) {
        loop {
            let latest_poll = polls.borrow_and_update().clone();
            let mut status = Status::default();
            let mut pause = PASS_INTERVAL;
            if let Some(mut survey) = self.survey(&latest_poll, &mut status) {
                self.recheck.defer_restarts(&mut survey, &latest_poll);
                if self.may_patch(&survey, &mut status).await
                    && self.send_patches(&survey.patches).await
                {
                    pause = PASS_INTERVAL_AFTER_REFUSAL;
                }
                self.reporter.report(&survey, &mut status).await;
            }
            status_sender.send_replace(status);
            self.metrics.passed();
            tokio::time::timeout(pause, polls.changed()).await.ok();
        }
    }

    /// Adds any failure of a watch or of the poll to `status`. Returns `None` if no poll has
    /// succeeded yet, or if the inventory may be wrong about the cluster as a whole.
    fn survey(&mut self, latest_poll: &LatestPoll, status: &mut Status) -> Option<ClusterSurvey> {
        let view = self.watched.view();
        view.report_failures(status);
        if let Some(failure) = &latest_poll.failure {
            let message = format!("its poll fails: {failure}");
            status.add_fault(StatusFinding::cluster_wide(message));
        }
        self.metrics
            .watching(view.are_all_current(), view.inventory.pods.len());

        let input = SurveyInput {
            inventory: &view.inventory,
            catalog: latest_poll.catalog.as_ref()?,
            unwatched_namespaces: &view.unwatched_namespaces()?,
            concurrency: self.concurrency,
            may_restart: latest_poll.failure.is_none(),
            now: unix_seconds(SystemTime::now()),
        };
        Some(ClusterSurvey::new(&input, &mut self.memory))
    }

    /// A pass that has a restart needs the Lease. A failure to take it is added to `status`.
    async fn may_patch(&self, survey: &ClusterSurvey, status: &mut Status) -> bool {
        let Some(lease) = self.lease.as_ref().filter(|_| survey.has_restart()) else {
            return true;
        };
        lease.take().await.unwrap_or_else(|error| {
            let error = api_error::describe(&error);
            tracing::warn!(error, "cannot take the Lease");
            let message = format!("it cannot take its Lease, and restarts nothing: {error}");
            status.add_fault(StatusFinding::cluster_wide(message));
            false
        })
    }

    /// Returns true if a patch was refused.
    async fn send_patches(&mut self, patches: &[WorkloadPatch]) -> bool {
        let planned_at = Instant::now();
        let mut was_any_refused = false;
        for patch in patches {
            if planned_at.elapsed() > MAX_PLAN_AGE {
                break;
            }
            let outcome = self.send(patch).await;
            if let PatchOutcome::Refused(problem) = &outcome {
                tracing::warn!(problem, workload = %patch.key, "cannot patch a workload");
                self.metrics.rollout("refused");
                was_any_refused = true;
            } else if matches!(outcome, PatchOutcome::Applied) {
                self.recheck.note_applied_patch();
            }
            patch.note_outcome(outcome, &mut self.memory, unix_seconds(SystemTime::now()));
        }
        was_any_refused
    }

    async fn send(&self, patch: &WorkloadPatch) -> PatchOutcome {
        match self.check_and_patch(patch).await {
            Ok(outcome) => outcome,
            // The next pass plans with what the watch brings.
            Err(kube::Error::Api(response))
                if response.is_conflict() || response.is_not_found() =>
            {
                PatchOutcome::Conflict
            }
            Err(error) => PatchOutcome::Refused(format!(
                "the API server refuses the restarter's patch: {:.700}",
                api_error::describe(&error)
            )),
        }
    }

    async fn check_and_patch(&self, patch: &WorkloadPatch) -> kube::Result<PatchOutcome> {
        if patch.action == RolloutAction::Restart
            && let Some(reason) = dry_run::why_new_pod_would_fail(&self.client, patch).await?
        {
            let items = &patch.item_names;
            let message = format!("it is not restarted for {items}, as {reason}");
            return Ok(PatchOutcome::Refused(message));
        }
        if let Some(patched) = writes::patch_workload(&self.client, patch).await? {
            self.update_inventory(patch, patched);
        }
        self.announce(patch).await;
        Ok(PatchOutcome::Applied)
    }

    async fn announce(&self, patch: &WorkloadPatch) {
        let WorkloadPatch { key, workload, .. } = patch;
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
            RolloutAction::RecordFailure => {}
        }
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
}
