//! Chooses the pods and workloads to check, and runs the checks on each of them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::{Api, ApiResource, DynamicObject};
use op_core::codes::UNRESOLVED_REFERENCE;
use op_core::observe::Observation;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::context::NamespaceContext;
use super::explain::{PodOrigin, explain_pod};
use super::object_name::{ObjectName, known_kinds, resource_of_kind};
use super::output::CheckReport;
use super::relevance::{is_relevant, seems_to_want_injection};
use super::{auto_restart, helper_logs, next_pod, pod_health, pod_status};
use crate::cli::codes::FETCH_NOTE;
use crate::cli::pages;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// For each workload that has been checked, the messages about it and its pods. A finding that
/// holds for a template and for its pods is reported only for the template.
type ReportedMessages = BTreeMap<ObjectName, BTreeSet<String>>;

/// Checks the pod or workload that the user has named.
pub async fn check_named(
    context: &NamespaceContext<'_>,
    name: &ObjectName,
    report: &mut CheckReport,
) {
    if name.kind == "Pod" {
        return check_named_pod(context, &name.name, report).await;
    }
    let Some(resource) = resource_of_kind(&name.kind) else {
        return;
    };
    let result = workload_api(context, &resource).get(&name.name).await;
    let Some(workload) = report.value_or_fault("workload", name, result) else {
        return;
    };
    let result = list_matching(&context.pods(), |pod| belongs_to(context, pod, name)).await;
    let pods = report.value_or_report("workload", "pods", result);
    next_pod::check(context, &to_json(&resource, &workload), report).await;
    let mut reported = ReportedMessages::new();
    check_sample_of_pods(context, pods.unwrap_or_default(), &mut reported, report).await;
}

fn belongs_to(context: &NamespaceContext<'_>, pod: &Pod, workload: &ObjectName) -> bool {
    context.workload_of(pod) == *workload
        || ObjectName::controller_of(pod).as_ref() == Some(workload)
}

async fn check_named_pod(context: &NamespaceContext<'_>, name: &str, report: &mut CheckReport) {
    let result = context.pods().get(name).await;
    let Some(pod) = report.value_or_fault("pod", format_args!("pod \"{name}\""), result) else {
        return;
    };
    check_pod(context, &pod, report).await;

    // A pod keeps running after a change of settings that would get its replacement denied.
    let workload = context.workload_of(&pod);
    if let Some(manifest) = read_source_manifest(context, &pod, &workload).await
        && seems_to_want_injection(&manifest)
    {
        let mut next_report = CheckReport::new();
        next_pod::check(context, &manifest, &mut next_report).await;
        report.add_problems(format_args!("the next pod of {workload}"), next_report);
    }
}

/// The manifest from which the pod would be created again. That is its workload, or else the
/// manifest that `kubectl apply` has saved in the pod.
async fn read_source_manifest(
    context: &NamespaceContext<'_>,
    pod: &Pod,
    workload: &ObjectName,
) -> Option<Value> {
    match resource_of_kind(&workload.kind) {
        Some(resource) if workload.kind != "Pod" => {
            let result = workload_api(context, &resource).get(&workload.name).await;
            Some(to_json(&resource, &result.ok()?))
        }
        _ => serde_json::from_str(pod.annotations().get(LAST_APPLIED)?).ok(),
    }
}

/// Checks every workload and pod in the namespace that asks for injection or has references.
/// Returns the number of those workloads and lone pods.
pub async fn check_all(context: &NamespaceContext<'_>, report: &mut CheckReport) -> usize {
    let mut reported = ReportedMessages::new();
    for (resource, _) in known_kinds() {
        if resource.kind != "Pod" {
            check_all_of_kind(context, &resource, &mut reported, report).await;
        }
    }
    let result = list_matching(&context.pods(), |_| true).await;
    let mut relevant_pods = Vec::new();
    for pod in report
        .value_or_fault("workload", "pods", result)
        .unwrap_or_default()
    {
        let json = serde_json::to_value(&pod).unwrap_or_default();
        if is_relevant(context, &json, report).await {
            reported.entry(context.workload_of(&pod)).or_default();
            relevant_pods.push(pod);
        }
    }
    check_sample_of_pods(context, relevant_pods, &mut reported, report).await;
    reported.len()
}

async fn check_all_of_kind(
    context: &NamespaceContext<'_>,
    resource: &ApiResource,
    reported: &mut ReportedMessages,
    report: &mut CheckReport,
) {
    let api = workload_api(context, resource);
    let result = list_matching(&api, |workload| may_create_pods(resource, workload)).await;
    let workloads = report.value_or_report("workload", &resource.plural, result);
    for workload in workloads.unwrap_or_default() {
        let json = to_json(resource, &workload);
        if !is_relevant(context, &json, report).await {
            continue;
        }
        let name = ObjectName::new(&resource.kind, &workload.name_any());
        let mut workload_report = CheckReport::new();
        next_pod::check(context, &json, &mut workload_report).await;
        workload_report.remove_repeats(reported.entry(name.clone()).or_default());
        report.add_problems(&name, workload_report);
    }
}

/// A `ReplicaSet` or Job that another workload has created is checked as a part of that workload.
fn may_create_pods(resource: &ApiResource, workload: &DynamicObject) -> bool {
    let owners = workload.owner_references();
    let has_known_owner = owners
        .iter()
        .any(|owner| resource_of_kind(&owner.kind).is_some());
    // A controller such as a Rollout keeps its earlier revisions as empty ReplicaSets.
    let is_earlier_revision = resource.kind == "ReplicaSet"
        && !owners.is_empty()
        && workload.data["spec"]["replicas"] == 0;
    !has_known_owner && !is_earlier_revision && !next_pod::is_finished_job(&workload.data)
}

/// Of a workload's pods that are in the same state, only the newest is checked. A failed pod is
/// checked only if its workload has no newer pod.
async fn check_sample_of_pods(
    context: &NamespaceContext<'_>,
    mut pods: Vec<Pod>,
    reported: &mut ReportedMessages,
    report: &mut CheckReport,
) {
    pods.retain(|pod| pod.metadata.deletion_timestamp.is_none());
    pods.sort_by_key(|pod| Reverse(pod.creation_timestamp()));
    let mut states_by_workload: BTreeMap<ObjectName, BTreeSet<PodState<'_>>> = BTreeMap::new();
    for pod in &pods {
        let states = states_by_workload
            .entry(context.workload_of(pod))
            .or_default();
        let is_newest = states.is_empty();
        let has_new_state = states.insert(PodState::of(pod));
        let is_in_sample = match pod_status::phase(pod) {
            Some("Succeeded") => false,
            Some("Failed") => is_newest,
            _ => has_new_state,
        };
        if is_in_sample {
            let mut pod_report = CheckReport::new();
            check_pod(context, pod, &mut pod_report).await;
            remove_notes_beside_unresolved_reference(&mut pod_report);
            pod_report.remove_repeats(reported.entry(context.workload_of(pod)).or_default());
            report.add_problems(ObjectName::new("Pod", &pod.name_any()), pod_report);
        }
    }
}

/// A fetch notes an unresolved reference in its own words, which would repeat our finding. Any other
/// note shows once that reference is mended, and whenever the pod is checked by name.
fn remove_notes_beside_unresolved_reference(pod_report: &mut CheckReport) {
    let rows = &mut pod_report.rows;
    if rows
        .iter()
        .any(|row| row.assessment.code() == Some(&UNRESOLVED_REFERENCE))
    {
        rows.retain(|row| row.assessment.code() != Some(&FETCH_NOTE));
    }
}

/// Two pods with equal states are likely to have the same problems.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct PodState<'a> {
    /// Each revision of a Deployment has a controller of its own.
    controller: Option<ObjectName>,
    containers: Vec<ContainerState<'a>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ContainerState<'a> {
    name: &'a str,
    is_ready: bool,
    waiting_reason: Option<&'a str>,
}

impl<'a> PodState<'a> {
    fn of(pod: &'a Pod) -> Self {
        let mut containers = Vec::new();
        for status in pod_status::container_statuses(pod) {
            let reason = pod_status::waiting(status).and_then(|waiting| waiting.reason.as_deref());
            containers.push(ContainerState {
                name: &status.name,
                is_ready: status.ready,
                waiting_reason: reason,
            });
        }
        Self {
            controller: ObjectName::controller_of(pod),
            containers,
        }
    }
}

async fn check_pod(context: &NamespaceContext<'_>, pod: &Pod, report: &mut CheckReport) {
    let json = serde_json::to_string(pod).unwrap_or_default();
    explain_pod(context, &json, PodOrigin::Cluster(pod), report).await;
    let Ok(view) = serde_json::from_str::<op_core::pod::Pod<'_>>(&json) else {
        return;
    };
    let observation = Observation::of(&view);
    pod_health::check(context, pod, &observation, report).await;
    helper_logs::check(context, pod, &observation, report).await;
    if observation.was_injected() {
        auto_restart::check(context, pod, report).await;
    }
}

fn workload_api(context: &NamespaceContext<'_>, resource: &ApiResource) -> Api<DynamicObject> {
    Api::namespaced_with(context.client.clone(), &context.namespace_name(), resource)
}

/// The items of a list lack `apiVersion` and `kind`, so this fills them in.
fn to_json(resource: &ApiResource, workload: &DynamicObject) -> Value {
    let mut json = serde_json::to_value(workload).unwrap_or_default();
    json["apiVersion"] = resource.api_version.clone().into();
    json["kind"] = resource.kind.clone().into();
    json
}

async fn list_matching<K>(api: &Api<K>, is_wanted: impl Fn(&K) -> bool) -> kube::Result<Vec<K>>
where
    K: Clone + DeserializeOwned + std::fmt::Debug,
{
    let mut wanted = Vec::new();
    pages::for_each(api, |object| {
        if is_wanted(&object) {
            wanted.push(object);
        }
    })
    .await?;
    Ok(wanted)
}
