//! All that the restarter writes to the cluster.

use std::time::SystemTime;

use k8s_openapi::api::core::v1::Event;
use kube::Client;
use kube::api::{Api, Patch, PatchParams, PostParams};
use kube::core::Request;
use serde_json::json;
use serde_json::value::RawValue;

use super::plan::Action;
use super::record::Record;
use crate::usage::{Digest, Key, Workload};
use op_core::settings::restarts::{LAST_RESTARTED, RECORD};

const NAME: &str = "op-injector-restarter";

/// Fails with a conflict if the workload has changed since it was seen, so that of two restarters only one succeeds.
/// Gives the workload as it is now.
pub async fn patch(
    client: &Client,
    key: &Key,
    seen: &Workload,
    action: &Action,
    record: &Record,
) -> kube::Result<Option<Workload>> {
    let mut change = json!({"metadata": {"resourceVersion": seen.resource_version, "annotations": {RECORD: record.encode()}}});
    if matches!(action, Action::Restart) {
        let now = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        change["spec"] = json!({"template": {"metadata": {"annotations": {LAST_RESTARTED: now}}}});
    }
    let collection = format!(
        "/apis/apps/v1/namespaces/{}/{}s",
        key.namespace,
        key.kind.to_ascii_lowercase()
    );
    let params = PatchParams {
        field_manager: Some(NAME.into()),
        ..PatchParams::default()
    };
    let request = Request::new(collection).patch(&key.name, &params, &Patch::Merge(change));
    let patched: Box<RawValue> = client
        .request(request.map_err(kube::Error::BuildRequest)?)
        .await?;
    Ok(Workload::of(patched.get(), &key.kind))
}

/// `kind` is `Normal` or `Warning`. An Event only informs, so its failure stops nothing.
pub async fn event(
    client: &Client,
    key: &Key,
    workload: &Workload,
    kind: &str,
    reason: &str,
    message: &str,
) {
    let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let event = json!({
        "metadata": {"generateName": format!("{:.200}-", key.name)},
        "involvedObject": {"apiVersion": "apps/v1", "kind": key.kind, "namespace": key.namespace, "name": key.name, "uid": workload.uid},
        "type": kind,
        "reason": reason,
        "message": message,
        "source": {"component": NAME},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    });
    let event: Event = serde_json::from_value(event).expect("those are an Event's fields");
    if let Err(error) = Api::namespaced(client.clone(), &key.namespace)
        .create(&PostParams::default(), &event)
        .await
    {
        tracing::warn!(%error, workload = %key, "cannot record an Event");
    }
}
