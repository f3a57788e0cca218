//! The digest of a Deployment, `StatefulSet` or `DaemonSet`: what the restarter must know about it.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use op_core::settings::restarts::{AUTO_RESTART, LAST_RESTARTED, RECORD, is_on};
use serde::Deserialize;

use super::digest::Digest;

#[derive(Clone, Default)]
pub struct WorkloadDigest {
    pub uid: String,
    pub resource_version: String,
    pub selector: Selector,
    /// The annotation `auto-restart` of the pod template, or else of the workload. If neither has
    /// it, this is `None`, and the namespace decides.
    pub auto_restart: Option<bool>,
    /// The annotation `last-restarted` of the pod template.
    pub last_restarted: Option<String>,
    /// The restart record, as the annotation has it.
    pub record: Option<String>,
    /// True if all pods are available, and of the current template as far as a partition allows.
    pub is_rolled_out: bool,
    /// True if the workload's controller says that a rollout has passed its deadline.
    pub has_timed_out: bool,
    /// True if a `StatefulSet`'s partition leaves some pods out of every rollout.
    pub has_partition: bool,
    /// The reason, if a change of the pod template would replace no pod.
    pub restart_obstacle: Option<&'static str>,
}

impl Digest for WorkloadDigest {
    fn of(json: &str, kind: &str) -> Option<Self> {
        let mut workload: WorkloadJson = serde_json::from_str(json).ok()?;
        let desired_pods = if kind == "DaemonSet" {
            workload.status.desired_number_scheduled
        } else {
            workload.spec.replicas
        };
        let template_annotations = &mut workload.spec.template.metadata.annotations;
        Some(Self {
            last_restarted: template_annotations.remove(LAST_RESTARTED),
            record: workload.metadata.annotations.remove(RECORD),
            auto_restart: workload.auto_restart(),
            is_rolled_out: workload.is_rolled_out(desired_pods),
            has_timed_out: workload.has_timed_out(),
            has_partition: workload.partition() > 0,
            restart_obstacle: workload.restart_obstacle(desired_pods),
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

    /// Until the controller has seen the latest spec, the status describes an earlier rollout.
    fn is_status_current(&self) -> bool {
        self.status.observed_generation >= self.metadata.generation
    }

    fn is_rolled_out(&self, desired_pods: i64) -> bool {
        self.is_status_current()
            && self.status.replicas <= desired_pods
            && self.status.updated_replicas >= desired_pods - self.partition()
            && self.status.available_replicas >= desired_pods
    }

    fn has_timed_out(&self) -> bool {
        let mut conditions = self.status.conditions.iter();
        self.is_status_current()
            && conditions.any(|condition| condition.reason == "ProgressDeadlineExceeded")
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
