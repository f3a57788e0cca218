//! Learns from a dry run what the webhook would give a pod in this namespace: images, credentials and inherited
//! settings. That takes no right but to create pods there.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::api::admissionregistration::v1::MutatingWebhook;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{
    Container, EnvVar, LocalObjectReference, Namespace, Pod, PodSpec,
};
use kube::{Api, Client, ResourceExt};
use op_contract::credentials::{CONNECT_HOST, CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN};
use op_contract::reference::SCHEME;
use op_contract::spec::{CopyName, FetchSpec};
use serde_json::{Value, json};

use super::output::Verdict;
use super::trial::{Trial, Uid};
use crate::cli::flags::INIT_IMAGE_VARIABLE;
use crate::cli::tokens::{self, Token};
use crate::cli::webhooks::{self, DryRun, NO_IMAGE};
use op_contract::backend::Backend;
use op_core::names;
use op_core::pod::DOMAIN;
use op_core::settings::Mode;

/// The container that is to get the secret.
pub const APP: &str = "app";

/// What all of `verify`'s pods have in common.
pub struct Base {
    labels: BTreeMap<String, String>,
    settings: BTreeMap<String, String>,
    resources: Value,
}

pub struct Survey {
    pub base: Base,
    /// As the webhook made them. They name the two images. Without `op`, the fetch stands for both.
    pub installer: Container,
    pub fetch: Container,
    pub pull_secrets: Vec<LocalObjectReference>,
    /// As `OpenShift` does. It refuses any other uid.
    pub cluster_assigns_uids: bool,
    pub uses_connect: bool,
    pub resolver: Backend,
    pub tokens: Vec<Token>,
}

impl Base {
    pub fn container(&self, name: &str, image: &str, command: &[&str]) -> Value {
        json!({"name": name, "image": image, "command": command, "resources": self.resources, "securityContext": webhooks::restricted()})
    }

    /// With no `settings`, the pod is not injected.
    pub fn pod(&self, settings: &[(&str, &str)], app: &Value) -> Value {
        let shared = self
            .settings
            .iter()
            .filter(|_| !settings.is_empty())
            .map(|(name, value)| (&**name, &**value));
        let annotations: BTreeMap<String, &str> = shared
            .chain(settings.iter().copied())
            .map(|(name, value)| (format!("{DOMAIN}/{name}"), value))
            .collect();
        json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"generateName": "op-injector-verify-", "labels": self.labels, "annotations": annotations},
            "spec": {
                "containers": [app],
                "restartPolicy": "Never",
                "automountServiceAccountToken": false,
                "nodeSelector": {"kubernetes.io/os": "linux"},
            },
        })
    }
}

/// The inner error says why no pod can be injected here.
pub async fn take(
    client: &Client,
    namespace: &str,
    install: Option<&str>,
    mut settings: BTreeMap<String, String>,
) -> Result<Result<Survey, Verdict>> {
    let (mut labels, mut image) = (BTreeMap::new(), None);
    // Without the right to see the installs, the dry run alone must tell.
    if let Ok(mut serving) = serving_webhooks(client, namespace, install).await {
        if let Some(webhook) = serving.pop() {
            labels = webhooks::selected_labels(&webhook);
            image = init_image(client, webhook).await;
        } else if let Some(name) = install {
            let cause = format!("no install named \"{name}\" selects this namespace");
            return Ok(Err(Verdict::fault(
                cause,
                "correct --name, or leave it out",
            )));
        }
    }
    labels.insert("op-injector.internal/verify".into(), "true".into());
    // Defaults that suit the namespace's own apps may not suit these pods.
    settings.extend(
        [
            "env-file",
            "file-mode",
            "render-volumes",
            "env-from-item",
            "files-from-item",
        ]
        .map(|name| (name.into(), String::new())),
    );
    let limits = json!({"limits": {"cpu": "100m", "memory": "128Mi"}});
    let mut base = Base {
        labels,
        settings,
        resources: limits,
    };

    let attempt = async |base: &Base| {
        let app = base.container(APP, image.as_deref().unwrap_or(NO_IMAGE), &["/op-launch"]);
        webhooks::dry_run(
            client,
            namespace,
            &base.pod(&[("inject", APP), ("mode", "isolated")], &app),
        )
        .await
    };
    let DryRun {
        mut outcome,
        mut warnings,
    } = attempt(&base).await?;
    if outcome.is_err() {
        // A quota may demand limits, and a LimitRange may refuse ours and supply its own.
        base.resources = json!({});
        let second = attempt(&base).await?;
        if second.outcome.is_ok() {
            DryRun { outcome, warnings } = second;
        }
    }
    let see_check =
        format!("`op-injector check -n {namespace}` looks at the install and the namespace");
    let spec = match outcome {
        Ok(pod) => serde_json::from_value::<Pod>(pod)?.spec.unwrap_or_default(),
        Err(message) => {
            return Ok(Err(Verdict::fault(
                format!("a test pod is refused: {message}"),
                see_check,
            )));
        }
    };
    let Some(mut survey) = Survey::of(spec, base) else {
        let cause = warnings
            .pop()
            .unwrap_or("a test pod comes back without injection".into());
        return Ok(Err(Verdict::fault(cause, see_check)));
    };
    let env = app_env(&survey.fetch);
    if !survey.uses_connect && !has_variable(&env, SERVICE_ACCOUNT_TOKEN) {
        let cause = match (
            has_variable(&env, CONNECT_TOKEN),
            has_variable(&env, CONNECT_HOST),
        ) {
            (true, _) => "there is a Connect token without OP_CONNECT_HOST",
            (_, true) => "there is a Connect host without OP_CONNECT_TOKEN",
            _ => "the namespace names no 1Password credentials",
        };
        return Ok(Err(Verdict::fault(
            cause,
            "pass --service-account-secret, or --connect-secret and --connect-host",
        )));
    }
    let secrets = Api::namespaced(client.clone(), namespace);
    survey.tokens = tokens::read(&secrets, &env).await;
    Ok(Ok(survey))
}

async fn serving_webhooks(
    client: &Client,
    namespace: &str,
    install: Option<&str>,
) -> kube::Result<Vec<MutatingWebhook>> {
    let mut installs = webhooks::find(client, install).await?;
    if let Ok(namespace) = Api::<Namespace>::all(client.clone()).get(namespace).await {
        installs.retain(|(_, webhook)| {
            webhooks::matches(webhook.namespace_selector.as_ref(), namespace.labels())
        });
    }
    Ok(installs.into_iter().map(|(_, webhook)| webhook).collect())
}

/// A policy may allow only some registries, even in a dry run.
async fn init_image(client: &Client, webhook: MutatingWebhook) -> Option<String> {
    let service = webhook.client_config.service?;
    let deployment = Api::<Deployment>::namespaced(client.clone(), &service.namespace)
        .get(&service.name)
        .await;
    webhooks::server_variables(deployment.ok()).remove(INIT_IMAGE_VARIABLE)
}

fn has_variable(env: &[EnvVar], name: &str) -> bool {
    env.iter().any(|entry| entry.name == name)
}

/// The app's entries, tokens included, from the fetch's copies of them.
fn app_env(fetch: &Container) -> Vec<EnvVar> {
    let original = |copy: &EnvVar| {
        Some(EnvVar {
            name: CopyName::parse(&copy.name)?.name.into(),
            ..copy.clone()
        })
    };
    fetch.env.iter().flatten().filter_map(original).collect()
}

/// The settings by which the namespace or the chart gives every pod secrets of their own.
fn inherited_secrets(fetch: &Container) -> Vec<String> {
    let chunk = |name: &str| {
        Some(
            fetch
                .env
                .iter()
                .flatten()
                .find(|entry| entry.name == name)?
                .value
                .clone()?
                .into_bytes(),
        )
    };
    let containers = FetchSpec::from_chunks(chunk)
        .into_iter()
        .flatten()
        .flat_map(|spec| spec.containers);
    let mut settings = Vec::new();
    for files in containers.filter_map(|container| container.files) {
        settings.extend(files.references.keys().map(|name| format!("file.{name}")));
        settings.extend(
            files
                .templates
                .keys()
                .map(|name| format!("template.{name}")),
        );
    }
    let holds_reference = |entry: &EnvVar| {
        entry
            .value
            .as_ref()
            .is_some_and(|text| text.contains(SCHEME))
    };
    settings.extend(
        app_env(fetch)
            .into_iter()
            .filter(holds_reference)
            .map(|entry| format!("env.{}", entry.name)),
    );
    settings
}

impl Survey {
    fn of(injected: PodSpec, mut base: Base) -> Option<Self> {
        let helper = |name: &str| {
            injected
                .init_containers
                .iter()
                .flatten()
                .find(|helper| helper.name == name)
                .cloned()
        };
        let fetch = helper(&names::fetch_container(APP))?;
        let (resolver, installer) = match helper(names::COPY_LAUNCH) {
            Some(installer) => (Backend::Op, installer),
            None => (Backend::Connect, fetch.clone()),
        };
        // Reading those would cost more than was announced.
        base.settings.extend(
            inherited_secrets(&fetch)
                .into_iter()
                .map(|name| (name, String::new())),
        );
        let app = injected
            .containers
            .iter()
            .find(|container| container.name == APP)?;
        let app_uid = app
            .security_context
            .as_ref()
            .and_then(|context| context.run_as_user);
        Some(Self {
            cluster_assigns_uids: app_uid
                .or(injected
                    .security_context
                    .and_then(|context| context.run_as_user))
                .is_some(),
            uses_connect: [CONNECT_TOKEN, CONNECT_HOST]
                .iter()
                .all(|name| has_variable(&app_env(&fetch), name)),
            pull_secrets: injected.image_pull_secrets.unwrap_or_default(),
            tokens: Vec::new(),
            base,
            resolver,
            installer,
            fetch,
        })
    }

    pub fn summary(&self) -> String {
        let kind = if self.uses_connect {
            "a Connect token"
        } else {
            "a service account's token"
        };
        let sources: Vec<&str> = self.tokens.iter().map(|token| &*token.source).collect();
        format!(
            "pods are injected with resolver {}, and look for {kind} in {}",
            self.resolver,
            sources.join(" and ")
        )
    }

    /// Why `trial` cannot be run here.
    pub fn rules_out(&self, trial: Trial) -> Option<&'static str> {
        if self.resolver == Backend::Connect
            && matches!(trial, Trial::Version | Trial::Secret(Mode::Run, _))
        {
            return Some("resolver connect needs no op; to try op too, pass --resolver op");
        }
        (self.cluster_assigns_uids && matches!(trial, Trial::Secret(_, Uid::Unknown)))
            .then_some("the cluster assigns uids, so its own stands in for an unknown one")
    }
}
