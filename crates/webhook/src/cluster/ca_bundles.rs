//! `tls.mode: self`: publishes our CAs in the `caBundle` fields of our webhook configurations.

use std::fmt::Debug;

use anyhow::{Context, Result};
use futures::stream::{self, BoxStream, StreamExt};
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhook, MutatingWebhookConfiguration, ValidatingWebhook,
    ValidatingWebhookConfiguration, WebhookClientConfig,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::api::{Api, Patch};
use kube::{Client, Resource};
use op_runtime::tls::shared_ca::{CaPublisher, SharedCa, patch_params, watch_for_changes};
use serde::de::DeserializeOwned;
use serde_json::json;

pub struct WebhookConfigurations {
    /// The name of the mutating configuration, and of the validating one if that exists.
    name: String,
    mutating: Api<MutatingWebhookConfiguration>,
    validating: Api<ValidatingWebhookConfiguration>,
}

impl WebhookConfigurations {
    pub fn new(client: Client, name: String) -> Self {
        Self {
            name,
            mutating: Api::all(client.clone()),
            validating: Api::all(client),
        }
    }

    /// Patches the bundles that are out of date, and no other field. `webhooks` gives the name and
    /// client configuration of each webhook in the configuration.
    async fn publish<'a, K: Clone + DeserializeOwned + Debug>(
        &self,
        ca: &SharedCa,
        api: &Api<K>,
        metadata: &ObjectMeta,
        webhooks: impl Iterator<Item = (&'a str, &'a WebhookClientConfig)>,
    ) -> Result<()> {
        let mut changed = Vec::new();
        for (name, client_config) in webhooks {
            let published = client_config.ca_bundle.as_ref();
            if let Some(bundle) = ca.next_bundle(published.map_or(&[], |bundle| &bundle.0)) {
                let bundle = ByteString(bundle.into_bytes());
                changed.push(json!({"name": name, "clientConfig": {"caBundle": bundle}}));
            }
        }
        let Some(first) = changed.first() else {
            return Ok(());
        };
        let patch = Patch::Strategic(json!({
            "metadata": {"resourceVersion": metadata.resource_version},
            "webhooks": changed,
        }));
        api.patch(&self.name, &patch_params(), &patch)
            .await
            .context("cannot publish caBundle")?;
        tracing::info!(webhook = first["name"].as_str(), "published caBundle");
        Ok(())
    }
}

impl CaPublisher for WebhookConfigurations {
    fn changes(&self) -> BoxStream<'static, ()> {
        let mutating = watch_for_changes(&self.mutating, &self.name);
        let validating = watch_for_changes(&self.validating, &self.name);
        stream::select(mutating, validating).boxed()
    }

    async fn sync(&self, ca: &mut SharedCa) -> Result<()> {
        let name = &self.name;
        let mutating = self.mutating.get(name).await;
        let mutating =
            mutating.with_context(|| format!("cannot read webhook configuration {name}"))?;
        // An error about the Secret is returned last. A bundle that someone has reset must be put
        // back even while the Secret cannot be written.
        let secret_outcome = ca.sync_secret(mutating.owner_ref(&())).await;

        let webhooks = mutating.webhooks.as_deref().unwrap_or_default().iter();
        let webhooks = webhooks.map(mutating_entry);
        self.publish(ca, &self.mutating, &mutating.metadata, webhooks)
            .await?;
        // The validating webhook only warns, so signing does not wait for it.
        ca.mark_published();

        if let Some(validating) = self.validating.get_opt(name).await? {
            let webhooks = validating.webhooks.as_deref().unwrap_or_default().iter();
            let webhooks = webhooks.map(validating_entry);
            self.publish(ca, &self.validating, &validating.metadata, webhooks)
                .await?;
        }
        secret_outcome
    }
}

fn mutating_entry(webhook: &MutatingWebhook) -> (&str, &WebhookClientConfig) {
    (&webhook.name, &webhook.client_config)
}

fn validating_entry(webhook: &ValidatingWebhook) -> (&str, &WebhookClientConfig) {
    (&webhook.name, &webhook.client_config)
}
