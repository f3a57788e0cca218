//! Checks one pod, one workload, or all in a namespace that ask for injection.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, ApiResource, DynamicObject};
use kube::{Resource, ResourceExt};
use op_contract::reference::SCHEME;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::namespace::Site;
use super::object_name::{self, Named};
use super::output::{Report, Status};
use super::{explain, health, next_pod};
use crate::cli::pages;
use op_core::pod::Metadata;
use op_core::settings;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub async fn one(site: &Site<'_>, named: &Named, report: &mut Report) {
    if named.kind == "Pod" {
        return pod(site, &named.name, report).await;
    }
    let Some(resource) = named.resource() else {
        return;
    };
    let Some(workload) = report.read(
        "workload",
        named,
        api(site, &resource).get(&named.name).await,
    ) else {
        return;
    };
    let is_its_own = |pod: &Pod| {
        site.workload_of(pod) == *named || Named::controller_of(pod).as_ref() == Some(named)
    };
    let pods = report
        .read("workload", "pods", list(&site.pods(), is_its_own).await)
        .unwrap_or_default();
    check_template(site, &as_json(&resource, &workload), report).await;
    check_pods(site, pods, report).await;
}

async fn pod(site: &Site<'_>, name: &str, report: &mut Report) {
    let Some(pod) = report.read(
        "pod",
        format_args!("pod \"{name}\""),
        site.pods().get(name).await,
    ) else {
        return;
    };
    explain::pod(site, &pod, report).await;

    // An injected pod outlives a change that would have it denied.
    let named = site.workload_of(&pod);
    let source = match named.resource() {
        Some(resource) if named.kind != "Pod" => api(site, &resource)
            .get(&named.name)
            .await
            .ok()
            .map(|workload| as_json(&resource, &workload)),
        _ => pod
            .annotations()
            .get(LAST_APPLIED)
            .and_then(|json| serde_json::from_str(json).ok()),
    };
    if let Some(source) = source.filter(asks_for_injection) {
        let mut own = Report::default();
        check_template(site, &source, &mut own).await;
        report.add_problems(format_args!("the next pod of {named}"), own);
    }
}

pub async fn all(site: &Site<'_>, report: &mut Report) {
    let mut checked = BTreeSet::new();
    for (resource, _) in object_name::kinds()
        .iter()
        .filter(|(resource, _)| resource.kind != "Pod")
    {
        let is_wanted = |workload: &DynamicObject| {
            let is_made_by_another = workload
                .owner_references()
                .iter()
                .any(|owner| Named::new(&owner.kind, "").resource().is_some());
            !is_made_by_another
                && !has_finished(&workload.data)
                && asks_for_injection(&as_json(resource, workload))
        };
        let found = report.read(
            "workload",
            &resource.plural,
            list(&api(site, resource), is_wanted).await,
        );
        for workload in found.into_iter().flatten() {
            let (named, mut own) = (
                Named::new(&resource.kind, &workload.name_any()),
                Report::default(),
            );
            check_template(site, &as_json(resource, &workload), &mut own).await;
            report.add_problems(&named, own);
            checked.insert(named);
        }
    }
    // Where a controller's pods lack the key, its template has told of that.
    let asks = |pod: &Pod| {
        let json = serde_json::to_value(pod).unwrap_or_default();
        is_requested(&json["metadata"])
            || (pod.owner_references().is_empty() && asks_for_injection(&json))
    };
    let Some(pods) = report.read("workload", "pods", list(&site.pods(), asks).await) else {
        return;
    };
    checked.extend(pods.iter().map(|pod| site.workload_of(pod)));
    check_pods(site, pods, report).await;
    report.add(
        Status::Info,
        "workload",
        format_args!("workloads and lone pods checked: {}", checked.len()),
    );
}

async fn check_template(site: &Site<'_>, workload: &Value, report: &mut Report) {
    let status = &workload["status"];
    let has = |field: &str| status[field].as_u64().unwrap_or(0);
    let lacks_pods = has("replicas") < workload["spec"]["replicas"].as_u64().unwrap_or(0)
        || has("currentNumberScheduled") < has("desiredNumberScheduled")
        || has_condition(workload, "ReplicaFailure")
        || (workload["kind"] == "Job"
            && has("active") == 0
            && workload["spec"]["suspend"] != true
            && !has_finished(workload));
    if let Some(pod) = next_pod::next_pod(workload) {
        next_pod::check(site, &pod, lacks_pods, report).await;
    }
}

/// Of a workload's pods that are alike, one stands for all.
async fn check_pods(site: &Site<'_>, mut pods: Vec<Pod>, report: &mut Report) {
    pods.retain(|pod| pod.metadata.deletion_timestamp.is_none());
    pods.sort_by_key(|pod| Reverse(pod.creation_timestamp()));
    let mut states_by_workload: BTreeMap<Named, BTreeSet<String>> = BTreeMap::new();
    for pod in &pods {
        let seen = states_by_workload.entry(site.workload_of(pod)).or_default();
        let is_newest = seen.is_empty();
        let is_news = seen.insert(state(pod));
        let is_wanted = match health::phase(pod) {
            Some("Succeeded") => false,
            Some("Failed") => is_newest,
            _ => is_news,
        };
        if is_wanted {
            let mut own = Report::default();
            explain::pod(site, pod, &mut own).await;
            report.add_problems(Named::new("Pod", &pod.name_any()), own);
        }
    }
}

fn state(pod: &Pod) -> String {
    let containers = health::statuses(pod).map(|status| {
        let waits_for = status
            .state
            .as_ref()
            .and_then(|state| state.waiting.as_ref()?.reason.as_deref());
        format!(
            " {} {} {}",
            status.name,
            status.ready,
            waits_for.unwrap_or_default()
        )
    });
    let revision = Named::controller_of(pod)
        .map(|controller| controller.name)
        .unwrap_or_default();
    std::iter::once(revision).chain(containers).collect()
}

/// Also where the key is misspelt, or stands on the workload itself.
fn asks_for_injection(workload: &Value) -> bool {
    let Some(pod) = next_pod::next_pod(workload) else {
        return false;
    };
    let has_all_but_the_key = |own: &Metadata<'_>| {
        settings::inject(own).is_none() && settings::on_object(own).next().is_some()
    };
    is_requested(&workload["metadata"])
        || is_requested(&pod["metadata"])
        || (pod.to_string().contains(SCHEME) && holds_for(&pod["metadata"], has_all_but_the_key))
}

fn is_requested(metadata: &Value) -> bool {
    holds_for(metadata, settings::is_requested)
}

fn holds_for(metadata: &Value, test: impl Fn(&Metadata<'_>) -> bool) -> bool {
    serde_json::from_str(&metadata.to_string()).is_ok_and(|own| test(&own))
}

fn has_finished(job: &Value) -> bool {
    has_condition(job, "Complete") || has_condition(job, "Failed")
}

fn has_condition(workload: &Value, name: &str) -> bool {
    let mut conditions = workload["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    conditions.any(|condition| condition["type"] == name && condition["status"] == "True")
}

fn api(site: &Site<'_>, resource: &ApiResource) -> Api<DynamicObject> {
    Api::namespaced_with(site.client.clone(), &site.name(), resource)
}

/// The items of a list lack their kind.
fn as_json(resource: &ApiResource, workload: &DynamicObject) -> Value {
    let mut json = serde_json::to_value(workload).unwrap_or_default();
    (json["apiVersion"], json["kind"]) = (
        resource.api_version.clone().into(),
        resource.kind.clone().into(),
    );
    json
}

async fn list<K>(api: &Api<K>, is_wanted: impl Fn(&K) -> bool) -> kube::Result<Vec<K>>
where
    K: Resource + Clone + DeserializeOwned + std::fmt::Debug,
{
    let mut wanted = Vec::new();
    pages::for_each(api, |object| wanted.extend(Some(object).filter(&is_wanted))).await?;
    Ok(wanted)
}
