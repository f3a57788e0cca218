//! Asks each pod's sidecars which versions its refreshed files hold now.

use std::time::Duration;

use futures::StreamExt;
use kube::{Api, Client};
use op_contract::pod_output;
use op_contract::receipt::Receipt;
use op_restarter::usage::{Inventory, ObjectKey, PodDigest};

use crate::cli::sidecar_log;

const LOGS_AT_ONCE: usize = 16;
/// A log comes from the pod's node, which may be down.
const LOG_TIMEOUT: Duration = Duration::from_secs(10);

/// A pod stays as it is unless all its sidecars have given a whole report.
pub async fn add_reports(client: &Client, inventory: &mut Inventory) {
    let pods = inventory.pods.iter_mut();
    futures::stream::iter(pods.filter(|(_, pod)| !pod.unread_sidecars.is_empty()))
        .for_each_concurrent(LOGS_AT_ONCE, |(key, pod)| add_report(client, key, pod))
        .await;
}

async fn add_report(client: &Client, key: &ObjectKey, pod: &mut PodDigest) {
    let Some(reported) = read_receipts(client, key, &pod.unread_sidecars).await else {
        return;
    };
    for receipt in &mut pod.receipts {
        receipt.entries.retain(|entry| !entry.is_refreshed);
    }
    pod.receipts.extend(reported);
    pod.unread_sidecars.clear();
}

async fn read_receipts(
    client: &Client,
    pod: &ObjectKey,
    sidecars: &[String],
) -> Option<Vec<Receipt>> {
    let api = Api::namespaced(client.clone(), &pod.namespace);
    let mut receipts = Vec::new();
    for sidecar in sidecars {
        let log = sidecar_log::read(&api, &pod.name, sidecar);
        let log = tokio::time::timeout(LOG_TIMEOUT, log).await.ok()?.ok()?;
        for container in pod_output::refresh_report(&log)? {
            receipts.push(container.decode_receipt().filter(|read| !read.is_partial)?);
        }
    }
    Some(receipts)
}
