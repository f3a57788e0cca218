//! Follows one `ConfigMap`. A mounted `ConfigMap` would show an edit only a minute or two later.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client};

use crate::api_error;
use crate::watch::{self, WatchHandler};

const READ_TIMEOUT: Duration = Duration::from_secs(5);

/// Reads a `ConfigMap` of the client's default namespace once.
pub async fn read(client: &Client, name: &str) -> kube::Result<BTreeMap<String, String>> {
    let api = Api::<ConfigMap>::default_namespaced(client.clone());
    let object = api_error::within(READ_TIMEOUT, api.get(name)).await?;
    Ok(object.data.unwrap_or_default())
}

/// Calls `on_data` after each list and each edit, and never returns. The `ConfigMap` is in the
/// client's default namespace. If it does not exist, its data is empty.
pub async fn follow(client: Client, name: String, on_data: impl FnMut(&BTreeMap<String, String>)) {
    let handler = ConfigMapWatch {
        name: name.clone(),
        listed: BTreeMap::new(),
        on_data,
    };
    watch::run_for_name(Api::default_namespaced(client), name, handler).await;
}

struct ConfigMapWatch<F> {
    name: String,
    listed: BTreeMap<String, String>,
    on_data: F,
}

impl<F: FnMut(&BTreeMap<String, String>)> WatchHandler<ConfigMap> for ConfigMapWatch<F> {
    fn on_event(&mut self, event: Event<ConfigMap>) {
        match event {
            Event::Init => self.listed.clear(),
            Event::InitApply(object) => self.listed = object.data.unwrap_or_default(),
            Event::InitDone => (self.on_data)(&self.listed),
            Event::Apply(object) => (self.on_data)(&object.data.unwrap_or_default()),
            Event::Delete(_) => (self.on_data)(&BTreeMap::new()),
        }
    }

    fn on_failure(&mut self, error: Option<watcher::Error>, retry_delay: Duration) {
        tracing::warn!(
            config_map = self.name,
            error = error.map(|error| api_error::describe(&error)),
            retry_seconds = retry_delay.as_secs(),
            "the watch of a ConfigMap failed; its last content stays in use"
        );
    }
}
