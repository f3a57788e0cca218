//! Sends a dry-run pod through the API server, which is the one judge of reachability and trust.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Namespace, Pod};
use kube::api::PostParams;
use kube::core::Request;
use kube::{Client, Resource, ResourceExt};
use serde_json::{Value, json};

use super::install::{Install, WEBHOOK};
use super::report::{Report, Status};
use crate::inject::settings::{DOMAIN, INJECT};

/// The test pod asks for this variable. `status` would prove nothing, as the old injector writes it too.
const MARK: &str = "OP_INJECTOR_CHECK";
const TRUSTED: &str = "the API server trusts the injector's certificate";

pub async fn check(client: &Client, install: &Install, candidates: &[Namespace], report: &mut Report) {
    let mut obstacle = "the webhook's namespace selector leaves no namespace to try".to_owned();
    for namespace in candidates {
        let name = namespace.name_any();
        let (answer, was_warned) = match create(client, &name, &test_pod(install)).await {
            Ok(outcome) => outcome,
            Err(error) => {
                return report.add(Status::Fault, "dry-run", format_args!("cannot ask the API server: {error:#}"));
            }
        };
        let unserved = install.why_unserved(namespace);
        match answer["message"].as_str().filter(|_| answer["kind"] == "Status") {
            Some(message) if !message.contains(WEBHOOK) && message.contains("failed calling webhook") => {
                return report.add(
                    Status::Fault,
                    "dry-run",
                    format_args!("another webhook blocks pods in namespace \"{name}\": {message}"),
                );
            }
            Some(message) if !message.contains(WEBHOOK) => {
                obstacle = format!("the test pod was refused for another reason: {message}");
            }
            Some(message) if message.contains("x509") || message.contains("root certificates") => {
                return report.add(
                    Status::Fault,
                    "trust",
                    format_args!("caBundle does not trust the injector's certificate: {message}"),
                );
            }
            Some(message) => {
                return report.add(
                    Status::Fault,
                    "dry-run",
                    format_args!("a pod in namespace \"{name}\" is refused: {message}"),
                );
            }
            None if answer["spec"]["containers"].to_string().contains(MARK) => {
                report.add(Status::Ok, "trust", TRUSTED);
                return report.add(
                    Status::Ok,
                    "dry-run",
                    format_args!("a pod in namespace \"{name}\" comes back injected"),
                );
            }
            None if was_warned && unserved.is_some() => {
                report.add(Status::Ok, "trust", TRUSTED);
                return report.add(
                    Status::Warning,
                    "dry-run",
                    format_args!("the injector answers, but injected nothing: {}", unserved.unwrap_or_default()),
                );
            }
            None => {
                let causes = "check webhook.matchConditions; under failurePolicy Ignore, a failed call looks the same";
                return report.add(
                    Status::Fault,
                    "dry-run",
                    format_args!("a pod in namespace \"{name}\" comes back without injection; {causes}"),
                );
            }
        }
    }
    report.add(Status::Warning, "dry-run", format_args!("not checked: {obstacle}"));
}

/// The API server's answer, and whether it carries a warning of ours.
async fn create(client: &Client, namespace: &str, pod: &Value) -> anyhow::Result<(Value, bool)> {
    let dry_run = PostParams { dry_run: true, field_manager: None };
    let request = Request::new(Pod::url_path(&(), Some(namespace))).create(&dry_run, pod.to_string().into_bytes())?;
    let response = client.send(request.map(Into::into)).await?;
    let was_warned = response
        .headers()
        .get_all("warning")
        .iter()
        .any(|warning| warning.to_str().is_ok_and(|text| text.contains("op-injector: ")));
    Ok((serde_json::from_slice(&response.into_body().collect_bytes().await?)?, was_warned))
}

/// Passes Pod Security `restricted`, quotas that ask for limits, and the webhook's object selector.
fn test_pod(install: &Install) -> Value {
    let selector = install.webhook.object_selector.clone().unwrap_or_default();
    let mut labels: BTreeMap<String, String> = selector.match_labels.unwrap_or_default();
    for rule in selector
        .match_expressions
        .into_iter()
        .flatten()
        .filter(|rule| rule.operator == "In" || rule.operator == "Exists")
    {
        labels.entry(rule.key).or_insert_with(|| rule.values.into_iter().flatten().next().unwrap_or_default());
    }
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"generateName": "op-injector-check-", "labels": labels, "annotations": {INJECT: "app", format!("{DOMAIN}/env.{MARK}"): "1"}},
        "spec": {"containers": [{
            "name": "app",
            "image": "localhost/never-pulled:1",
            "command": ["/app"],
            "resources": {"limits": {"cpu": "100m", "memory": "128Mi"}},
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "capabilities": {"drop": ["ALL"]},
                "runAsNonRoot": true,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
        }]},
    })
}
