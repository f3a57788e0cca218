//! The rules that are in force, which follow the gateway's `ConfigMap`.

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use op_contract::gateway::config_map::{self, Data, RulesInForce};
use op_contract::rules::Rules;
use op_runtime::metrics::set_gauge;

use crate::metrics::Metrics;

pub struct CurrentRules {
    rules: ArcSwapOption<Rules>,
    metrics: Arc<Metrics>,
}

impl CurrentRules {
    pub fn new(metrics: Arc<Metrics>) -> Self {
        Self {
            rules: ArcSwapOption::empty(),
            metrics,
        }
    }

    /// Returns `None` until a valid list has been read.
    pub fn get(&self) -> Option<Arc<Rules>> {
        self.rules.load_full()
    }

    pub fn set(&self, rules: Rules) {
        if self.get().as_deref() != Some(&rules) {
            tracing::info!(rules = rules.all().len(), "new rules are in force");
        }
        set_gauge(&self.metrics.rules, rules.all().len());
        self.rules.store(Some(Arc::new(rules)));
    }

    /// Never returns.
    pub async fn follow(self: Arc<Self>, client: kube::Client, name: String) {
        op_runtime::config_map::follow(client, name, move |data| self.apply(data)).await;
    }

    fn apply(&self, data: &Data) {
        let RulesInForce { rules, error } = config_map::read_rules(data);
        set_gauge(&self.metrics.rules_broken, error.is_some());
        if let Some(error) = error {
            tracing::error!(%error, "the rules are broken; the last good list stays in use");
            // The ConfigMap's own copy of the last good list may be older than ours.
            if self.get().is_some() {
                return;
            }
        }
        if let Some(rules) = rules {
            self.set(rules);
        }
    }
}

#[cfg(test)]
mod tests {
    use op_contract::gateway::config_map::{Data, LAST_GOOD_RULES, RULES};

    use super::CurrentRules;

    fn list(name: &str) -> String {
        format!(r#"[{{"name": "{name}", "namespaces": ["a"], "vaults": ["a"]}}]"#)
    }

    fn apply(current: &CurrentRules, rules: &str, last_good: &str) -> Option<String> {
        let entries = [(RULES, rules), (LAST_GOOD_RULES, last_good)];
        current.apply(&Data::from(
            entries.map(|(key, text)| (key.into(), text.into())),
        ));
        Some(current.get()?.all().first()?.name.clone())
    }

    #[test]
    fn a_broken_list_leaves_the_last_good_list_in_use_and_an_empty_list_allows_nothing() {
        let current = CurrentRules::new(std::sync::Arc::default());
        assert_eq!(apply(&current, "[", ""), None);
        assert_eq!(apply(&current, "[", &list("saved")).unwrap(), "saved");
        assert_eq!(
            apply(&current, &list("new"), &list("saved")).unwrap(),
            "new"
        );
        assert_eq!(apply(&current, "[{}]", &list("saved")).unwrap(), "new");
        assert_eq!(current.metrics.rules_broken.get(), 1);
        assert_eq!(apply(&current, "[]", &list("saved")), None);
        assert_eq!(current.metrics.rules_broken.get(), 0);
    }
}
