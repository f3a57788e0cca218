//! Reads which nodes a pod can be scheduled on.

use k8s_openapi::api::core::v1::{Affinity, NodeSelectorTerm};

use super::view::Pod;

impl Pod<'_> {
    /// The values that the node's `label` may have. Returns `None` if neither the node selector nor
    /// the required node affinity limits the label to a list of values.
    pub fn required_of_node(&self, label: &str) -> Option<Vec<String>> {
        if let Some(value) = self.spec.node_selector.get(label) {
            return Some(vec![value.into()]);
        }
        let json = self.spec.affinity?.get();
        // An affinity may be large, so it is decoded only if it can be about the label.
        if !json.contains(label) {
            return None;
        }
        let affinity: Affinity = serde_json::from_str(json).ok()?;
        let required = affinity
            .node_affinity?
            .required_during_scheduling_ignored_during_execution?;
        let mut values = Vec::new();
        // A node must match any one term. So if one term allows every value, there is no limit.
        for term in required.node_selector_terms {
            values.extend(values_allowed_by(term, label)?);
        }
        values.sort_unstable();
        values.dedup();
        Some(values)
    }
}

fn values_allowed_by(term: NodeSelectorTerm, label: &str) -> Option<Vec<String>> {
    let mut expressions = term.match_expressions?.into_iter();
    let expression = expressions.find(|rule| rule.key == label && rule.operator == "In")?;
    expression.values
}
