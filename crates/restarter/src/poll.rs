//! The task that polls for the catalog of item versions.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use op_onepassword::catalog::{Catalog, PollOutcome};
use op_onepassword::store::QuotaLedger;
use tokio::sync::Notify;
use tokio::sync::watch::Sender;
use tokio::time::Instant;

use super::metrics::Metrics;
use super::source::{PollContext, Question, VersionSource};
use super::watch::Watched;

/// How often the first poll checks whether the watches have listed the cluster.
const WATCH_CHECK_INTERVAL: Duration = Duration::from_millis(200);

/// With a service account, early polls must not use up the quota that the regular ones need.
const MAX_EARLY_POLLS_IN_A_DAY: usize = 100;

/// Asking the gateway is free, so a poll that has failed is soon repeated.
const PAUSE_AFTER_FAILURE_OF_GATEWAY: Duration = Duration::from_secs(10);
/// The gateway is installed with the restarter, so a failure this soon after the start is no fault.
const TIME_FOR_GATEWAY_TO_START: Duration = Duration::from_mins(1);

/// How to poll.
#[derive(Clone)]
pub struct Polling {
    pub source: VersionSource,
    /// The time between polls. A service account's quota may make it longer.
    pub interval: Duration,
}

/// What the polls so far have found.
#[derive(Clone, Default)]
pub struct LatestPoll {
    /// The catalog of the last poll that succeeded.
    pub catalog: Option<Arc<Catalog>>,
    /// Why the very last poll failed, if it did.
    pub failure: Option<String>,
    /// When the last poll that succeeded ended.
    pub ended: Option<Instant>,
    /// True if a request for an early poll would be granted.
    pub may_poll_early: bool,
}

/// Polls for as long as the program runs, and sends each result to `latest`. A notification of
/// `early_poll` cuts the pause before the next poll short.
pub async fn run(
    polling: Polling,
    watched: Watched,
    latest: Sender<LatestPoll>,
    early_poll: Arc<Notify>,
    metrics: Arc<Metrics>,
) {
    let mut quota = QuotaLedger::new(Instant::now().into_std());
    let mut early_polls: Vec<Instant> = Vec::new();
    let mut is_early = false;
    let gateway_is_due = Instant::now() + TIME_FOR_GATEWAY_TO_START;
    loop {
        let question = next_question(&polling.source, &watched).await;
        let vault_names = question.names.iter().map(|name| &name.vault);
        let vault_count = vault_names.collect::<BTreeSet<_>>().len();
        let started = Instant::now();
        let earlier = latest.borrow().catalog.clone();
        let (source, own_metrics) = (polling.source.clone(), metrics.clone());
        let task = tokio::task::spawn_blocking(move || {
            let context = PollContext {
                earlier,
                is_early,
                metrics: &own_metrics,
            };
            (source.poll(question, &context, &mut quota), quota)
        });
        let Ok((outcome, updated_quota)) = task.await else {
            return;
        };
        quota = updated_quota;
        let mut pause = polling.interval.max(outcome.min_interval);
        metrics.polled(outcome.catalog.is_ok(), outcome.requests, pause);
        if let (Err(error), VersionSource::Gateway(_)) = (&outcome.catalog, &polling.source) {
            pause = pause.min(PAUSE_AFTER_FAILURE_OF_GATEWAY);
            if latest.borrow().catalog.is_none() && started < gateway_is_due {
                tracing::info!(error = format!("{error:#}"), "waiting for the gateway");
                tokio::time::sleep(pause).await;
                continue;
            }
        }
        early_polls.retain(|time| time.elapsed() < Duration::from_hours(24));
        let has_quota = !outcome.min_interval.is_zero();
        let may_poll_early = !has_quota || early_polls.len() < MAX_EARLY_POLLS_IN_A_DAY;
        publish(&latest, outcome, may_poll_early, vault_count, pause);

        let request = tokio::time::timeout_at(started + pause, early_poll.notified()).await;
        is_early = request.is_ok();
        if is_early && has_quota {
            early_polls.push(Instant::now());
        }
    }
}

/// Waits until the watches have listed the cluster, so that no item is left out.
async fn next_question(source: &VersionSource, watched: &Watched) -> Question {
    loop {
        if let Some(question) = question_if_current(source, watched) {
            return question;
        }
        tokio::time::sleep(WATCH_CHECK_INTERVAL).await;
    }
}

fn question_if_current(source: &VersionSource, watched: &Watched) -> Option<Question> {
    let view = watched.view();
    let is_usable = view.unwatched_namespaces().is_some();
    is_usable.then(|| source.question(&view.inventory))
}

/// Every failure is logged, but a success only if it is the first or follows a failure.
fn publish(
    latest: &Sender<LatestPoll>,
    outcome: PollOutcome,
    may_poll_early: bool,
    vault_count: usize,
    pause: Duration,
) {
    match outcome.catalog {
        Ok(catalog) => {
            let before = latest.send_replace(LatestPoll {
                catalog: Some(Arc::new(catalog)),
                failure: None,
                ended: Some(Instant::now()),
                may_poll_early,
            });
            if before.catalog.is_none() || before.failure.is_some() {
                tracing::info!(
                    vaults = vault_count,
                    requests = outcome.requests,
                    next_seconds = pause.as_secs(),
                    "polling works"
                );
            }
        }
        Err(error) => {
            let error = format!("{error:#}");
            tracing::warn!(
                error,
                retry_seconds = pause.as_secs(),
                "the poll failed; nothing is restarted meanwhile"
            );
            latest.send_modify(|latest| latest.failure = Some(error));
        }
    }
}
