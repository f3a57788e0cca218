//! The injected pods of a cluster, and the workloads that they belong to.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::core::SelectorExt;
use op_contract::gateway::versions::UsedItem;
use op_contract::item_path::ItemName;
use op_core::settings::restarts::{AUTO_RESTART, is_on};
use serde::Deserialize;

use super::digest::Digest;
use super::key::{ObjectKey, Table};
use super::pod::{PodDigest, PodOwner};
use super::workload::WorkloadDigest;

#[derive(Default)]
pub struct Inventory {
    /// The injected pods that have not ended.
    pub pods: Table<PodDigest>,
    /// The Deployments, `StatefulSet`s and `DaemonSet`s.
    pub workloads: Table<WorkloadDigest>,
    pub namespaces: Table<NamespaceDigest>,
}

/// The pods of one controller, or a single pod that has no controller.
pub struct PodGroup<'a> {
    /// The controller, or else the pod.
    pub key: ObjectKey,
    /// This is `None` if the controller is not in the inventory, as with a Job.
    pub workload: Option<&'a WorkloadDigest>,
    /// True if the workload has opted in to restarts, by itself or through its namespace.
    pub auto_restart: bool,
    pub pods: Vec<&'a PodDigest>,
}

impl<'a> PodGroup<'a> {
    fn new(key: ObjectKey, workload: Option<&'a WorkloadDigest>) -> Self {
        Self {
            key,
            workload,
            auto_restart: false,
            pods: Vec::new(),
        }
    }

    /// The pods that are not being deleted.
    pub fn active_pods(&self) -> impl Iterator<Item = &'a PodDigest> {
        self.pods.iter().copied().filter(|pod| !pod.is_terminating)
    }
}

#[derive(Clone)]
pub struct NamespaceDigest {
    auto_restart: bool,
}

#[derive(Deserialize)]
struct NamespaceJson {
    metadata: ObjectMeta,
}

impl Digest for NamespaceDigest {
    fn of(json: &str, _kind: &str) -> Option<Self> {
        let namespace: NamespaceJson = serde_json::from_str(json).ok()?;
        let annotations = namespace.metadata.annotations.unwrap_or_default();
        let value = annotations.get(AUTO_RESTART);
        Some(Self {
            auto_restart: value.is_some_and(|value| is_on(value) == Some(true)),
        })
    }
}

impl Inventory {
    /// The pods by controller, in the order of the controllers' keys.
    ///
    /// A workload that has a restart record is listed even while it has no pod, because its rollout
    /// may still be open.
    pub fn groups(&self) -> Vec<PodGroup<'_>> {
        let mut groups = BTreeMap::new();
        for (key, workload) in &self.workloads {
            if workload.record.is_some() {
                groups.insert(key.clone(), PodGroup::new(key.clone(), Some(workload)));
            }
        }
        for (pod_key, pod) in &self.pods {
            let (key, workload) = self.owner_of(pod_key, pod);
            let group = groups
                .entry(key)
                .or_insert_with_key(|key| PodGroup::new(key.clone(), workload));
            group.pods.push(pod);
        }
        for group in groups.values_mut() {
            if let Some(workload) = group.workload {
                group.auto_restart = self.has_opted_in(&group.key.namespace, workload);
            }
        }
        groups.into_values().collect()
    }

    /// The key of the pod's group, and the group's workload if the inventory has it.
    ///
    /// A pod may name any object as its owner. So that it cannot get another workload restarted, it
    /// counts for a workload only if that workload's selector matches it.
    fn owner_of(
        &self,
        pod_key: &ObjectKey,
        pod: &PodDigest,
    ) -> (ObjectKey, Option<&WorkloadDigest>) {
        let Some(owner) = &pod.owner else {
            return (pod_key.clone(), None);
        };
        let owner_key = pod_key.in_same_namespace(&owner.kind, &owner.name);
        let workload_key = match deployment_name(owner, pod) {
            Some(name) => pod_key.in_same_namespace("Deployment", name),
            None => owner_key.clone(),
        };
        let Some(workload) = self.workloads.get(&workload_key) else {
            return (owner_key, None);
        };
        if workload.selector.matches(&pod.labels) {
            (workload_key, Some(workload))
        } else {
            (pod_key.clone(), None)
        }
    }

    /// Whether the workload has opted in to restarts, by itself or through its namespace.
    pub fn has_opted_in(&self, namespace: &str, workload: &WorkloadDigest) -> bool {
        workload
            .auto_restart
            .unwrap_or_else(|| self.restarts_by_default(namespace))
    }

    /// Whether the namespace's annotation turns `auto-restart` on for its workloads.
    pub fn restarts_by_default(&self, namespace: &str) -> bool {
        self.namespace(namespace)
            .is_some_and(|digest| digest.auto_restart)
    }

    pub fn namespace(&self, name: &str) -> Option<&NamespaceDigest> {
        self.namespaces.get(&ObjectKey {
            namespace: String::new(),
            kind: "Namespace".into(),
            name: name.into(),
        })
    }

    /// The items that pods hold. Refreshed items count too, because a new pod needs them to start.
    pub fn items_in_use(&self) -> BTreeSet<ItemName> {
        let receipts = self.pods.values().flat_map(|pod| &pod.receipts);
        let names: BTreeSet<&ItemName> = receipts
            .flat_map(|receipt| &receipt.entries)
            .map(|entry| &entry.name)
            .collect();
        names.into_iter().cloned().collect()
    }

    /// The same items, in the form in which the gateway at `host` is asked about them.
    pub fn items_for_gateway(&self, host: &str) -> BTreeSet<UsedItem> {
        let mut items = BTreeSet::new();
        for group in self.groups() {
            let pods = group.pods.iter();
            for (receipt, reader) in pods.flat_map(|pod| pod.receipts_with_reader(Some(host))) {
                for entry in &receipt.entries {
                    items.insert(UsedItem {
                        reader: reader.cloned(),
                        name: entry.name.clone(),
                        causes_restarts: group.auto_restart && !entry.is_refreshed,
                        held: entry.item_version.clone(),
                    });
                }
            }
        }
        items
    }
}

/// The name of the Deployment behind a pod's `ReplicaSet`. A Deployment names each of its
/// `ReplicaSet`s `<deployment>-<pod-template-hash>`, so no `ReplicaSet` has to be read.
fn deployment_name<'a>(owner: &'a PodOwner, pod: &PodDigest) -> Option<&'a str> {
    if owner.kind != "ReplicaSet" {
        return None;
    }
    let hash = pod.labels.get("pod-template-hash")?;
    owner.name.strip_suffix(hash)?.strip_suffix('-')
}
