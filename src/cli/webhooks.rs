//! Finds our webhooks in a cluster, and sends pods through them as dry runs.

use std::collections::BTreeMap;

use k8s_openapi::api::admissionregistration::v1::{MutatingWebhook, MutatingWebhookConfiguration};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Pod};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::{Api, ListParams, PostParams};
use kube::core::{Request, Selector, SelectorExt};
use kube::{Client, Resource, ResourceExt};
use op_contract::gateway::config_map::Data;
use op_core::message::WARNING_PREFIX;
use op_core::settings::Defaults;
use serde_json::{Value, json};

use super::flags::DEFAULTS_VARIABLE;

pub const WEBHOOK_NAME: &str = "inject.op-injector.internal";
/// The image of a pod that is only ever sent as a dry run.
pub const DRY_RUN_IMAGE: &str = "localhost/never-pulled:1";

pub struct InstalledWebhook {
    /// The name of the `MutatingWebhookConfiguration`, which is also the install's name.
    pub install_name: String,
    pub webhook: MutatingWebhook,
}

impl InstalledWebhook {
    /// Whether the API server calls this webhook for pods in the namespace.
    pub fn selects(&self, namespace: &Namespace) -> bool {
        selects(self.webhook.namespace_selector.as_ref(), namespace.labels())
    }

    /// The [`server_variables`] of this install, if the user may read its Deployment.
    pub async fn read_variables(&self, client: &Client) -> Option<BTreeMap<String, String>> {
        let service = self.webhook.client_config.service.as_ref()?;
        let api = Api::<Deployment>::namespaced(client.clone(), &service.namespace);
        let deployment = api.get(&service.name).await.ok()?;
        Some(server_variables(Some(deployment)))
    }

    /// The data of the gateway's `ConfigMap`. Returns `None` if the install has no gateway.
    pub async fn read_gateway_data(&self, client: &Client) -> kube::Result<Option<Data>> {
        let Some(service) = &self.webhook.client_config.service else {
            return Ok(None);
        };
        let api = Api::<ConfigMap>::namespaced(client.clone(), &service.namespace);
        let object = api.get_opt(&format!("{}-gateway", service.name)).await?;
        Ok(object.map(|object| object.data.unwrap_or_default()))
    }
}

/// The webhook of each install, or only the webhook of the install that has this name.
pub async fn find(
    client: &Client,
    install_name: Option<&str>,
) -> kube::Result<Vec<InstalledWebhook>> {
    let api: Api<MutatingWebhookConfiguration> = Api::all(client.clone());
    let configurations = match install_name {
        Some(name) => Vec::from_iter(api.get_opt(name).await?),
        None => api.list(&ListParams::default()).await?.items,
    };
    Ok(configurations.into_iter().filter_map(our_webhook).collect())
}

fn our_webhook(configuration: MutatingWebhookConfiguration) -> Option<InstalledWebhook> {
    let install_name = configuration.name_any();
    let webhook = configuration
        .webhooks?
        .into_iter()
        .find(|webhook| webhook.name == WEBHOOK_NAME)?;
    Some(InstalledWebhook {
        install_name,
        webhook,
    })
}

/// The environment of the webhook's server. The chart passes all its values that way.
pub fn server_variables(deployment: Option<Deployment>) -> BTreeMap<String, String> {
    let pod = deployment.and_then(|deployment| deployment.spec?.template.spec);
    let mut variables = BTreeMap::new();
    for container in pod.unwrap_or_default().containers {
        for entry in container.env.unwrap_or_default() {
            if let Some(value) = entry.value {
                // The kubelet turns `$$` into `$`.
                variables.insert(entry.name, value.replace("$$", "$"));
            }
        }
    }
    variables
}

/// The chart's `defaults`, from the [`server_variables`].
pub fn chart_defaults(variables: &BTreeMap<String, String>) -> Defaults {
    let json = variables.get(DEFAULTS_VARIABLE).map_or("", String::as_str);
    let by_name: BTreeMap<String, String> = serde_json::from_str(json).unwrap_or_default();
    Defaults::from_names(by_name)
}

/// A webhook without a selector matches every object.
pub fn selects(selector: Option<&LabelSelector>, labels: &BTreeMap<String, String>) -> bool {
    selector.is_none_or(|selector| {
        Selector::try_from(selector.clone()).is_ok_and(|selector| selector.matches(labels))
    })
}

/// Labels with which a pod matches the webhook's object selector.
pub fn selected_labels(webhook: &MutatingWebhook) -> BTreeMap<String, String> {
    let selector = webhook.object_selector.clone().unwrap_or_default();
    let mut labels = selector.match_labels.unwrap_or_default();
    for rule in selector.match_expressions.unwrap_or_default() {
        if rule.operator == "In" || rule.operator == "Exists" {
            let first_value = rule.values.into_iter().flatten().next();
            labels
                .entry(rule.key)
                .or_insert(first_value.unwrap_or_default());
        }
    }
    labels
}

/// A container's security context that passes Pod Security `restricted`.
pub fn restricted_security_context() -> Value {
    json!({
        "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]},
        "readOnlyRootFilesystem": true,
        "runAsNonRoot": true,
        "seccompProfile": {"type": "RuntimeDefault"},
    })
}

pub enum DryRun {
    Admitted {
        /// The pod as the API server would store it.
        pod: Value,
        warnings: ResponseWarnings,
    },
    Refused {
        message: String,
        warnings: ResponseWarnings,
    },
}

/// The warnings of all webhooks and policies, each as its header has it.
pub struct ResponseWarnings(Vec<String>);

impl ResponseWarnings {
    pub fn headers(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    /// The text of our webhook's last warning.
    pub fn last_of_ours(&self) -> Option<String> {
        self.headers().filter_map(our_warning).last()
    }
}

/// An error means that the API server gave no answer.
pub async fn dry_run(client: &Client, namespace: &str, pod: &Value) -> anyhow::Result<DryRun> {
    let params = PostParams {
        dry_run: true,
        field_manager: None,
    };
    // The typed client would drop the response's headers, which hold the warnings.
    let request = Request::new(Pod::url_path(&(), Some(namespace)))
        .create(&params, pod.to_string().into_bytes())?;
    let response = client.send(request.map(Into::into)).await?;
    let headers = response.headers().get_all("warning").iter();
    let texts = headers.map(|header| String::from_utf8_lossy(header.as_bytes()).into_owned());
    let warnings = ResponseWarnings(texts.collect());
    let answer: Value = serde_json::from_slice(&response.into_body().collect_bytes().await?)?;
    if answer["kind"] == "Status"
        && let Some(message) = answer["message"].as_str()
    {
        return Ok(DryRun::Refused {
            message: message.to_owned(),
            warnings,
        });
    }
    Ok(DryRun::Admitted {
        pod: answer,
        warnings,
    })
}

/// The text in a header of the form `299 - "op-injector: TEXT"`. The text is only shown, and no
/// decision depends on its words.
fn our_warning(header: &str) -> Option<String> {
    let (_, quoted) = header.split_once(WARNING_PREFIX)?;
    Some(quoted.strip_suffix('"')?.replace("\\\"", "\""))
}
