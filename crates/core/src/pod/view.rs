//! A narrow, borrowed view of a pod. Fields that are not named here are never touched.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Affinity;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::decoding::{List, Text, few_containers, null_as_empty};
use super::keys::Keys;
use super::quantity;

/// A pod, or a workload's pod template.
#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Pod<'a> {
    #[serde(deserialize_with = "null_as_empty")]
    pub metadata: Metadata<'a>,
    #[serde(deserialize_with = "null_as_empty")]
    pub spec: Spec<'a>,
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
    #[serde(deserialize_with = "few_containers")]
    pub containers: List<Container<'a>>,
    #[serde(deserialize_with = "few_containers")]
    pub init_containers: List<Container<'a>>,
    pub volumes: List<Volume<'a>>,
    pub image_pull_secrets: List<Named<'a>>,
    pub security_context: Option<SecurityContext<'a>>,
    pub resources: Option<Resources<'a>>,
    pub os: Option<Named<'a>>,
    share_process_namespace: Option<bool>,
    #[serde(rename = "hostPID")]
    host_pid: Option<bool>,
    node_selector: Keys<'a>,
    affinity: Option<&'a RawValue>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Container<'a> {
    pub name: Text<'a>,
    pub image: Option<Text<'a>>,
    pub image_pull_policy: Option<Text<'a>>,
    pub command: List<Text<'a>>,
    pub args: List<Text<'a>>,
    pub env: List<EnvVar<'a>>,
    pub env_from: List<&'a RawValue>,
    pub volume_mounts: List<VolumeMount<'a>>,
    pub volume_devices: List<VolumeMount<'a>>,
    pub resources: Option<Resources<'a>>,
    pub security_context: Option<SecurityContext<'a>>,
    restart_policy: Option<Text<'a>>,
    liveness_probe: Option<Handler<'a>>,
    readiness_probe: Option<Handler<'a>>,
    startup_probe: Option<Handler<'a>>,
    lifecycle: Option<Lifecycle<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct EnvVar<'a> {
    pub name: Text<'a>,
    value: Option<Text<'a>>,
    pub value_from: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct VolumeMount<'a> {
    pub name: Text<'a>,
    #[serde(alias = "devicePath")]
    pub mount_path: Text<'a>,
    pub read_only: Option<bool>,
    pub sub_path: Option<Text<'a>>,
    pub sub_path_expr: Option<Text<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Volume<'a> {
    pub name: Text<'a>,
    pub empty_dir: Option<EmptyDir<'a>>,
    pub config_map: Option<&'a RawValue>,
    pub(super) secret: Option<&'a RawValue>,
    pub(super) projected: Option<&'a RawValue>,
    #[serde(rename = "downwardAPI")]
    downward_api: Option<IgnoredAny>,
}

impl Volume<'_> {
    /// Whatever its mounts say.
    pub fn is_always_read_only(&self) -> bool {
        self.config_map.is_some()
            || self.secret.is_some()
            || self.projected.is_some()
            || self.downward_api.is_some()
    }
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub struct EmptyDir<'a> {
    pub medium: Option<Text<'a>>,
}

#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Named<'a> {
    pub name: Text<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct SecurityContext<'a> {
    pub run_as_user: Option<i64>,
    pub run_as_group: Option<i64>,
    pub fs_group: Option<i64>,
    pub supplemental_groups: Option<BTreeSet<i64>>,
    pub run_as_non_root: Option<bool>,
    pub allow_privilege_escalation: Option<bool>,
    pub read_only_root_filesystem: Option<bool>,
    pub seccomp_profile: Option<IgnoredAny>,
    pub capabilities: Option<Capabilities<'a>>,
}

#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Capabilities<'a> {
    pub add: List<Text<'a>>,
    pub drop: List<Text<'a>>,
}

#[derive(Deserialize, Default, Clone, Copy)]
#[serde(bound(deserialize = "'de: 'a"))]
pub struct Resources<'a> {
    pub limits: Option<Amounts<'a>>,
    pub requests: Option<Amounts<'a>>,
}

impl<'a> Resources<'a> {
    /// A limit of zero is no limit.
    pub fn memory_limit(self) -> Option<&'a str> {
        self.limits?
            .memory
            .map(quantity::text)
            .filter(|limit| quantity::is_less("0", limit))
    }
}

/// Quantities stay raw: a manifest may write them as numbers or as strings.
#[derive(Deserialize, Default, Clone, Copy)]
#[serde(rename_all = "kebab-case", bound(deserialize = "'de: 'a"))]
pub struct Amounts<'a> {
    pub cpu: Option<&'a RawValue>,
    pub memory: Option<&'a RawValue>,
    pub ephemeral_storage: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Lifecycle<'a> {
    post_start: Option<Handler<'a>>,
    pre_stop: Option<Handler<'a>>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Handler<'a> {
    exec: Option<Exec<'a>>,
}

#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Exec<'a> {
    command: List<Text<'a>>,
}

/// Where a container stands in the pod.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum ContainerIndex {
    Init(usize),
    App(usize),
}

impl<'a> Pod<'a> {
    /// Init containers, then the others.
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

    /// The values that a node's `label` may have, if the selector or the required affinity limits them.
    pub fn required_of_node(&self, label: &str) -> Option<Vec<String>> {
        if let Some(value) = self.spec.node_selector.get(label) {
            return Some(vec![value.into()]);
        }
        let affinity: Affinity = serde_json::from_str(
            self.spec
                .affinity
                .map(RawValue::get)
                .filter(|json| json.contains(label))?,
        )
        .ok()?;
        let mut values = Vec::new();
        // Terms are alternatives: one that allows any value leaves no limit.
        for term in affinity
            .node_affinity?
            .required_during_scheduling_ignored_during_execution?
            .node_selector_terms
        {
            values.extend(
                term.match_expressions?
                    .into_iter()
                    .find(|rule| rule.key == label && rule.operator == "In")?
                    .values?,
            );
        }
        values.sort_unstable();
        values.dedup();
        Some(values)
    }

    pub fn uid(&self) -> Option<i64> {
        self.spec.security_context.as_ref()?.run_as_user
    }

    /// Whether its containers see each other's processes.
    pub fn shares_processes(&self) -> bool {
        self.spec.share_process_namespace == Some(true) || self.spec.host_pid == Some(true)
    }

    pub fn asks_for_non_root(&self, container: &Container<'_>) -> bool {
        let own = container
            .security_context
            .as_ref()
            .and_then(|context| context.run_as_non_root);
        own.or(self
            .spec
            .security_context
            .as_ref()
            .and_then(|shared| shared.run_as_non_root))
            == Some(true)
    }

    pub fn has_fs_group(&self) -> bool {
        self.spec
            .security_context
            .as_ref()
            .is_some_and(|shared| shared.fs_group.is_some())
    }

    pub fn uid_of(&self, container: &Container<'_>) -> Option<i64> {
        let own = container
            .security_context
            .as_ref()
            .and_then(|context| context.run_as_user);
        own.or(self.uid())
    }
}

impl<'a> Container<'a> {
    /// `command`, then `args`.
    pub fn argv(&self) -> impl Iterator<Item = &str> {
        self.command
            .iter()
            .chain(self.args.iter())
            .map(|word| &**word)
    }

    /// Whether, as an init container, it would go on running beside the others.
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy.as_deref() == Some("Always")
    }

    /// Exec probes and exec hooks, each with its field's path inside the container.
    pub fn exec_handlers(&self) -> impl Iterator<Item = (&'static str, &[Text<'a>])> {
        let hooks = self.lifecycle.as_ref();
        [
            ("livenessProbe", self.liveness_probe.as_ref()),
            ("readinessProbe", self.readiness_probe.as_ref()),
            ("startupProbe", self.startup_probe.as_ref()),
            (
                "lifecycle/postStart",
                hooks.and_then(|hooks| hooks.post_start.as_ref()),
            ),
            (
                "lifecycle/preStop",
                hooks.and_then(|hooks| hooks.pre_stop.as_ref()),
            ),
        ]
        .into_iter()
        .filter_map(|(field, handler)| Some((field, &*handler?.exec.as_ref()?.command)))
        .filter(|(_, command)| !command.is_empty())
    }
}

impl EnvVar<'_> {
    pub fn value(&self) -> &str {
        self.value.as_deref().unwrap_or_default()
    }
}

/// A mount path as the runtime reads it.
pub fn segments(path: &str) -> Vec<&str> {
    let mut segments = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()),
            name => segments.push(name),
        }
    }
    segments
}
