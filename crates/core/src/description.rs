//! What the webhook tells `op-injector check` about the chart's values.
//!
//! A tenant may not read the webhook's Deployment, but may create pods. So `check` sends a dry-run
//! pod with the annotation [`DESCRIPTION`], and the webhook fills that annotation in.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::gateway::RuleCoverage;

pub const DESCRIPTION: &str = "op-injector.internal/description";

/// The chart's values as they apply to one namespace. Nothing here names another namespace.
#[derive(Serialize, Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub struct InstallDescription {
    /// The chart's `defaults`, which every injected pod gets anyway.
    pub defaults: BTreeMap<String, String>,
    pub needs_opt_in: bool,
    pub has_restarter: bool,
    pub gateway: RuleCoverage,
}
