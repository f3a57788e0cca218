//! What restarts need to know of a Deployment, `StatefulSet` or `DaemonSet`.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use serde::Deserialize;

use super::lean::Digest;
use op_core::settings::restarts::{AUTO_RESTART, LAST_RESTARTED, RECORD, is_on};

#[derive(Clone, Default)]
pub struct Workload {
    pub uid: String,
    pub resource_version: String,
    pub selector: Selector,
    /// As its template says, or else it itself.
    pub auto_restart: Option<bool>,
    pub last_restarted: Option<String>,
    pub record: Option<String>,
    /// Whether all its pods are of its present template, and available.
    pub is_rolled_out: bool,
    /// Whether its controller says that a rollout has passed its deadline.
    pub has_timed_out: bool,
    /// Whether a rollout leaves some of its pods out.
    pub has_partition: bool,
    /// Why a change of its template would replace no pod.
    pub obstacle: Option<&'static str>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Object {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    uid: String,
    resource_version: String,
    generation: i64,
    annotations: BTreeMap<String, String>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    replicas: i64,
    paused: bool,
    selector: LabelSelector,
    template: Template,
    update_strategy: Strategy,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Template {
    metadata: Metadata,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Strategy {
    #[serde(rename = "type")]
    kind: String,
    rolling_update: RollingUpdate,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct RollingUpdate {
    partition: i64,
}

/// A `DaemonSet` has its own names for the counts.
#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    observed_generation: i64,
    desired_number_scheduled: i64,
    #[serde(alias = "currentNumberScheduled")]
    replicas: i64,
    #[serde(alias = "updatedNumberScheduled")]
    updated_replicas: i64,
    #[serde(alias = "numberAvailable")]
    available_replicas: i64,
    conditions: Vec<Condition>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Condition {
    reason: String,
}

impl Digest for Workload {
    fn of(json: &str, kind: &str) -> Option<Self> {
        let Object {
            mut metadata,
            spec,
            status,
        } = serde_json::from_str(json).ok()?;
        let mut on_template = spec.template.metadata.annotations;
        let wanted = if kind == "DaemonSet" {
            status.desired_number_scheduled
        } else {
            spec.replicas
        };
        let is_observed = status.observed_generation >= metadata.generation;
        let auto_restart = on_template
            .get(AUTO_RESTART)
            .or(metadata.annotations.get(AUTO_RESTART));
        let partition = spec.update_strategy.rolling_update.partition;
        let obstacles = [
            (
                partition >= wanted.max(1),
                "its partition leaves out every pod",
            ),
            (spec.paused, "it is paused"),
            (
                spec.update_strategy.kind == "OnDelete",
                "its update strategy is OnDelete",
            ),
        ];
        Some(Self {
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            selector: spec.selector.try_into().ok()?,
            auto_restart: auto_restart.map(|value| is_on(value) == Some(true)),
            last_restarted: on_template.remove(LAST_RESTARTED),
            record: metadata.annotations.remove(RECORD),
            is_rolled_out: is_observed
                && status.replicas <= wanted
                && status.updated_replicas >= wanted - partition
                && status.available_replicas >= wanted,
            has_timed_out: is_observed
                && status
                    .conditions
                    .iter()
                    .any(|condition| condition.reason == "ProgressDeadlineExceeded"),
            has_partition: partition > 0,
            obstacle: obstacles
                .into_iter()
                .find_map(|(holds, why)| holds.then_some(why)),
        })
    }
}
