//! Sends a dry-run pod through the API server, which is the one judge of reachability and trust.

use k8s_openapi::api::core::v1::Namespace;
use kube::{Client, ResourceExt};
use serde_json::{Value, json};

use super::install::Install;
use super::output::{Report, Status};
use crate::cli::webhooks::{self, DryRun, NO_IMAGE, WEBHOOK};
use op_core::pod::DOMAIN;
use op_core::settings::INJECT;

/// The test pod asks for this variable. `status` would prove nothing, as the old injector writes it too.
const MARK: &str = "OP_INJECTOR_CHECK";
const TRUSTED: &str = "the API server trusts the injector's certificate";

pub async fn check(
    client: &Client,
    install: &Install,
    candidates: &[Namespace],
    report: &mut Report,
) {
    let mut obstacle = "the webhook's namespace selector leaves no namespace to try".to_owned();
    for namespace in candidates {
        let name = namespace.name_any();
        let DryRun { outcome, warnings } =
            match webhooks::dry_run(client, &name, &test_pod(install)).await {
                Ok(outcome) => outcome,
                Err(error) => {
                    return report.add(
                        Status::Fault,
                        "dry-run",
                        format_args!("cannot ask the API server: {error:#}"),
                    );
                }
            };
        let unserved = install.why_unserved(namespace);
        match outcome {
            Err(message)
                if !message.contains(WEBHOOK) && message.contains("failed calling webhook") =>
            {
                return report.add(
                    Status::Fault,
                    "dry-run",
                    format_args!("another webhook blocks pods in namespace \"{name}\": {message}"),
                );
            }
            Err(message) if !message.contains(WEBHOOK) => {
                obstacle = format!("the test pod was refused for another reason: {message}");
            }
            Err(message) if message.contains("x509") || message.contains("root certificates") => {
                return report.add(
                    Status::Fault,
                    "trust",
                    format_args!("caBundle does not trust the injector's certificate: {message}"),
                );
            }
            Err(message) => {
                return report.add(
                    Status::Fault,
                    "dry-run",
                    format_args!("a pod in namespace \"{name}\" is refused: {message}"),
                );
            }
            Ok(pod) if pod["spec"]["containers"].to_string().contains(MARK) => {
                report.add(Status::Ok, "trust", TRUSTED);
                return report.add(
                    Status::Ok,
                    "dry-run",
                    format_args!("a pod in namespace \"{name}\" comes back injected"),
                );
            }
            Ok(_) if !warnings.is_empty() && unserved.is_some() => {
                report.add(Status::Ok, "trust", TRUSTED);
                return report.add(
                    Status::Warning,
                    "dry-run",
                    format_args!(
                        "the injector answers, but injected nothing: {}",
                        unserved.unwrap_or_default()
                    ),
                );
            }
            Ok(_) => {
                let causes = "check webhook.matchConditions; under failurePolicy Ignore, a failed call looks the same";
                return report.add(
                    Status::Fault,
                    "dry-run",
                    format_args!(
                        "a pod in namespace \"{name}\" comes back without injection; {causes}"
                    ),
                );
            }
        }
    }
    report.add(
        Status::Warning,
        "dry-run",
        format_args!("not checked: {obstacle}"),
    );
}

/// Passes Pod Security `restricted`, quotas that ask for limits, and the webhook's object selector.
fn test_pod(install: &Install) -> Value {
    let labels = webhooks::selected_labels(&install.webhook);
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"generateName": "op-injector-check-", "labels": labels, "annotations": {INJECT: "app", format!("{DOMAIN}/env.{MARK}"): "1"}},
        "spec": {"containers": [{
            "name": "app",
            "image": NO_IMAGE,
            "command": ["/app"],
            "resources": {"limits": {"cpu": "100m", "memory": "128Mi"}},
            "securityContext": webhooks::restricted(),
        }]},
    })
}
