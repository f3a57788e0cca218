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
use op_core::pod::quantity::is_less;
use op_core::pod::workload::next_pod;
use op_runtime::api_error;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::survey::WorkloadPatch;
use crate::writes::{collection_of, within_time_limit};

/// The name is fixed, so that the API server refuses each attempt in the same words.
const POD_NAME: &str = "op-injector-restarter-dry-run";
/// The chart's `dry-run-policy.yaml` refuses a pod that is not injected with these words.
const REFUSAL_BY_OUR_POLICY: &str = "the pod would not be injected";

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

    let namespace = &patch.key.namespace;
    let not_injected =
        format!("a new pod would not be injected; run op-injector check -n {namespace}");
    Ok(match admit(client, namespace, &pod).await {
        Ok(admitted) if was_injected(&admitted) => None,
        Ok(_) => Some(not_injected),
        Err(kube::Error::Api(status)) if status.message.contains(REFUSAL_BY_OUR_POLICY) => {
            Some(not_injected)
        }
        // The API server checks quotas last, so the chart's policy has seen that the pod is injected.
        Err(kube::Error::Api(status)) if would_fit_in_place_of_another(&status.message) => None,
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

/// Whether a quota has refused the pod that is full, but not overdrawn. The workload's own pods then
/// fit in it, and a rollout can replace them one by one.
///
/// The refusal ends in `requested: pods=1, used: pods=3, limited: pods=3`.
fn would_fit_in_place_of_another(refusal: &str) -> bool {
    let amounts = refusal
        .split_once("exceeded quota")
        .and_then(|(_, rest)| rest.split_once(", used: ")?.1.split_once(", limited: "));
    amounts.is_some_and(|(used, limited)| {
        !quantities_in(limited)
            .zip(quantities_in(used))
            .any(|(limit, used)| is_less(limit, used))
    })
}

/// `list` is like `pods=3,requests.cpu=1500m`.
fn quantities_in(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').filter_map(|entry| entry.rsplit('=').next())
}

#[cfg(test)]
mod tests {
    use super::would_fit_in_place_of_another;

    #[test]
    fn only_a_quota_that_is_not_overdrawn_has_room_for_a_replacement() {
        for (amounts, expected) in [
            ("used: pods=3, limited: pods=3", true),
            ("used: pods=1, limited: pods=0", false),
            ("used: cpu=900m,pods=3, limited: cpu=1,pods=3", true),
            ("used: cpu=1100m,pods=3, limited: cpu=1,pods=3", false),
        ] {
            let refusal = format!("exceeded quota: q, requested: pods=1, {amounts}");
            assert_eq!(
                would_fit_in_place_of_another(&refusal),
                expected,
                "{amounts}"
            );
        }
        assert!(!would_fit_in_place_of_another(
            "failed quota: q: must specify cpu"
        ));
    }
}
