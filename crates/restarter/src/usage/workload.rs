//! The digest of a Deployment, `StatefulSet` or `DaemonSet`: what the restarter must know about it.

use std::collections::BTreeMap;
use std::time::SystemTime;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, OwnerReference, Time};
use kube::core::Selector;
use op_core::settings::restarts::{AUTO_RESTART, LAST_RESTARTED, RECORD, RESTARTED_AT, is_on};
use serde::Deserialize;

use super::digest::Digest;
use super::restart_mark::RestartMark;

#[derive(Clone, Default)]
pub struct WorkloadDigest {
    pub uid: String,
    pub resource_version: String,
    pub selector: Selector,
    /// The annotation `auto-restart` of the pod template, or else of the workload. If neither has
    /// it, this is `None`, and the namespace decides.
    pub auto_restart: Option<bool>,
    pub created: Option<SystemTime>,
    /// True if a controller, such as an operator, owns the workload.
    pub is_owned: bool,
    /// The mark of the pod template.
    pub restart_mark: RestartMark,
    /// The restart record, as the annotation has it.
    pub record: Option<String>,
    /// This is `None` until the workload's controller has seen the latest spec.
    pub status: Option<RolloutStatus>,
    /// True if a `StatefulSet`'s partition leaves some pods out of every rollout.
    pub has_partition: bool,
    /// The reason, if a change of the pod template would replace no pod.
    pub restart_obstacle: Option<&'static str>,
}

/// What a workload's controller says about the rollout of the current template.
#[derive(Clone, Copy, Default, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct RolloutStatus {
    pub has_updated_pod: bool,
    /// True if all pods are of the current template, as far as a partition allows.
    pub are_all_updated: bool,
    pub are_all_available: bool,
    /// True if the rollout has passed its `progressDeadlineSeconds`.
    pub has_timed_out: bool,
}

impl WorkloadDigest {
    /// The annotation of the pod template that the restarter changes.
    ///
    /// An operator removes the annotations that it does not know, which would undo the rollout.
    pub fn restart_annotation(&self) -> &'static str {
        if self.is_owned {
            RESTARTED_AT
        } else {
            LAST_RESTARTED
        }
    }
}

impl Digest for WorkloadDigest {
    fn of(json: &str, kind: &str) -> Option<Self> {
        let mut workload: WorkloadJson = serde_json::from_str(json).ok()?;
        let desired_pods = if kind == "DaemonSet" {
            workload.status.desired_number_scheduled
        } else {
            workload.spec.replicas
        };
        let template_annotations = &workload.spec.template.metadata.annotations;
        let mut owners = workload.metadata.owner_references.iter();
        Some(Self {
            is_owned: owners.any(|owner| owner.controller == Some(true)),
            restart_mark: RestartMark::read(|key| {
                template_annotations.get(key).map(String::as_str)
            }),
            record: workload.metadata.annotations.remove(RECORD),
            auto_restart: workload.auto_restart(),
            status: workload.rollout_status(desired_pods),
            has_partition: workload.partition() > 0,
            restart_obstacle: workload.restart_obstacle(desired_pods),
            created: workload
                .metadata
                .creation_timestamp
                .map(|Time(time)| time.into()),
            uid: workload.metadata.uid,
            resource_version: workload.metadata.resource_version,
            selector: workload.spec.selector.try_into().ok()?,
        })
    }
}

/// The fields that matter, from all three kinds. A field that a kind lacks gets its default.
#[derive(Deserialize, Default)]
#[serde(default)]
struct WorkloadJson {
    metadata: MetadataJson,
    spec: SpecJson,
    status: StatusJson,
}

impl WorkloadJson {
    /// A value that is neither true nor false counts as false.
    fn auto_restart(&self) -> Option<bool> {
        let on_template = self.spec.template.metadata.annotations.get(AUTO_RESTART);
        let on_workload = self.metadata.annotations.get(AUTO_RESTART);
        let value = on_template.or(on_workload)?;
        Some(is_on(value).unwrap_or(false))
    }

    /// The number of pods that a rollout leaves as they are.
    fn partition(&self) -> i64 {
        self.spec.update_strategy.rolling_update.partition
    }

    fn rollout_status(&self, desired_pods: i64) -> Option<RolloutStatus> {
        let status = &self.status;
        // Until the controller has seen the latest spec, the status describes an earlier rollout.
        if status.observed_generation < self.metadata.generation {
            return None;
        }
        Some(RolloutStatus {
            has_updated_pod: status.updated_replicas > 0,
            are_all_updated: status.replicas <= desired_pods
                && status.updated_replicas >= desired_pods - self.partition(),
            are_all_available: status.available_replicas >= desired_pods,
            has_timed_out: status
                .conditions
                .iter()
                .any(|condition| condition.reason == "ProgressDeadlineExceeded"),
        })
    }

    fn restart_obstacle(&self, desired_pods: i64) -> Option<&'static str> {
        if self.partition() > 0 && self.partition() >= desired_pods {
            Some("its partition leaves out every pod")
        } else if self.spec.paused {
            Some("it is paused")
        } else if self.spec.update_strategy.kind == "OnDelete" {
            Some("its update strategy is OnDelete")
        } else {
            None
        }
    }
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct MetadataJson {
    uid: String,
    resource_version: String,
    generation: i64,
    creation_timestamp: Option<Time>,
    owner_references: Vec<OwnerReference>,
    annotations: BTreeMap<String, String>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct SpecJson {
    replicas: i64,
    paused: bool,
    selector: LabelSelector,
    template: TemplateJson,
    update_strategy: UpdateStrategyJson,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct TemplateJson {
    metadata: MetadataJson,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct UpdateStrategyJson {
    #[serde(rename = "type")]
    kind: String,
    rolling_update: RollingUpdateJson,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct RollingUpdateJson {
    partition: i64,
}

/// The aliases are a `DaemonSet`'s names for the same counts.
#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct StatusJson {
    observed_generation: i64,
    desired_number_scheduled: i64,
    #[serde(alias = "currentNumberScheduled")]
    replicas: i64,
    #[serde(alias = "updatedNumberScheduled")]
    updated_replicas: i64,
    #[serde(alias = "numberAvailable")]
    available_replicas: i64,
    conditions: Vec<ConditionJson>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct ConditionJson {
    reason: String,
}
