//! Reads the inventory from the cluster once, page by page.

use anyhow::{Context, Result};
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, StatefulSet};
use k8s_openapi::api::core::v1::{Namespace, Pod};
use kube::{Api, Client, Resource};
use op_restarter::usage::{Digest, Digested, Inventory, Table, api_in};

use crate::cli::pages;

/// Reads one namespace, or all namespaces if `namespace` is `None`.
pub async fn inventory(client: &Client, namespace: Option<&str>) -> Result<Inventory> {
    let mut inventory = pods(client, namespace).await.context("cannot list pods")?;

    let workloads = &mut inventory.workloads;
    let deployments = read_all::<Deployment, _>(api_in(client, namespace), workloads).await;
    let stateful_sets = read_all::<StatefulSet, _>(api_in(client, namespace), workloads).await;
    let daemon_sets = read_all::<DaemonSet, _>(api_in(client, namespace), workloads).await;
    let namespaces = read_namespaces(client, namespace, &mut inventory).await;

    let consequence = "auto-restart may be on where it is shown as off";
    warn_if_forbidden("Deployments", consequence, deployments)?;
    warn_if_forbidden("StatefulSets", consequence, stateful_sets)?;
    warn_if_forbidden("DaemonSets", consequence, daemon_sets)?;
    warn_if_forbidden("namespaces", consequence, namespaces)?;
    Ok(inventory)
}

/// An inventory that has only pods.
pub async fn pods(client: &Client, namespace: Option<&str>) -> kube::Result<Inventory> {
    let mut inventory = Inventory::default();
    read_all::<Pod, _>(api_in(client, namespace), &mut inventory.pods).await?;
    Ok(inventory)
}

async fn read_all<K, D>(api: Api<Digested<K, D>>, table: &mut Table<D>) -> kube::Result<()>
where
    K: Resource<DynamicType = ()> + Clone,
    D: Digest,
{
    pages::for_each(&api, |object| object.store_in(table)).await
}

/// A single namespace is read by name, because its users may have no right to list all namespaces.
async fn read_namespaces(
    client: &Client,
    namespace: Option<&str>,
    inventory: &mut Inventory,
) -> kube::Result<()> {
    let api = Api::<Digested<Namespace, _>>::all(client.clone());
    let Some(name) = namespace else {
        return read_all(api, &mut inventory.namespaces).await;
    };
    api.get(name).await?.store_in(&mut inventory.namespaces);
    Ok(())
}

/// A lack of rights is no error, so that a user who may read only pods still learns what they hold.
pub fn warn_if_forbidden(what: &str, consequence: &str, outcome: kube::Result<()>) -> Result<()> {
    match outcome {
        Err(kube::Error::Api(status)) if status.is_forbidden() => {
            eprintln!("warning: you may not read {what}, so {consequence}");
            Ok(())
        }
        outcome => outcome.with_context(|| format!("cannot read {what}")),
    }
}
