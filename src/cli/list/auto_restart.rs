//! Finds the groups of pods that ask for `auto-restart`, but that the restarter cannot roll.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::Client;
use op_restarter::usage::{Inventory, PodGroup};

use crate::cli::controllers;

pub async fn is_ignored(client: &Client, inventory: &Inventory, group: &PodGroup<'_>) -> bool {
    let (None, Some(pod)) = (group.workload, group.pods.first()) else {
        return false;
    };
    let Some(owner) = &pod.owner else {
        return pod.auto_restart == Some(true);
    };
    let reference = OwnerReference {
        api_version: owner.api_version.clone(),
        kind: owner.kind.clone(),
        name: owner.name.clone(),
        ..OwnerReference::default()
    };
    let namespace = &group.key.namespace;
    match controllers::find_foreign(client, namespace, &reference).await {
        Some(controller) => pod
            .auto_restart
            .or(controller.auto_restart)
            .unwrap_or(inventory.restarts_by_default(namespace)),
        // Any other controller may be a workload that the user may not read.
        None => owner.kind == "Job" && pod.auto_restart == Some(true),
    }
}
