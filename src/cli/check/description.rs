//! Asks the webhook for the chart's values, for a user who may not read its Deployment.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Pod;
use kube::{Api, Client, ResourceExt};
use op_core::description::{DESCRIPTION, InstallDescription};
use op_core::settings::INJECT;

use super::install::Install;
use super::test_pods::{self, Labels};
use crate::cli::pages;
use crate::cli::webhooks::{self, DryRun};

const MAX_BORROWED_LABEL_SETS: usize = 3;

/// Leaves `install` as it is if no webhook answers. The later checks find out why none does.
pub async fn complete(client: &Client, namespace: &str, install: &mut Install) {
    if let Some(description) = ask(client, namespace, &install.test_pod_labels).await {
        return install.learn(description);
    }
    if install.webhook.is_some() {
        return;
    }
    // An object selector that the user cannot read may leave out a pod with no labels.
    for labels in labels_of_requesting_pods(client, namespace).await {
        if let Some(description) = ask(client, namespace, &labels).await {
            install.test_pod_labels = labels;
            return install.learn(description);
        }
    }
}

async fn ask(client: &Client, namespace: &str, labels: &Labels) -> Option<InstallDescription> {
    let question = test_pods::asking_for_description(labels);
    let Ok(DryRun::Admitted { pod, .. }) = webhooks::dry_run(client, namespace, &question).await
    else {
        return None;
    };
    serde_json::from_str(pod["metadata"]["annotations"][DESCRIPTION].as_str()?).ok()
}

async fn labels_of_requesting_pods(client: &Client, namespace: &str) -> BTreeSet<Labels> {
    let mut label_sets = BTreeSet::new();
    let pods = Api::<Pod>::namespaced(client.clone(), namespace);
    pages::for_each(&pods, |pod| {
        if pod.annotations().contains_key(INJECT) && label_sets.len() < MAX_BORROWED_LABEL_SETS {
            label_sets.insert(pod.labels().clone());
        }
    })
    .await
    .ok();
    label_sets
}
