//! The fields of a pod that the injector reads. All other fields are skipped, and no patch touches
//! them.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::container::Container;
use super::decoding::{List, Text, bounded_containers, null_as_empty};
use super::keys::Keys;
use super::resources::Resources;
use super::security_context::SecurityContext;
use super::volume::Volume;

/// A pod, or a workload's pod template.
#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Pod<'a> {
    #[serde(deserialize_with = "null_as_empty")]
    pub metadata: Metadata<'a>,
    #[serde(deserialize_with = "null_as_empty")]
    pub spec: Spec<'a>,
    /// If this is the template of a `CronJob`, how often that job runs on a day on which it runs.
    #[serde(skip)]
    pub runs_a_day: Option<u64>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Metadata<'a> {
    pub name: Option<Text<'a>>,
    pub generate_name: Option<Text<'a>>,
    pub annotations: Keys<'a>,
    pub labels: Keys<'a>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Spec<'a> {
    #[serde(deserialize_with = "bounded_containers")]
    pub containers: List<Container<'a>>,
    #[serde(deserialize_with = "bounded_containers")]
    pub init_containers: List<Container<'a>>,
    pub volumes: List<Volume<'a>>,
    pub image_pull_secrets: List<Named<'a>>,
    pub security_context: Option<SecurityContext<'a>>,
    pub resources: Option<Resources<'a>>,
    pub os: Option<Named<'a>>,
    runtime_class_name: Option<Text<'a>>,
    service_account_name: Option<Text<'a>>,
    /// The deprecated name of `serviceAccountName`.
    service_account: Option<Text<'a>>,
    share_process_namespace: Option<bool>,
    #[serde(rename = "hostPID")]
    host_pid: Option<bool>,
    pub(super) node_selector: Keys<'a>,
    pub(super) affinity: Option<&'a RawValue>,
}

/// An object of which only the field `name` is read.
#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Named<'a> {
    pub name: Text<'a>,
}

/// A container's position in `initContainers` or `containers`. Positions sort in the order in which
/// the containers start.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum ContainerIndex {
    Init(usize),
    App(usize),
}

impl<'a> Pod<'a> {
    /// The init containers, and then the other containers.
    pub fn containers(&self) -> impl Iterator<Item = (ContainerIndex, &Container<'a>)> {
        let init = self.spec.init_containers.iter().enumerate();
        let apps = self.spec.containers.iter().enumerate();
        init.map(|(index, container)| (ContainerIndex::Init(index), container))
            .chain(apps.map(|(index, container)| (ContainerIndex::App(index), container)))
    }

    pub fn container(&self, place: ContainerIndex) -> &Container<'a> {
        match place {
            ContainerIndex::Init(index) => &self.spec.init_containers[index],
            ContainerIndex::App(index) => &self.spec.containers[index],
        }
    }

    /// The uid of the containers that set none of their own.
    pub fn uid(&self) -> Option<i64> {
        self.spec.security_context.as_ref()?.run_as_user
    }

    /// Returns `None` if the container's image decides the uid.
    pub fn uid_of(&self, container: &Container<'_>) -> Option<i64> {
        let own_context = container.security_context.as_ref();
        let own_uid = own_context.and_then(|context| context.run_as_user);
        own_uid.or(self.uid())
    }

    /// Whether `runAsNonRoot` holds for the container. The container's own value beats the pod's.
    pub fn asks_for_non_root(&self, container: &Container<'_>) -> bool {
        [&container.security_context, &self.spec.security_context]
            .into_iter()
            .flatten()
            .find_map(|context| context.run_as_non_root)
            .unwrap_or(false)
    }

    pub fn service_account(&self) -> &str {
        [&self.spec.service_account_name, &self.spec.service_account]
            .into_iter()
            .filter_map(Option::as_deref)
            .find(|name| !name.is_empty())
            .unwrap_or("default")
    }

    /// The pod's runtime class, if that may be a sandbox such as Kata or gVisor. A cluster names its
    /// classes as it likes, so only the usual names of other runtimes are ruled out.
    pub fn possible_sandbox(&self) -> Option<&str> {
        let class = self.spec.runtime_class_name.as_deref()?;
        (!["", "runc", "crun", "nvidia"].contains(&class)).then_some(class)
    }

    pub fn has_fs_group(&self) -> bool {
        let context = self.spec.security_context.as_ref();
        context.is_some_and(|context| context.fs_group.is_some())
    }

    /// Whether the pod's containers see each other's processes.
    pub fn shares_processes(&self) -> bool {
        self.spec.share_process_namespace == Some(true) || self.spec.host_pid == Some(true)
    }
}
