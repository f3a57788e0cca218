//! The task that polls 1Password for the catalog of item versions.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use op_contract::item_path::ItemName;
use op_onepassword::catalog::{Catalog, Poll, PollOutcome};
use op_onepassword::store::{Access, QuotaLedger};
use tokio::sync::watch::Sender;
use tokio::time::Instant;

use super::metrics::Metrics;
use super::watch::Watched;

/// How often the first poll checks whether the watches have listed the cluster.
const WATCH_CHECK_INTERVAL: Duration = Duration::from_millis(200);

/// How to poll.
#[derive(Clone)]
pub struct Polling {
    pub access: Access,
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
}

/// Polls for as long as the program runs, and sends each result to `latest`.
pub async fn run(
    polling: Polling,
    watched: Watched,
    latest: Sender<LatestPoll>,
    metrics: Arc<Metrics>,
) {
    let mut quota = QuotaLedger::new(Instant::now().into_std());
    loop {
        let items = items_in_use(&watched).await;
        let vault_names: BTreeSet<&String> = items.iter().map(|name| &name.vault).collect();
        let vault_count = vault_names.len();
        let started = Instant::now();
        let earlier = latest.borrow().catalog.clone();
        let own_polling = polling.clone();
        let task = tokio::task::spawn_blocking(move || {
            let outcome = own_polling.poll_once(&items, earlier.as_deref(), &mut quota);
            (outcome, quota)
        });
        let Ok((outcome, updated_quota)) = task.await else {
            return;
        };
        quota = updated_quota;
        let pause = polling.interval.max(outcome.min_interval);
        metrics.polled(outcome.catalog.is_ok(), outcome.requests, pause);
        publish(&latest, outcome, vault_count, pause);
        tokio::time::sleep_until(started + pause).await;
    }
}

/// Waits until the watches have listed the cluster, so that no item is left out.
async fn items_in_use(watched: &Watched) -> BTreeSet<ItemName> {
    loop {
        if let Some(items) = items_if_current(watched) {
            return items;
        }
        tokio::time::sleep(WATCH_CHECK_INTERVAL).await;
    }
}

fn items_if_current(watched: &Watched) -> Option<BTreeSet<ItemName>> {
    let view = watched.view();
    let is_usable = view.unwatched_namespaces().is_some();
    is_usable.then(|| view.inventory.items_in_use())
}

/// Every failure is logged, but a success only if it is the first or follows a failure.
fn publish(latest: &Sender<LatestPoll>, outcome: PollOutcome, vault_count: usize, pause: Duration) {
    match outcome.catalog {
        Ok(catalog) => {
            let before = latest.send_replace(LatestPoll {
                catalog: Some(Arc::new(catalog)),
                failure: None,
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

impl Polling {
    /// This blocks its thread.
    fn poll_once(
        &self,
        items: &BTreeSet<ItemName>,
        earlier: Option<&Catalog>,
        quota: &mut QuotaLedger,
    ) -> PollOutcome {
        let poll = Poll {
            items,
            earlier,
            quota: Some(quota),
            clock: &SystemTime::now,
        };
        match self.access.open() {
            Ok(store) => poll.run(&*store),
            Err(error) => PollOutcome {
                catalog: Err(error),
                requests: 0,
                min_interval: Duration::ZERO,
            },
        }
    }
}
