//! Whether a workload's next pod would be admitted, and get its token.

use serde_json::{Value, json};

use super::explain::{self, Stage};
use super::health;
use super::namespace::Site;
use super::output::{Report, Status};
use crate::cli::input::template_path;
use crate::cli::webhooks::{self, DryRun, WEBHOOK};
use op_core::observe::Observation;
use op_core::pod::Pod;

/// The pod that its controller would create.
pub fn next_pod(workload: &Value) -> Option<Value> {
    let template = template_path(workload)
        .ok()??
        .iter()
        .fold(workload, |value, field| &value[field]);
    let (metadata, mut spec) = (&template["metadata"], template["spec"].clone());
    for claim in workload["spec"]["volumeClaimTemplates"]
        .as_array()
        .into_iter()
        .flatten()
    {
        let name = &claim["metadata"]["name"];
        let mut volumes = spec["volumes"].as_array().cloned().unwrap_or_default();
        volumes.retain(|volume| volume["name"] != *name);
        volumes.push(json!({"name": name, "persistentVolumeClaim": {"claimName": name}}));
        spec["volumes"] = volumes.into();
    }
    let metadata = json!({"generateName": "op-injector-check-", "labels": metadata["labels"], "annotations": metadata["annotations"]});
    Some(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))
}

/// `lacks_pods` tells a quota that blocks the workload from one that its own pods have filled.
pub async fn check(site: &Site<'_>, pod: &Value, lacks_pods: bool, report: &mut Report) {
    if !explain::explain(site, &pod.to_string(), Stage::Template, report) {
        return;
    }
    // Only the webhook itself looks entrypoints up.
    let outcome = match webhooks::dry_run(site.client, &site.name(), pod).await {
        Ok(DryRun { outcome, .. }) => outcome,
        Err(error) => {
            return report.add(
                Status::Fault,
                "dry-run",
                format_args!("cannot ask the API server: {error:#}"),
            );
        }
    };
    match outcome {
        Ok(admitted) => {
            report.add(Status::Ok, "dry-run", "a new pod is admitted");
            let json = admitted.to_string();
            if let Ok(pod) = serde_json::from_str::<Pod<'_>>(&json) {
                health::check_token_secrets(site, &Observation::of(&pod), report).await;
            }
        }
        Err(message) if message.contains("cannot create resource") => {
            report.add(
                Status::Warning,
                "dry-run",
                "not checked: you may not create pods",
            );
        }
        Err(message) => {
            let level = if lacks_pods || message.contains(WEBHOOK) {
                Status::Fault
            } else {
                Status::Warning
            };
            report.add(
                level,
                "dry-run",
                format_args!("a new pod is refused: {message}"),
            );
        }
    }
}
