//! Finds our webhooks in a cluster, and sends pods through them as dry runs.

use std::collections::BTreeMap;

use k8s_openapi::api::admissionregistration::v1::{MutatingWebhook, MutatingWebhookConfiguration};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::{Api, ListParams, PostParams};
use kube::core::{Request, Selector, SelectorExt};
use kube::{Client, Resource, ResourceExt};
use serde_json::{Value, json};

pub const WEBHOOK: &str = "inject.op-injector.internal";
/// For a pod that is only ever a dry run.
pub const NO_IMAGE: &str = "localhost/never-pulled:1";

/// Each install's name and webhook, or only those of the install `name`.
pub async fn find(
    client: &Client,
    name: Option<&str>,
) -> kube::Result<Vec<(String, MutatingWebhook)>> {
    let api: Api<MutatingWebhookConfiguration> = Api::all(client.clone());
    let found = match name {
        Some(name) => Vec::from_iter(api.get_opt(name).await?),
        None => api.list(&ListParams::default()).await?.items,
    };
    let ours = |configuration: MutatingWebhookConfiguration| {
        Some((
            configuration.name_any(),
            configuration
                .webhooks?
                .into_iter()
                .find(|hook| hook.name == WEBHOOK)?,
        ))
    };
    Ok(found.into_iter().filter_map(ours).collect())
}

/// The chart configures the server through its environment.
pub fn server_variables(deployment: Option<Deployment>) -> BTreeMap<String, String> {
    let containers = deployment
        .and_then(|deployment| deployment.spec?.template.spec)
        .into_iter()
        .flat_map(|pod| pod.containers);
    containers
        .filter_map(|container| container.env)
        .flatten()
        .filter_map(|entry| Some((entry.name, entry.value?.replace("$$", "$"))))
        .collect()
}

pub fn matches(selector: Option<&LabelSelector>, labels: &BTreeMap<String, String>) -> bool {
    selector.is_none_or(|selector| {
        Selector::try_from(selector.clone()).is_ok_and(|selector| selector.matches(labels))
    })
}

/// Labels that get a pod past the webhook's object selector.
pub fn selected_labels(webhook: &MutatingWebhook) -> BTreeMap<String, String> {
    let selector = webhook.object_selector.clone().unwrap_or_default();
    let mut labels: BTreeMap<String, String> = selector.match_labels.unwrap_or_default();
    for rule in selector
        .match_expressions
        .into_iter()
        .flatten()
        .filter(|rule| rule.operator == "In" || rule.operator == "Exists")
    {
        labels
            .entry(rule.key)
            .or_insert_with(|| rule.values.into_iter().flatten().next().unwrap_or_default());
    }
    labels
}

/// A container's security context that passes Pod Security `restricted`.
pub fn restricted() -> Value {
    json!({
        "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]},
        "readOnlyRootFilesystem": true,
        "runAsNonRoot": true,
        "seccompProfile": {"type": "RuntimeDefault"},
    })
}

pub struct DryRun {
    /// The pod as it would be stored, or the message of the refusal.
    pub outcome: Result<Value, String>,
    /// Ours only.
    pub warnings: Vec<String>,
}

pub async fn dry_run(client: &Client, namespace: &str, pod: &Value) -> anyhow::Result<DryRun> {
    let dry_run = PostParams {
        dry_run: true,
        field_manager: None,
    };
    let request = Request::new(Pod::url_path(&(), Some(namespace)))
        .create(&dry_run, pod.to_string().into_bytes())?;
    let response = client.send(request.map(Into::into)).await?;
    let ours = |header: &str| {
        Some(
            header
                .split_once("op-injector: ")?
                .1
                .strip_suffix('"')?
                .replace("\\\"", "\""),
        )
    };
    let headers = response.headers().get_all("warning");
    let warnings = headers
        .iter()
        .filter_map(|header| ours(&String::from_utf8_lossy(header.as_bytes())))
        .collect();
    let answer: Value = serde_json::from_slice(&response.into_body().collect_bytes().await?)?;
    let outcome = match answer["message"]
        .as_str()
        .filter(|_| answer["kind"] == "Status")
    {
        Some(message) => Err(message.to_owned()),
        None => Ok(answer),
    };
    Ok(DryRun { outcome, warnings })
}
