//! Carries out each survey's steps, and tells of what is stuck.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use kube::Client;
use tokio::sync::watch::{Receiver, Sender};

use super::metrics::Metrics;
use super::plan::Action;
use super::poll::Latest;
use super::status::Status;
use super::survey::{Memory, Step, Survey};
use super::watch::Watched;
use super::writes;
use crate::usage::Key;

const PAUSE: Duration = Duration::from_secs(2);
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_mins(1);
/// In one pass, so that Events cannot keep a rollout waiting.
const MOST_EVENTS: usize = 10;

pub struct Control {
    client: Client,
    watched: Watched,
    metrics: Arc<Metrics>,
    concurrency: usize,
    memory: Memory,
    /// What has been said of workloads, and the vaults that have been named as unreadable.
    told: BTreeSet<(Key, String)>,
    told_vaults: BTreeSet<String>,
}

impl Control {
    pub fn new(
        client: Client,
        watched: Watched,
        metrics: Arc<Metrics>,
        concurrency: usize,
    ) -> Self {
        let (memory, told, told_vaults) = (Memory::default(), BTreeSet::new(), BTreeSet::new());
        Self {
            client,
            watched,
            metrics,
            concurrency,
            memory,
            told,
            told_vaults,
        }
    }

    pub async fn run(mut self, mut polls: Receiver<Latest>, published: Sender<Status>) {
        loop {
            let latest = polls.borrow_and_update().clone();
            let mut status = Status::default();
            if let Some(survey) = self.survey(&latest, &mut status) {
                for step in &survey.steps {
                    // The later steps were planned on a view that has proved wrong.
                    if !self.take(step).await {
                        break;
                    }
                }
                self.tell(&survey, &mut status).await;
            }
            published.send_replace(status);
            tokio::time::timeout(PAUSE, polls.changed()).await.ok();
        }
    }

    fn survey(&mut self, latest: &Latest, status: &mut Status) -> Option<Survey> {
        let view = self.watched.view();
        for (watch, error) in view
            .behind
            .iter()
            .filter_map(|(watch, error)| Some((watch, error.as_ref()?)))
        {
            status.add(true, format!("it cannot watch {watch}: {error}"));
        }
        if let Some(failure) = &latest.failure {
            status.add(true, format!("its poll fails: {failure}"));
        }
        self.metrics
            .watching(view.behind.is_empty(), view.inventory.pods.len());
        let catalog = latest.catalog.as_ref().filter(|_| view.behind.is_empty())?;
        self.memory
            .refusals
            .retain(|_, (time, _)| time.elapsed().is_ok_and(|age| age < PAUSE_AFTER_REFUSAL));
        Some(Survey::of(
            &view.inventory,
            catalog,
            &mut self.memory,
            self.concurrency,
            latest.failure.is_none(),
        ))
    }

    /// Returns whether it was written.
    async fn take(
        &mut self,
        Step {
            key,
            workload,
            action,
            record,
            items,
        }: &Step,
    ) -> bool {
        let patched = match writes::patch(&self.client, key, workload, action, record).await {
            Ok(patched) => patched,
            Err(kube::Error::Api(status)) if status.is_conflict() || status.is_not_found() => {
                return false;
            }
            Err(error) => {
                tracing::warn!(%error, workload = %key, "cannot patch a workload");
                self.metrics.rollout("refused");
                if let kube::Error::Api(status) = error {
                    self.memory
                        .refusals
                        .insert(key.clone(), (SystemTime::now(), status.message));
                }
                return false;
            }
        };
        self.memory
            .records
            .insert(workload.uid.clone(), record.clone());
        // Until the watch brings it, the workload would seem to have rolled out already.
        if let Some((known, patched)) = self
            .watched
            .view()
            .inventory
            .workloads
            .get_mut(key)
            .zip(patched)
            && known.resource_version == workload.resource_version
        {
            *known = patched;
        }
        match action {
            Action::Restart => {
                tracing::info!(workload = %key, items, "restarting");
                self.metrics.rollout("started");
                let message = format!("restarting, as {items} changed in 1Password");
                writes::event(
                    &self.client,
                    key,
                    workload,
                    "Normal",
                    "ItemChanged",
                    &message,
                )
                .await;
            }
            Action::Finish => {
                tracing::info!(workload = %key, "the rollout is ready");
                self.metrics.rollout("ready");
            }
            Action::NoteUndoing => {}
        }
        true
    }

    async fn tell(&mut self, survey: &Survey, status: &mut Status) {
        self.metrics
            .surveyed(&survey.stale, survey.unseen_vaults.len());
        status.has_polled = true;
        (status.restartable_workloads, status.stale_workloads) =
            (survey.restartable, survey.stale.values().sum());
        for (vault, unseen) in &survey.unseen_vaults {
            let message = format!(
                "it cannot read vault \"{vault:.120}\", which {} uses: {}",
                unseen.user, unseen.why
            );
            if !self.told_vaults.contains(vault) {
                tracing::warn!(problem = message, "a vault cannot be read");
            }
            status.add(unseen.is_restartable, message);
        }
        self.told_vaults = survey.unseen_vaults.keys().cloned().collect();

        let (earlier, mut events) = (std::mem::take(&mut self.told), 0);
        let stuck = survey
            .stuck
            .iter()
            .map(|stuck| (stuck, true, "RestartStuck"));
        let bereft = survey
            .bereft
            .iter()
            .map(|bereft| (bereft, false, "ItemMissing"));
        for ((key, workload, message), is_fault, reason) in stuck.chain(bereft) {
            status.add_about(key, is_fault, message);
            let said = (key.clone(), message.clone());
            if !earlier.contains(&said) {
                if events == MOST_EVENTS {
                    continue;
                }
                events += 1;
                tracing::warn!(workload = %key, problem = message, reason, "a workload needs a person");
                writes::event(&self.client, key, workload, "Warning", reason, message).await;
            }
            self.told.insert(said);
        }
    }
}
