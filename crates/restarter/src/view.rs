//! What the watches have seen, and how far that can be trusted.

use std::collections::{BTreeMap, BTreeSet};

use crate::status::{Status, StatusFinding};
use crate::usage::Inventory;

#[derive(Default)]
pub struct View {
    pub inventory: Inventory,
    /// By a name for people, such as "pods in the cluster".
    pub watches: BTreeMap<String, Watch>,
}

pub struct Watch {
    /// This is `None` if the watch covers all namespaces.
    pub namespace: Option<String>,
    pub state: WatchState,
}

#[derive(PartialEq)]
pub enum WatchState {
    /// The inventory has only a part of the watch's objects.
    Listing,
    Current,
    /// The inventory has the objects as they were last seen. The text is the error.
    Failed(String),
}

impl View {
    /// A watch of a namespace that does not exist has nothing to miss.
    pub fn is_current(&self, name: &str) -> bool {
        let watch = &self.watches[name];
        watch.state == WatchState::Current || self.absent_namespace(watch).is_some()
    }

    pub fn are_all_current(&self) -> bool {
        self.watches.keys().all(|name| self.is_current(name))
    }

    /// The namespaces in which nothing may be patched, because a watch of theirs fails. Returns
    /// `None` if nothing may be patched anywhere.
    pub fn unwatched_namespaces(&self) -> Option<BTreeSet<String>> {
        let mut namespaces = BTreeSet::new();
        for watch in self.watches.values() {
            match watch.state {
                WatchState::Current => {}
                WatchState::Listing => return None,
                WatchState::Failed(_) => _ = namespaces.insert(watch.namespace.clone()?),
            }
        }
        Some(namespaces)
    }

    pub fn report_failures(&self, status: &mut Status) {
        let mut absent_namespaces = BTreeSet::new();
        for (name, watch) in &self.watches {
            if let Some(namespace) = self.absent_namespace(watch) {
                absent_namespaces.insert(namespace);
            } else if let WatchState::Failed(error) = &watch.state {
                status.add_fault(StatusFinding {
                    namespace: watch.namespace.clone(),
                    message: format!("it cannot watch {name}: {error}"),
                });
            }
        }
        for namespace in absent_namespaces {
            let message = format!(
                "namespace \"{namespace}\" does not exist; take it out of restarter.namespaces"
            );
            status.add_warning(StatusFinding::for_namespace(namespace, message));
        }
    }

    /// The watch's namespace, if that is known not to exist. A namespace's Role goes with it, so the
    /// watches of a deleted namespace are forbidden.
    pub fn absent_namespace<'w>(&self, watch: &'w Watch) -> Option<&'w str> {
        let name = watch.namespace.as_deref()?;
        let mut cluster_wide = self.watches.values().filter(|all| all.namespace.is_none());
        let is_absent = self.inventory.namespace(name).is_none()
            && cluster_wide.all(|all| all.state == WatchState::Current);
        is_absent.then_some(name)
    }
}
