//! Follows Kubernetes objects for as long as the program runs: list, watch, back off, start again.

use std::fmt::Debug;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures::TryStreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Resource};
use serde::de::DeserializeOwned;

use crate::api_error;

/// The API server itself gives up on a request after a minute.
const PAGE_TIMEOUT: Duration = Duration::from_secs(70);
const MIN_RETRY_DELAY: Duration = Duration::from_secs(1);
const MAX_RETRY_DELAY: Duration = Duration::from_mins(1);

/// Keeps a program's copy of the watched objects.
pub trait WatchHandler<K> {
    /// Each attempt starts with a whole list, from `Event::Init` to `Event::InitDone`.
    fn on_event(&mut self, event: Event<K>);

    /// The copy may be out of date from this call until the next `Event::InitDone`. `error` is
    /// `None` if the stream of events ended without an error.
    fn on_failure(&mut self, error: Option<watcher::Error>, retry_delay: Duration);
}

/// Never returns. A page of the list is held whole while it is decoded, so `page_size` bounds the
/// memory that listing takes.
pub async fn run<K>(api: Api<K>, page_size: u32, handler: impl WatchHandler<K>)
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let config = watcher::Config::default().page_size(page_size);
    run_with(api, config, handler).await;
}

/// Watches only the object of this name, for which RBAC can grant the right. Never returns.
pub async fn run_for_name<K>(api: Api<K>, name: String, handler: impl WatchHandler<K>)
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    run_with(api, config_for_name(&name), handler).await;
}

pub(crate) fn config_for_name(name: &str) -> watcher::Config {
    watcher::Config::default().fields(&format!("metadata.name={name}"))
}

async fn run_with<K>(api: Api<K>, config: watcher::Config, mut handler: impl WatchHandler<K>)
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let mut backoff = Backoff::default();
    loop {
        // kube could resume a failed watch, but a resumed watch gives no sign that it works again.
        // A new list does, so every attempt starts with one.
        let started = Instant::now();
        let error = list_and_watch(&api, config.clone(), &mut handler)
            .await
            .err();
        let retry_delay = backoff.delay_after(started.elapsed());
        handler.on_failure(error, retry_delay);
        tokio::time::sleep(retry_delay).await;
    }
}

async fn list_and_watch<K>(
    api: &Api<K>,
    config: watcher::Config,
    handler: &mut impl WatchHandler<K>,
) -> watcher::Result<()>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let mut events = pin!(watcher::watcher(api.clone(), config));
    let mut is_listing = true;
    loop {
        // kube limits how long a watch may be silent, but not how long a list may take.
        let next = if is_listing {
            let outcome = tokio::time::timeout(PAGE_TIMEOUT, events.try_next()).await;
            outcome.map_err(|_| {
                watcher::Error::InitialListFailed(api_error::no_answer(PAGE_TIMEOUT))
            })?
        } else {
            events.try_next().await
        };
        let Some(event) = next? else { return Ok(()) };
        is_listing = matches!(event, Event::Init | Event::InitApply(_));
        handler.on_event(event);
    }
}

/// Doubles the delay after each failure.
struct Backoff {
    next_delay: Duration,
}

impl Default for Backoff {
    fn default() -> Self {
        Self {
            next_delay: MIN_RETRY_DELAY,
        }
    }
}

impl Backoff {
    fn delay_after(&mut self, attempt_lasted: Duration) -> Duration {
        // A list may succeed although every watch fails. So an attempt counts as a recovery only if
        // it has lasted.
        if attempt_lasted > MAX_RETRY_DELAY {
            self.next_delay = MIN_RETRY_DELAY;
        }
        let delay = self.next_delay;
        self.next_delay = MAX_RETRY_DELAY.min(delay * 2);
        delay
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_delay_doubles_up_to_a_minute_and_starts_over_after_an_attempt_that_lasted() {
        let mut backoff = Backoff::default();
        let delays = [0, 0, 0, 0, 0, 0, 0, 60, 61, 0]
            .map(|lasted| backoff.delay_after(Duration::from_secs(lasted)).as_secs());
        assert_eq!(delays, [1, 2, 4, 8, 16, 32, 60, 60, 1, 2]);
    }
}
