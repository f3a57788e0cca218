//! All that the restarter writes to the cluster: patches of workloads, and Events.

use std::time::SystemTime;

use k8s_openapi::api::core::v1::Event;
use kube::Client;
use kube::api::{Api, Patch, PatchParams, PostParams};
use kube::core::Request;
use op_core::settings::restarts::RECORD;
use serde_json::json;
use serde_json::value::RawValue;

use crate::plan::RolloutAction;
use crate::survey::WorkloadPatch;
use crate::usage::{Digest, ObjectKey, WorkloadDigest};

/// The field manager of our patches, and the source of our Events.
const COMPONENT: &str = "op-injector-restarter";

/// Writes the workload's record, and starts a rollout if the action is a restart. Returns the
/// patched workload, or `None` if the API server's answer cannot be read as one.
///
/// The patch names the `resourceVersion` that it was planned for. So it fails with a conflict if
/// the workload has changed since, and of two restarters only one succeeds.
pub async fn patch_workload(
    client: &Client,
    patch: &WorkloadPatch,
) -> kube::Result<Option<WorkloadDigest>> {
    let mut body = json!({
        "metadata": {
            "resourceVersion": patch.workload.resource_version,
            "annotations": {RECORD: patch.record.encode()},
        },
    });
    if patch.action == RolloutAction::Restart {
        let now = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        body["spec"] = json!({"template": {"metadata": {"annotations": {patch.workload.restart_annotation(): now}}}});
    }

    // Deployments, StatefulSets and DaemonSets differ only in this path.
    let key = &patch.key;
    let collection = format!(
        "/apis/apps/v1/namespaces/{}/{}s",
        key.namespace,
        key.kind.to_ascii_lowercase()
    );
    let params = PatchParams {
        field_manager: Some(COMPONENT.into()),
        ..PatchParams::default()
    };
    let request = Request::new(collection)
        .patch(&key.name, &params, &Patch::Merge(body))
        .map_err(kube::Error::BuildRequest)?;
    let patched: Box<RawValue> = client.request(request).await?;
    Ok(WorkloadDigest::of(patched.get(), &key.kind))
}

#[derive(Clone, Copy)]
pub enum EventReason {
    /// The workload is being restarted.
    ItemChanged,
    /// The workload's next pod would not find one of its items.
    ItemMissing,
    RestartStuck,
}

impl EventReason {
    pub fn name(self) -> &'static str {
        match self {
            Self::ItemChanged => "ItemChanged",
            Self::ItemMissing => "ItemMissing",
            Self::RestartStuck => "RestartStuck",
        }
    }

    fn event_type(self) -> &'static str {
        match self {
            Self::ItemChanged => "Normal",
            Self::ItemMissing | Self::RestartStuck => "Warning",
        }
    }
}

/// An Event only informs, so a failure to create one is logged and stops nothing.
pub async fn create_event(
    client: &Client,
    key: &ObjectKey,
    workload: &WorkloadDigest,
    reason: EventReason,
    message: &str,
) {
    let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let event = json!({
        // A name may have 253 characters, and the API server appends to this one.
        "metadata": {"generateName": format!("{:.200}-", key.name)},
        "involvedObject": {
            "apiVersion": "apps/v1",
            "kind": key.kind,
            "namespace": key.namespace,
            "name": key.name,
            "uid": workload.uid,
        },
        "type": reason.event_type(),
        "reason": reason.name(),
        "message": message,
        "source": {"component": COMPONENT},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    });
    let event: Event = serde_json::from_value(event).expect("those are an Event's fields");
    let events = Api::namespaced(client.clone(), &key.namespace);
    if let Err(error) = events.create(&PostParams::default(), &event).await {
        let error = op_runtime::api_error::describe(&error);
        tracing::warn!(error, workload = %key, "cannot record an Event");
    }
}
