//! Namespaces, from a watch or straight from the API server.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, RwLock};
use std::time::{Duration, Instant};

use futures::TryStreamExt;
use k8s_openapi::api::core::v1 as k8s;
use kube::api::{Api, PartialObjectMeta};
use kube::runtime::watcher::{self, Event};

use op_core::scope::Namespace;
use op_core::syntax::is_object_name;
use op_runtime::metrics::Metrics;

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_mins(1);
/// A page is held whole while it is decoded.
const PAGE_SIZE: u32 = 250;
const UNPOISONED: &str = "nothing panics while holding the lock";

pub struct Namespaces {
    api: Api<PartialObjectMeta<k8s::Namespace>>,
    known: RwLock<HashMap<String, Arc<Namespace>>>,
    is_current: AtomicBool,
    has_listed: AtomicBool,
}

impl Namespaces {
    pub fn new(client: kube::Client) -> Self {
        Self {
            api: Api::all(client),
            known: RwLock::default(),
            is_current: false.into(),
            has_listed: false.into(),
        }
    }

    pub fn has_listed(&self) -> bool {
        self.has_listed.load(Ordering::Relaxed)
    }

    /// Nothing while the watch is broken: what it last saw may be out of date.
    pub fn current(&self, name: &str) -> Option<Arc<Namespace>> {
        self.is_current
            .load(Ordering::Relaxed)
            .then(|| self.last_seen(name))
            .flatten()
    }

    pub fn last_seen(&self, name: &str) -> Option<Arc<Namespace>> {
        self.known.read().expect(UNPOISONED).get(name).cloned()
    }

    /// `None` if there is no such namespace.
    pub async fn fetch(&self, name: &str) -> kube::Result<Option<Arc<Namespace>>> {
        if !is_object_name(name) {
            return Ok(None);
        }
        Ok(self
            .api
            .get_opt(name)
            .await?
            .map(|found| Arc::new(found.metadata.into())))
    }

    pub async fn watch(&self, metrics: &Metrics) {
        let mut pause = SHORTEST_PAUSE;
        loop {
            // A resumed watch gives no sign that it works again, so each failure starts a new list.
            let started = Instant::now();
            let error = self
                .follow(metrics)
                .await
                .err()
                .map(|error| error.to_string());
            self.set_current(false, metrics);
            // A list may work where the watch that follows it does not, so only one that lasted counts as a recovery.
            if started.elapsed() > LONGEST_PAUSE {
                pause = SHORTEST_PAUSE;
            }
            tracing::warn!(
                error,
                retry_seconds = pause.as_secs(),
                "the namespace watch failed; asking the API server for each pod meanwhile"
            );
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn follow(&self, metrics: &Metrics) -> watcher::Result<()> {
        let mut events = std::pin::pin!(watcher::watcher(
            self.api.clone(),
            watcher::Config::default().page_size(PAGE_SIZE)
        ));
        let entry = |mut found: PartialObjectMeta<k8s::Namespace>| {
            (
                found.metadata.name.take().unwrap_or_default(),
                Arc::new(found.metadata.into()),
            )
        };
        let mut listing = HashMap::new();
        while let Some(event) = events.try_next().await? {
            let mut known = self.known.write().expect(UNPOISONED);
            match event {
                Event::Init => listing.clear(),
                Event::InitApply(found) => listing.extend([entry(found)]),
                Event::InitDone => {
                    *known = std::mem::take(&mut listing);
                    self.has_listed.store(true, Ordering::Relaxed);
                    self.set_current(true, metrics);
                }
                Event::Apply(found) => known.extend([entry(found)]),
                Event::Delete(found) => drop(known.remove(&entry(found).0)),
            }
            metrics
                .namespaces
                .set(known.len().try_into().unwrap_or(i64::MAX));
        }
        Ok(())
    }

    fn set_current(&self, is_current: bool, metrics: &Metrics) {
        self.is_current.store(is_current, Ordering::Relaxed);
        metrics.namespace_watch_healthy.set(is_current.into());
    }
}
