//! Namespaces, from a watch or straight from the API server.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use k8s_openapi::api::core::v1 as k8s;
use kube::api::{Api, PartialObjectMeta};
use kube::runtime::watcher::{self, Event};
use op_core::scope::Namespace;
use op_core::syntax::is_object_name;
use op_runtime::tasks::Tasks;
use op_runtime::watch::{self, WatchHandler};

use crate::metrics::WebhookMetrics;

const PAGE_SIZE: u32 = 250;

type NamespaceMetadata = PartialObjectMeta<k8s::Namespace>;
type NamespacesByName = HashMap<String, Arc<Namespace>>;

pub struct Namespaces {
    api: Api<NamespaceMetadata>,
    watched: Mutex<WatchedNamespaces>,
}

#[derive(Default)]
struct WatchedNamespaces {
    by_name: NamespacesByName,
    /// True from the end of a list until the watch fails.
    is_current: bool,
    /// True once any list has ended.
    has_listed: bool,
}

impl Namespaces {
    /// Starts the task that watches all namespaces.
    pub fn watch(
        client: kube::Client,
        metrics: Arc<WebhookMetrics>,
        tasks: &mut Tasks,
    ) -> Arc<Self> {
        let api = Api::all(client);
        let namespaces = Arc::new(Self {
            api: api.clone(),
            watched: Mutex::default(),
        });
        let handler = NamespaceWatch {
            namespaces: namespaces.clone(),
            metrics,
            unfinished_list: HashMap::new(),
        };
        tasks.spawn("watches namespaces", watch::run(api, PAGE_SIZE, handler));
        namespaces
    }

    pub(crate) fn has_listed(&self) -> bool {
        self.lock().has_listed
    }

    /// Returns `None` while the watch is broken, because its copy may be out of date.
    pub(crate) fn current(&self, name: &str) -> Option<Arc<Namespace>> {
        let watched = self.lock();
        if !watched.is_current {
            return None;
        }
        watched.by_name.get(name).cloned()
    }

    /// The watch's copy, however old it is.
    pub(crate) fn last_seen(&self, name: &str) -> Option<Arc<Namespace>> {
        self.lock().by_name.get(name).cloned()
    }

    /// Asks the API server. Returns `None` if there is no such namespace.
    pub(crate) async fn fetch(&self, name: &str) -> kube::Result<Option<Arc<Namespace>>> {
        // The name comes from the review, and becomes part of a URL.
        if !is_object_name(name) {
            return Ok(None);
        }
        let found = self.api.get_opt(name).await?;
        Ok(found.map(|found| Arc::new(found.metadata.into())))
    }

    fn lock(&self) -> MutexGuard<'_, WatchedNamespaces> {
        self.watched
            .lock()
            .expect("nothing panics while holding the lock")
    }
}

struct NamespaceWatch {
    namespaces: Arc<Namespaces>,
    metrics: Arc<WebhookMetrics>,
    /// A new list replaces the old copy only when it is complete.
    unfinished_list: NamespacesByName,
}

impl WatchHandler<NamespaceMetadata> for NamespaceWatch {
    fn on_event(&mut self, event: Event<NamespaceMetadata>) {
        let mut watched = self.namespaces.lock();
        match event {
            Event::Init => self.unfinished_list.clear(),
            Event::InitApply(object) => insert(&mut self.unfinished_list, object),
            Event::InitDone => {
                watched.by_name = std::mem::take(&mut self.unfinished_list);
                watched.has_listed = true;
                watched.is_current = true;
                self.metrics.set_namespace_watch_healthy(true);
            }
            Event::Apply(object) => insert(&mut watched.by_name, object),
            Event::Delete(object) => {
                let name = object.metadata.name.unwrap_or_default();
                watched.by_name.remove(&name);
            }
        }
        self.metrics.set_namespace_count(watched.by_name.len());
    }

    fn on_failure(&mut self, error: Option<watcher::Error>, retry_delay: Duration) {
        self.unfinished_list = HashMap::new();
        self.namespaces.lock().is_current = false;
        self.metrics.set_namespace_watch_healthy(false);
        tracing::warn!(
            error = error.map(|error| op_runtime::api_error::describe(&error)),
            retry_seconds = retry_delay.as_secs(),
            "the namespace watch failed; asking the API server for each pod meanwhile"
        );
    }
}

fn insert(namespaces: &mut NamespacesByName, mut object: NamespaceMetadata) {
    let name = object.metadata.name.take().unwrap_or_default();
    namespaces.insert(name, Arc::new(object.metadata.into()));
}
