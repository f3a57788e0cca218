//! The gateway's rules and its public certificate, from the gateway's `ConfigMap`.

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use op_contract::gateway::GatewayEndpoint;
use op_contract::gateway::config_map::{self, Data};
use op_contract::rules::Rules;
use op_core::gateway::{GatewayFacts, GatewayLocation};
use op_runtime::tasks::Tasks;

#[derive(Default)]
pub struct WatchedGateway(ArcSwapOption<GatewayState>);

#[derive(Default, Clone)]
pub(crate) struct GatewayState {
    rules: Rules,
    endpoint: Option<GatewayEndpoint>,
}

impl WatchedGateway {
    /// Starts the task that follows the `ConfigMap` of this name.
    pub fn watch(client: kube::Client, name: String, tasks: &mut Tasks) -> Arc<Self> {
        let watched = Arc::new(Self::default());
        let updated = watched.clone();
        let task = op_runtime::config_map::follow(client, name, move |data| updated.apply(data));
        tasks.spawn("watches the gateway's ConfigMap", task);
        watched
    }

    /// Returns `None` until the `ConfigMap` has been listed.
    pub(crate) fn state(&self) -> Option<Arc<GatewayState>> {
        self.0.load_full()
    }

    /// What is missing or broken in `data` stays as it was. The gateway goes on serving with its
    /// last good rules too, and it reports the fault.
    fn apply(&self, data: &Data) {
        let mut state = self.state().as_deref().cloned().unwrap_or_default();
        if let Some(rules) = config_map::read_rules(data).rules {
            state.rules = rules;
        }
        if let Some(endpoint) = config_map::read_endpoint(data) {
            state.endpoint = Some(endpoint);
        }
        self.0.store(Some(Arc::new(state)));
    }
}

impl GatewayState {
    pub fn facts<'a>(&'a self, namespace: &'a str) -> GatewayFacts<'a> {
        let location = match &self.endpoint {
            Some(endpoint) => GatewayLocation::At(endpoint),
            None => GatewayLocation::Unknown,
        };
        GatewayFacts::new(&self.rules, namespace, location)
    }
}
