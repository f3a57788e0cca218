//! Rule 6: has the API server admit a workload's next pod in a dry run, and looks at the result.
//!
//! Only the API server knows whether it calls the webhook for a pod. That depends on the namespace's
//! opt-in, on the webhook's selectors, and on whether the webhook is installed and answers.

use k8s_openapi::api::core::v1::Pod as ApiPod;
use kube::api::{ListParams, PostParams};
use kube::core::Request;
use kube::{Client, Resource};
use op_core::observe::Observation;
use op_core::pod::Pod;
use op_core::pod::workload::next_pod;
use op_runtime::api_error;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::survey::WorkloadPatch;
use crate::writes::{collection_of, within_time_limit};

/// The name is fixed, so that the API server refuses each attempt in the same words.
const POD_NAME: &str = "op-injector-restarter-dry-run";

/// Returns the cause and the remedy, or `None` if a new pod would be injected.
pub async fn why_new_pod_would_fail(
    client: &Client,
    patch: &WorkloadPatch,
) -> kube::Result<Option<String>> {
    // If the workload is gone, its patch will say so.
    let Some(workload) = read_workload(client, patch).await? else {
        return Ok(None);
    };
    let mut pod = next_pod(&workload, &workload["spec"]["template"]);
    pod["metadata"]["name"] = POD_NAME.into();
    // Some policies refuse a pod that has no controller.
    pod["metadata"]["ownerReferences"] = json!([{
        "apiVersion": "apps/v1",
        "kind": patch.key.kind,
        "name": patch.key.name,
        "uid": patch.workload.uid,
        "controller": true,
    }]);

    Ok(match admit(client, &patch.key.namespace, &pod).await {
        Ok(admitted) if was_injected(&admitted) => None,
        Ok(_) => Some(format!(
            "a new pod would not be injected; run op-injector check -n {}",
            patch.key.namespace
        )),
        // The workload's own pods may fill the quota, and a rollout may replace them one by one. The
        // API server checks quotas last, so the chart's policy has seen that the pod is injected.
        Err(kube::Error::Api(status)) if status.message.contains("exceeded quota") => None,
        Err(error) => Some(format!(
            "a new pod fails the restarter's dry run: {:.700}",
            api_error::describe(&error)
        )),
    })
}

/// The inventory keeps no template. A list by name needs no right that the watches lack.
async fn read_workload(client: &Client, patch: &WorkloadPatch) -> kube::Result<Option<Value>> {
    let by_name = ListParams::default().fields(&format!("metadata.name={}", patch.key.name));
    let request = collection_of(&patch.key)
        .list(&by_name)
        .map_err(kube::Error::BuildRequest)?;
    let mut list: Value = within_time_limit(client.request(request)).await?;
    Ok(list.pointer_mut("/items/0").map(Value::take))
}

async fn admit(client: &Client, namespace: &str, pod: &Value) -> kube::Result<Box<RawValue>> {
    let params = PostParams {
        dry_run: true,
        ..PostParams::default()
    };
    let request = Request::new(ApiPod::url_path(&(), Some(namespace)))
        .create(&params, pod.to_string().into_bytes())
        .map_err(kube::Error::BuildRequest)?;
    within_time_limit(client.request(request)).await
}

fn was_injected(pod: &RawValue) -> bool {
    serde_json::from_str::<Pod<'_>>(pod.get()).is_ok_and(|pod| Observation::of(&pod).was_injected())
}
