//! Reads the inventory once, page by page.

use anyhow::{Context, Result};
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, StatefulSet};
use k8s_openapi::api::core::v1::{Namespace, Pod};
use kube::{Api, Client, Resource};

use crate::cli::pages;
use op_restarter::usage::{Digest, Inventory, Lean, Table, api_in};

/// `None` means every namespace.
pub async fn inventory(client: &Client, namespace: Option<&str>) -> Result<Inventory> {
    let mut all = Inventory::default();
    fill::<Pod, _>(api_in(client, namespace), &mut all.pods)
        .await
        .context("cannot list pods")?;
    let workloads = [
        fill::<Deployment, _>(api_in(client, namespace), &mut all.workloads).await,
        fill::<StatefulSet, _>(api_in(client, namespace), &mut all.workloads).await,
        fill::<DaemonSet, _>(api_in(client, namespace), &mut all.workloads).await,
    ];
    let namespaces = match namespace {
        Some(name) => Api::<Lean<Namespace, _>>::all(client.clone())
            .get(name)
            .await
            .map(|found| found.enter(&mut all.namespaces)),
        None => fill::<Namespace, _>(Api::all(client.clone()), &mut all.namespaces).await,
    };
    // One who may read only pods still learns what those hold.
    for (what, outcome) in ["Deployments", "StatefulSets", "DaemonSets", "namespaces"]
        .into_iter()
        .zip(workloads.into_iter().chain([namespaces]))
    {
        match outcome {
            Err(kube::Error::Api(status)) if status.is_forbidden() => {
                eprintln!(
                    "warning: you may not read {what}, so auto-restart may be on where it is shown as off"
                );
            }
            outcome => outcome.with_context(|| format!("cannot read {what}"))?,
        }
    }
    Ok(all)
}

async fn fill<K, D>(api: Api<Lean<K, D>>, table: &mut Table<D>) -> kube::Result<()>
where
    K: Resource<DynamicType = ()> + Clone,
    D: Digest,
{
    pages::for_each(&api, |object| object.enter(table)).await
}
