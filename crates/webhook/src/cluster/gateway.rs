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

    /// Returns `None` until valid rules have been read. A replica is not ready until then, because
    /// it would pass over the pods of the namespaces that only a rule opts in.
    pub(crate) fn state(&self) -> Option<Arc<GatewayState>> {
        self.0.load_full()
    }

    /// What is missing or broken in `data` stays as it was. The gateway goes on serving with its
    /// last good rules too, and it reports the fault.
    fn apply(&self, data: &Data) {
        let earlier = self.state();
        let earlier = earlier.as_deref();
        let rules = config_map::read_rules(data).rules;
        let Some(rules) = rules.or_else(|| Some(earlier?.rules.clone())) else {
            return tracing::warn!("the gateway's ConfigMap is missing, or has no valid rules");
        };
        let endpoint = config_map::read_endpoint(data).or_else(|| earlier?.endpoint.clone());
        self.0
            .store(Some(Arc::new(GatewayState { rules, endpoint })));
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

#[cfg(test)]
mod tests {
    use op_contract::gateway::config_map::{Data, RULES};

    use super::WatchedGateway;

    #[test]
    fn a_missing_config_map_is_not_taken_for_an_empty_list_of_rules() {
        let watched = WatchedGateway::default();
        watched.apply(&Data::new());
        assert!(watched.state().is_none());

        let rules = r#"[{"name": "a", "namespaces": ["a"], "vaults": ["a"]}]"#;
        watched.apply(&Data::from([(RULES.into(), rules.into())]));
        watched.apply(&Data::new());
        assert!(watched.state().unwrap().rules.names_namespace("a"));
    }
}
