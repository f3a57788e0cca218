//! Writes into the gateway's `ConfigMap` what others need from the gateway: how to reach and trust
//! it, and the last rules that were valid.

use anyhow::{Context, Result};
use futures::stream::BoxStream;
use k8s_openapi::api::core::v1::{ConfigMap, Service};
use kube::api::{Api, Patch};
use op_contract::gateway::config_map::{self, Data, ENDPOINT, LAST_GOOD_RULES, RULES};
use op_contract::gateway::{GatewayEndpoint, service_host};
use op_runtime::tls::shared_ca::{CaPublisher, SharedCa, patch_params, watch_for_changes};
use serde_json::json;

pub struct ConfigMapPublisher {
    /// The name of the `ConfigMap` and of the Service.
    name: String,
    host: String,
    config_maps: Api<ConfigMap>,
    services: Api<Service>,
}

impl ConfigMapPublisher {
    pub fn new(client: kube::Client, name: String) -> Self {
        Self {
            host: service_host(&name, client.default_namespace()),
            name,
            config_maps: Api::default_namespaced(client.clone()),
            services: Api::default_namespaced(client),
        }
    }

    async fn endpoint(&self, ca: &SharedCa, data: &Data) -> Result<GatewayEndpoint> {
        let service = self.services.get(&self.name).await;
        let service = service.with_context(|| format!("cannot read Service {}", self.name))?;
        let spec = service.spec.unwrap_or_default();
        let port = spec.ports.iter().flatten().next().map(|port| port.port);
        let published = config_map::read_endpoint(data).unwrap_or_default().ca;
        Ok(GatewayEndpoint {
            host: self.host.clone(),
            port: port.context("the Service has no port")?.try_into()?,
            address: spec.cluster_ip.and_then(|address| address.parse().ok()),
            ca: ca.next_bundle(published.as_bytes()).unwrap_or(published),
        })
    }
}

impl CaPublisher for ConfigMapPublisher {
    fn changes(&self) -> BoxStream<'static, ()> {
        watch_for_changes(&self.config_maps, &self.name)
    }

    async fn sync(&self, ca: &mut SharedCa) -> Result<()> {
        // The Secret has no owner, because running pods need the same CA after a reinstall.
        ca.sync_secret(None).await?;
        let name = &self.name;
        let object = self.config_maps.get(name).await;
        let object = object.with_context(|| format!("cannot read ConfigMap {name}"))?;
        let data = object.data.unwrap_or_default();

        let endpoint = serde_json::to_string(&self.endpoint(ca, &data).await?)?;
        let mut changes = Data::from([(ENDPOINT.into(), endpoint)]);
        if config_map::read_rules(&data).error.is_none() {
            changes.insert(LAST_GOOD_RULES.into(), data[RULES].clone());
        }
        changes.retain(|key, text| data.get(key) != Some(text));
        if !changes.is_empty() {
            let patch = Patch::Merge(json!({
                "metadata": {"resourceVersion": object.metadata.resource_version},
                "data": changes,
            }));
            let outcome = self.config_maps.patch(name, &patch_params(), &patch).await;
            outcome.with_context(|| format!("cannot write ConfigMap {name}"))?;
        }
        ca.mark_published();
        Ok(())
    }
}
