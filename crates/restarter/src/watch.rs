//! Keeps the inventory in step with the cluster.

use std::collections::BTreeSet;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, StatefulSet};
use k8s_openapi::api::core::v1::{Namespace, Pod};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Resource};
use op_runtime::api_error;
use op_runtime::tasks::Tasks;
use op_runtime::watch::{self, WatchHandler};

use crate::usage::{Digest, Digested, Inventory, ObjectKey, PAGE_SIZE, Table, api_in};
use crate::view::{View, Watch, WatchState};

/// An error may quote a whole reply, and goes into the log and `/status`.
const MAX_ERROR_CHARACTERS: usize = 500;

/// A shared handle on what the watches have seen.
#[derive(Clone, Default)]
pub struct Watched(Arc<Mutex<View>>);

/// Picks the table of the inventory that a watch fills.
type SelectTable<D> = fn(&mut Inventory) -> &mut Table<D>;

impl Watched {
    /// Starts the watches. If `namespaces` is empty, they cover the whole cluster.
    pub fn start(client: &Client, namespaces: &[String], tasks: &mut Tasks) -> Self {
        let watched = Self::default();
        watched.spawn::<Namespace, _>(Api::all(client.clone()), |all| &mut all.namespaces, tasks);
        if namespaces.is_empty() {
            watched.spawn_for_namespace(client, None, tasks);
        }
        let distinct: BTreeSet<&String> = namespaces.iter().collect();
        for namespace in distinct {
            watched.spawn_for_namespace(client, Some(namespace), tasks);
        }
        watched
    }

    pub fn view(&self) -> MutexGuard<'_, View> {
        self.0
            .lock()
            .expect("nothing panics while holding the lock")
    }

    pub fn watch_names(&self) -> BTreeSet<String> {
        self.view().watches.keys().cloned().collect()
    }

    /// Watches pods and workloads in one namespace, or with `None` in all.
    fn spawn_for_namespace(&self, client: &Client, namespace: Option<&str>, tasks: &mut Tasks) {
        self.spawn::<Pod, _>(api_in(client, namespace), |all| &mut all.pods, tasks);
        self.spawn::<Deployment, _>(api_in(client, namespace), |all| &mut all.workloads, tasks);
        self.spawn::<StatefulSet, _>(api_in(client, namespace), |all| &mut all.workloads, tasks);
        self.spawn::<DaemonSet, _>(api_in(client, namespace), |all| &mut all.workloads, tasks);
    }

    fn spawn<K, D>(&self, api: Api<Digested<K, D>>, select_table: SelectTable<D>, tasks: &mut Tasks)
    where
        K: Resource<DynamicType = ()> + Clone + Send + Sync + 'static,
        D: Digest,
    {
        let place = api.namespace().unwrap_or("the cluster");
        let name = format!("{} in {place}", K::plural(&()));
        let namespace = api.namespace().map(String::from);
        let watch = Watch {
            namespace: namespace.clone(),
            state: WatchState::Listing,
        };
        self.view().watches.insert(name.clone(), watch);

        let handler = InventoryWatch::<K, D> {
            name,
            namespace,
            is_awaiting_list: false,
            select_table,
            watched: self.clone(),
            kind: PhantomData,
        };
        tasks.spawn("watches the cluster", watch::run(api, PAGE_SIZE, handler));
    }
}

/// Enters the objects of kind `K` in the inventory.
struct InventoryWatch<K, D> {
    /// The name is for people, such as "pods in the cluster".
    name: String,
    /// This is `None` if the watch covers all namespaces.
    namespace: Option<String>,
    /// True from the request for a list until its first object.
    is_awaiting_list: bool,
    select_table: SelectTable<D>,
    watched: Watched,
    kind: PhantomData<K>,
}

impl<K: Resource<DynamicType = ()>, D> InventoryWatch<K, D> {
    /// Several watches share a table, and each must leave the others' entries alone.
    fn covers(&self, key: &ObjectKey) -> bool {
        let namespace = self.namespace.as_deref();
        key.kind == K::kind(&()) && namespace.is_none_or(|namespace| namespace == key.namespace)
    }

    fn forget_objects(&self, view: &mut View) {
        (self.select_table)(&mut view.inventory).retain(|key, _| !self.covers(key));
    }

    fn set_state(&self, view: &mut View, state: WatchState) {
        let watch = view.watches.get_mut(&self.name);
        watch.expect("each watch is entered at its start").state = state;
    }
}

impl<K, D> WatchHandler<Digested<K, D>> for InventoryWatch<K, D>
where
    K: Resource<DynamicType = ()> + Clone + Send + Sync + 'static,
    D: Digest,
{
    fn on_event(&mut self, event: Event<Digested<K, D>>) {
        let view = &mut *self.watched.view();
        // The old entries stay while the list fails. They go before the new ones come, so that a
        // large cluster is never held twice.
        if !matches!(event, Event::Init) && std::mem::take(&mut self.is_awaiting_list) {
            self.forget_objects(view);
            self.set_state(view, WatchState::Listing);
        }
        let table = (self.select_table)(&mut view.inventory);
        match event {
            Event::Init => self.is_awaiting_list = true,
            Event::InitApply(object) | Event::Apply(object) => object.store_in(table),
            Event::InitDone => self.set_state(view, WatchState::Current),
            Event::Delete(object) => {
                table.remove(&ObjectKey::of(&object));
            }
        }
    }

    fn on_failure(&mut self, error: Option<watcher::Error>, retry_delay: Duration) {
        let error = match error {
            Some(error) => format!("{:.MAX_ERROR_CHARACTERS$}", api_error::describe(&error)),
            None => "its stream of events has ended".into(),
        };
        tracing::warn!(
            watch = self.name,
            error,
            retry_seconds = retry_delay.as_secs(),
            "a watch failed; nothing that it covers is restarted meanwhile"
        );
        let view = &mut *self.watched.view();
        self.set_state(view, WatchState::Failed(error));
        if view.absent_namespace(&view.watches[&self.name]).is_some() {
            self.forget_objects(view);
        }
    }
}
