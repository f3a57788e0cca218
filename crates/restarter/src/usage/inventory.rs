//! The injected pods of a cluster, by workload.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::core::SelectorExt;
use serde::Deserialize;

use super::key::{Key, Table};
use super::lean::Digest;
use super::pod::PodUse;
use super::workload::Workload;
use op_core::settings::restarts::{AUTO_RESTART, is_on};

/// What a namespace says.
#[derive(Clone)]
pub struct AutoRestart(bool);

#[derive(Default)]
pub struct Inventory {
    pub pods: Table<PodUse>,
    pub workloads: Table<Workload>,
    pub namespaces: Table<AutoRestart>,
}

/// The pods of one controller, or a pod that has none.
pub struct Group<'a> {
    pub key: Key,
    /// `None` if it is of a kind that is not restarted.
    pub workload: Option<&'a Workload>,
    pub auto_restart: bool,
    pub pods: Vec<&'a PodUse>,
}

impl<'a> Group<'a> {
    pub fn staying_pods(&self) -> impl Iterator<Item = &'a PodUse> {
        self.pods.iter().copied().filter(|pod| !pod.is_leaving)
    }
}

impl Digest for AutoRestart {
    fn of(json: &str, _: &str) -> Option<Self> {
        #[derive(Deserialize)]
        struct Namespace {
            metadata: ObjectMeta,
        }
        let annotations = serde_json::from_str::<Namespace>(json)
            .ok()?
            .metadata
            .annotations?;
        is_on(annotations.get(AUTO_RESTART)?).map(Self)
    }
}

impl Inventory {
    /// With the workloads that have been restarted, even while they have no pod.
    pub fn groups(&self) -> Vec<Group<'_>> {
        let mut members: BTreeMap<Key, (Option<&Workload>, Vec<&PodUse>)> = BTreeMap::new();
        for (key, workload) in self
            .workloads
            .iter()
            .filter(|(_, workload)| workload.record.is_some())
        {
            members.insert(key.clone(), (Some(workload), Vec::new()));
        }
        for (key, pod) in &self.pods {
            let (owner, workload) = self.owner_of(key, pod);
            members
                .entry(owner)
                .or_insert((workload, Vec::new()))
                .1
                .push(pod);
        }
        let restarting: BTreeSet<&str> = self
            .namespaces
            .iter()
            .filter(|(_, says)| says.0)
            .map(|(namespace, _)| &*namespace.name)
            .collect();
        let group = |(key, (workload, pods)): (Key, (Option<_>, _))| {
            let is_on = |workload: &Workload| {
                workload
                    .auto_restart
                    .unwrap_or(restarting.contains(&*key.namespace))
            };
            Group {
                auto_restart: workload.is_some_and(is_on),
                key,
                workload,
                pods,
            }
        };
        members.into_iter().map(group).collect()
    }

    /// A pod may claim any owner, so it counts only for a workload that selects it.
    fn owner_of(&self, own: &Key, pod: &PodUse) -> (Key, Option<&Workload>) {
        let Some((kind, name)) = &pod.owner else {
            return (own.clone(), None);
        };
        let key = |kind: &str, name: &str| Key {
            namespace: own.namespace.clone(),
            kind: kind.into(),
            name: name.into(),
        };
        // A Deployment names each ReplicaSet after itself and the template's hash.
        let hash = pod
            .labels
            .get("pod-template-hash")
            .filter(|_| kind == "ReplicaSet");
        let deployment = hash.and_then(|hash| name.strip_suffix(hash)?.strip_suffix('-'));
        let claimed = deployment.map_or_else(
            || key(kind, name),
            |deployment| key("Deployment", deployment),
        );
        match self.workloads.get(&claimed) {
            Some(workload) if workload.selector.matches(&pod.labels) => (claimed, Some(workload)),
            Some(_) => (own.clone(), None),
            None => (key(kind, name), None),
        }
    }

    /// Those in which a change would outdate a pod.
    pub fn vaults(&self) -> BTreeSet<String> {
        let entries = self.pods.values().flat_map(PodUse::held);
        let names: BTreeSet<&str> = entries.map(|(entry, _)| &*entry.name.vault).collect();
        names.into_iter().map(String::from).collect()
    }
}
