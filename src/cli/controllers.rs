//! Finds another project's controller behind a pod, such as an Argo Rollout or a database's
//! operator. The restarter cannot roll the pods of such a controller.

use k8s_openapi::api::apps::v1::ReplicaSet;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::api::{Api, DynamicObject, GroupVersionKind};
use kube::{Client, discovery};
use op_core::settings::restarts::{AUTO_RESTART, is_on};

use super::object_paths::is_safe_in_path;

const KUBERNETES_API_VERSIONS: [&str; 3] = ["v1", "apps/v1", "batch/v1"];

pub struct ForeignController {
    pub kind: String,
    /// The controller's annotation `auto-restart`, if it has one that the user may read.
    pub auto_restart: Option<bool>,
}

/// `owner` is the pod's direct controller. Returns `None` if Kubernetes' own controllers run the
/// pod.
pub async fn find_foreign(
    client: &Client,
    namespace: &str,
    owner: &OwnerReference,
) -> Option<ForeignController> {
    let mut top = owner.clone();
    // A controller such as a Rollout copies its annotations to its ReplicaSets, which a tenant may
    // always read.
    let mut on_replica_set = None;
    if owner.api_version == "apps/v1" && owner.kind == "ReplicaSet" && is_safe_in_path(&owner.name)
    {
        let api = Api::<ReplicaSet>::namespaced(client.clone(), namespace);
        let metadata = api.get_metadata(&owner.name).await.ok()?.metadata;
        on_replica_set = auto_restart_in(&metadata);
        top = controller_in(metadata.owner_references.as_deref()?)?.clone();
    }
    if is_kubernetes_own(&top) {
        return None;
    }
    let metadata = read_metadata(client, namespace, &top).await;
    let on_controller = metadata.as_ref().and_then(auto_restart_in);
    Some(ForeignController {
        kind: top.kind,
        auto_restart: on_controller.or(on_replica_set),
    })
}

pub fn controller_in(owners: &[OwnerReference]) -> Option<&OwnerReference> {
    owners.iter().find(|owner| owner.controller == Some(true))
}

fn is_kubernetes_own(owner: &OwnerReference) -> bool {
    KUBERNETES_API_VERSIONS.contains(&owner.api_version.as_str())
}

pub fn auto_restart_in(metadata: &ObjectMeta) -> Option<bool> {
    is_on(metadata.annotations.as_ref()?.get(AUTO_RESTART)?)
}

async fn read_metadata(
    client: &Client,
    namespace: &str,
    owner: &OwnerReference,
) -> Option<ObjectMeta> {
    let (group, version) = owner.api_version.split_once('/')?;
    if ![group, version, &owner.name]
        .into_iter()
        .all(is_safe_in_path)
    {
        return None;
    }
    let kind = GroupVersionKind::gvk(group, version, &owner.kind);
    let (resource, _) = discovery::pinned_kind(client, &kind).await.ok()?;
    let api = Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &resource);
    Some(api.get_metadata(&owner.name).await.ok()?.metadata)
}
