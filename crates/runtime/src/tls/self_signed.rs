//! `tls.mode: self`: replicas share CAs through a Secret, by compare-and-swap and with no leader.
//! Each publishes them in the webhook configurations and signs its own leaf.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use futures::stream::{self, BoxStream, StreamExt};
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration, WebhookClientConfig,
};
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::api::{Api, Patch, PatchParams};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Client, Resource};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::authority::{Authority, Root};
use super::identity::Serving;
use super::{rotation, stored};
use crate::metrics::Metrics;

const LEAF_LIFETIME: Duration = Duration::from_hours(24);
const LEAF_RENEWAL: Duration = Duration::from_hours(1);
const RETRY_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_ROUND: Duration = Duration::from_secs(10);
const FIELD_MANAGER: &str = "op-injector";

pub struct Config {
    pub namespace: String,
    /// Of the Service, the mutating configuration and, if there is one, the validating one.
    pub name: String,
    pub ca_lifetime: Duration,
}

pub struct Keeper {
    config: Config,
    secrets: Api<Secret>,
    secret_name: String,
    mutating: Api<MutatingWebhookConfiguration>,
    validating: Api<ValidatingWebhookConfiguration>,
    serving: Arc<Serving>,
    /// As last read. A lost Secret is restored from these.
    authorities: Vec<Authority>,
    secret_metadata: ObjectMeta,
    published_since: Vec<(Root, SystemTime)>,
    /// With the time at which it signed the current leaf.
    signer: Option<(Authority, SystemTime)>,
}

impl Keeper {
    pub fn new(config: Config, client: Client, serving: Arc<Serving>) -> Self {
        Self {
            secrets: Api::namespaced(client.clone(), &config.namespace),
            secret_name: format!("{}-ca", config.name),
            mutating: Api::all(client.clone()),
            validating: Api::all(client),
            config,
            serving,
            authorities: Vec::new(),
            secret_metadata: ObjectMeta::default(),
            published_since: Vec::new(),
            signer: None,
        }
    }

    pub async fn run(mut self, metrics: &Metrics) {
        let name = &self.config.name;
        let watches = [
            changes(&self.secrets, &self.secret_name),
            changes(&self.mutating, name),
            changes(&self.validating, name),
        ];
        let mut changes = stream::select_all(watches).ready_chunks(16);
        // Timers stand still while a machine is suspended, so the wall clock is read often.
        let tick =
            (rotation::settling_time(self.config.ca_lifetime) / 4).min(Duration::from_secs(10));
        loop {
            let shared = tokio::time::timeout(LONGEST_ROUND, self.share())
                .await
                .context("the API server did not answer")
                .flatten();
            // Leaves are renewed even while the API server cannot be reached.
            match self.sign().and(shared) {
                Ok(()) => drop(tokio::time::timeout(tick, changes.next()).await),
                Err(error) if is_conflict(&error) => tokio::time::sleep(RETRY_PAUSE / 20).await,
                Err(error) => {
                    tracing::warn!(error = format!("{error:#}"), "cannot keep the CA");
                    metrics.certificate_errors.inc();
                    tokio::time::sleep(RETRY_PAUSE).await;
                }
            }
        }
    }

    async fn share(&mut self) -> Result<()> {
        let name = self.config.name.clone();
        let mutating = self
            .mutating
            .get(&name)
            .await
            .with_context(|| format!("cannot read webhook configuration {name}"))?;
        // A Secret that cannot be written must not keep a reset bundle from being put back.
        let stored = self
            .store(mutating.owner_ref(&()))
            .await
            .with_context(|| format!("Secret {}", self.secret_name));

        let hooks = mutating
            .webhooks
            .iter()
            .flatten()
            .map(|hook| (&*hook.name, &hook.client_config));
        self.publish(&self.mutating, &mutating.metadata, hooks)
            .await?;
        let now = SystemTime::now();
        self.published_since.retain(|(root, _)| root.expires > now);
        for Authority { root, .. } in &self.authorities {
            if root.expires > now && !self.published_since.iter().any(|(known, _)| known == root) {
                self.published_since.push((root.clone(), now));
            }
        }

        if let Some(validating) = self.validating.get_opt(&name).await? {
            let hooks = validating
                .webhooks
                .iter()
                .flatten()
                .map(|hook| (&*hook.name, &hook.client_config));
            self.publish(&self.validating, &validating.metadata, hooks)
                .await?;
        }
        stored
    }

    /// Reads the Secret, and writes it if it lacks a CA with enough life left.
    async fn store(&mut self, owner: Option<OwnerReference>) -> Result<()> {
        let secret = match self.secrets.get_opt(&self.secret_name).await? {
            Some(secret) => secret,
            None => self.recreate(owner).await?,
        };
        let json = secret.data.as_ref().and_then(|data| data.get(stored::KEY));
        let found = stored::decode(json.map_or(&[], |json| &json.0))?;
        let now = SystemTime::now();
        let is_lost = found.is_empty();
        let mut authorities = if is_lost {
            self.authorities.clone()
        } else {
            found
        };
        authorities.retain(|authority| authority.root.expires > now);

        let is_due = rotation::needs_successor(
            authorities.last().map(|newest| &newest.root),
            self.config.ca_lifetime,
            now,
        );
        if is_due {
            authorities.push(Authority::generate(now, self.config.ca_lifetime)?);
        }
        if is_due || is_lost {
            let data = ByteString(stored::encode(&authorities));
            let patch = json!({"metadata": {"resourceVersion": secret.metadata.resource_version}, "data": {stored::KEY: data}});
            self.secrets
                .patch(&self.secret_name, &patch_params(), &Patch::Merge(patch))
                .await?;
            tracing::info!(
                authorities = authorities.len(),
                "{}",
                if is_due {
                    "stored a new CA"
                } else {
                    "restored the CA Secret"
                }
            );
        }
        self.authorities = authorities;
        self.secret_metadata = secret.metadata;
        Ok(())
    }

    /// RBAC cannot limit a plain create by name, but it can a server-side apply. The Secret is made
    /// empty, as an apply has no compare-and-swap. Its owner sees to it that an uninstall leaves nothing.
    async fn recreate(&self, owner: Option<OwnerReference>) -> kube::Result<Secret> {
        let metadata = ObjectMeta {
            name: Some(self.secret_name.clone()),
            labels: self.secret_metadata.labels.clone(),
            annotations: self
                .secret_metadata
                .annotations
                .clone()
                .map(|mut annotations| {
                    annotations.retain(|key, _| key.starts_with("meta.helm.sh/"));
                    annotations
                }),
            owner_references: owner.map(|owner| vec![owner]),
            ..ObjectMeta::default()
        };
        self.secrets
            .patch(
                &self.secret_name,
                &patch_params(),
                &Patch::Apply(Secret {
                    metadata,
                    ..Secret::default()
                }),
            )
            .await
    }

    /// Patches `caBundle` and nothing else.
    async fn publish<'a, K: Clone + DeserializeOwned + Debug>(
        &self,
        api: &Api<K>,
        metadata: &ObjectMeta,
        hooks: impl Iterator<Item = (&'a str, &'a WebhookClientConfig)>,
    ) -> Result<()> {
        let known = self
            .authorities
            .iter()
            .chain(self.signer.as_ref().map(|(signer, _)| signer));
        let needed: Vec<&Root> = known.map(|authority| &authority.root).collect();
        if needed.is_empty() {
            return Ok(());
        }
        let changed = hooks.filter_map(|(name, client)| {
            let published = Root::all_in(client.ca_bundle.as_ref().map_or(&[], |bundle| &bundle.0));
            let bundle: String =
                rotation::next_bundle(&published, &needed, SystemTime::now())?.iter().map(Root::pem).collect();
            Some(json!({"name": name, "clientConfig": {"caBundle": ByteString(bundle.into_bytes())}}))
        });
        let changed: Vec<_> = changed.collect();
        if !changed.is_empty() {
            let patch = json!({"metadata": {"resourceVersion": metadata.resource_version}, "webhooks": changed});
            api.patch(&self.config.name, &patch_params(), &Patch::Strategic(patch))
                .await
                .context("cannot publish caBundle")?;
            tracing::info!(webhook = changed[0]["name"].as_str(), "published caBundle");
        }
        Ok(())
    }

    /// Issues a leaf when the signer changes or the leaf has aged.
    fn sign(&mut self) -> Result<()> {
        let now = SystemTime::now();
        let since = |root: &Root| {
            self.published_since
                .iter()
                .find(|(known, _)| known == root)
                .map(|(_, since)| *since)
        };
        let candidates: Vec<_> = self
            .authorities
            .iter()
            .filter_map(|authority| Some((&authority.root, since(&authority.root)?)))
            .collect();
        let current = self.signer.as_ref().map(|(signer, _)| signer);
        let chosen = rotation::signer(
            &candidates,
            current.map(|signer| &signer.root),
            self.config.ca_lifetime,
            now,
        );
        let Some(signer) = self
            .authorities
            .iter()
            .chain(current)
            .find(|authority| Some(&authority.root) == chosen)
            .cloned()
        else {
            return Ok(());
        };
        let is_young = |signed: SystemTime| {
            now.duration_since(signed)
                .is_ok_and(|age| age < LEAF_RENEWAL)
        };
        if self
            .signer
            .as_ref()
            .is_some_and(|(current, signed)| current.root == signer.root && is_young(*signed))
        {
            return Ok(());
        }
        let name = format!("{}.{}.svc", self.config.name, self.config.namespace);
        self.serving.set(signer.issue(&[name], now, LEAF_LIFETIME)?);
        tracing::info!(ca_expires = %humantime::format_rfc3339(signer.root.expires), "signed a serving certificate");
        self.signer = Some((signer, now));
        Ok(())
    }
}

fn patch_params() -> PatchParams {
    PatchParams::apply(FIELD_MANAGER)
}

/// Another replica wrote first.
fn is_conflict(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.code == 409)
}

/// Yields whenever the object may have changed.
fn changes<K: Resource + Clone + DeserializeOwned + Debug + Send + 'static>(
    api: &Api<K>,
    name: &str,
) -> BoxStream<'static, ()> {
    let only_it = watcher::Config::default().fields(&format!("metadata.name={name}"));
    watcher(api.clone(), only_it)
        .default_backoff()
        .map(drop)
        .boxed()
}
