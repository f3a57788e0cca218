//! Keeps the inventory as the cluster is.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use futures::TryStreamExt;
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, StatefulSet};
use k8s_openapi::api::core::v1::{Namespace, Pod};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Resource};

use crate::usage::{Digest, Inventory, Key, Lean, PAGE_SIZE, Table, api_in};
use op_runtime::tasks::Tasks;

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_mins(1);

#[derive(Clone, Default)]
pub struct Watched(Arc<Mutex<View>>);

#[derive(Default)]
pub struct View {
    pub inventory: Inventory,
    /// The watches that are not current, each with its last error. Until there is none, the inventory may be wrong.
    pub behind: BTreeMap<String, Option<String>>,
}

/// The objects of one kind, in one namespace or in all.
struct Watch<K, D> {
    api: Api<Lean<K, D>>,
    table: fn(&mut Inventory) -> &mut Table<D>,
    name: String,
    watched: Watched,
}

impl Watched {
    /// No `namespaces` means all.
    pub fn start(client: &Client, namespaces: &[String], tasks: &mut Tasks) -> Self {
        let this = Self::default();
        this.add::<Namespace, _>(Api::all(client.clone()), |all| &mut all.namespaces, tasks);
        let named: BTreeSet<_> = namespaces.iter().map(|name| Some(name.as_str())).collect();
        for scope in named
            .into_iter()
            .chain(namespaces.is_empty().then_some(None))
        {
            this.add::<Pod, _>(api_in(client, scope), |all| &mut all.pods, tasks);
            this.add::<Deployment, _>(api_in(client, scope), |all| &mut all.workloads, tasks);
            this.add::<StatefulSet, _>(api_in(client, scope), |all| &mut all.workloads, tasks);
            this.add::<DaemonSet, _>(api_in(client, scope), |all| &mut all.workloads, tasks);
        }
        this
    }

    pub fn view(&self) -> MutexGuard<'_, View> {
        self.0
            .lock()
            .expect("nothing panics while holding the lock")
    }

    fn add<K, D>(
        &self,
        api: Api<Lean<K, D>>,
        table: fn(&mut Inventory) -> &mut Table<D>,
        tasks: &mut Tasks,
    ) where
        K: Resource<DynamicType = ()> + Clone + Send + Sync + 'static,
        D: Digest,
    {
        let name = format!(
            "{} in {}",
            K::plural(&()),
            api.namespace().unwrap_or("the cluster")
        );
        self.view().behind.insert(name.clone(), None);
        tasks.spawn(
            "watches the cluster",
            Watch {
                api,
                table,
                name,
                watched: self.clone(),
            }
            .run(),
        );
    }
}

impl<K: Resource<DynamicType = ()> + Clone + Send + Sync + 'static, D: Digest> Watch<K, D> {
    async fn run(self) {
        let mut pause = SHORTEST_PAUSE;
        loop {
            // A resumed watch gives no sign that it works again, so each failure starts a new list.
            let started = Instant::now();
            let error = self
                .follow()
                .await
                .err()
                .map(|error| format!("{:.500}", error.to_string()));
            if started.elapsed() > LONGEST_PAUSE {
                pause = SHORTEST_PAUSE;
            }
            tracing::warn!(
                watch = self.name,
                error,
                retry_seconds = pause.as_secs(),
                "a watch failed; nothing is restarted meanwhile"
            );
            self.watched.view().behind.insert(self.name.clone(), error);
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn follow(&self) -> watcher::Result<()> {
        let config = watcher::Config::default().page_size(PAGE_SIZE);
        let mut events = std::pin::pin!(watcher::watcher(self.api.clone(), config));
        let is_own = |key: &Key| {
            key.kind == K::kind(&()) && self.api.namespace().is_none_or(|own| own == key.namespace)
        };
        while let Some(event) = events.try_next().await? {
            let view = &mut *self.watched.view();
            let table = (self.table)(&mut view.inventory);
            match event {
                // The old list goes first, so that a large cluster is never held twice.
                Event::Init => {
                    table.retain(|key, _| !is_own(key));
                    view.behind.entry(self.name.clone()).or_default();
                }
                Event::InitApply(object) | Event::Apply(object) => object.enter(table),
                Event::InitDone => drop(view.behind.remove(&self.name)),
                Event::Delete(object) => drop(table.remove(&Key::of(&object))),
            }
        }
        Ok(())
    }
}
