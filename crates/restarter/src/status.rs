//! What the restarter tells `op-injector check`, as JSON at `/status`.

use serde::{Deserialize, Serialize};

use crate::usage::ObjectKey;

/// The limit applies to faults and to warnings separately.
const MAX_FINDINGS: usize = 20;

#[derive(Serialize, Deserialize, Clone, Default)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    /// True if the counts are known, which takes a successful poll and current watches.
    pub has_polled: bool,
    /// The number of workloads that have opted in to restarts.
    pub restartable_workloads: usize,
    /// The number of workloads that hold an outdated item, or have an open rollout.
    pub stale_workloads: usize,
    /// The problems that keep a workload which has opted in from being restarted.
    pub faults: Vec<StatusFinding>,
    pub warnings: Vec<StatusFinding>,
}

#[derive(Serialize, Deserialize, Clone)]
pub struct StatusFinding {
    /// This is set if the finding concerns only one namespace.
    pub namespace: Option<String>,
    pub message: String,
}

impl StatusFinding {
    pub(crate) fn cluster_wide(message: String) -> Self {
        Self {
            namespace: None,
            message,
        }
    }

    pub(crate) fn for_workload(workload: &ObjectKey, message: &str) -> Self {
        Self {
            namespace: Some(workload.namespace.clone()),
            message: format!("{workload}: {message}"),
        }
    }
}

impl Status {
    pub(crate) fn add_fault(&mut self, finding: StatusFinding) {
        push_within_limit(&mut self.faults, finding);
    }

    pub(crate) fn add_warning(&mut self, finding: StatusFinding) {
        push_within_limit(&mut self.warnings, finding);
    }
}

fn push_within_limit(findings: &mut Vec<StatusFinding>, finding: StatusFinding) {
    match findings.len() {
        ..MAX_FINDINGS => findings.push(finding),
        MAX_FINDINGS => {
            let message = "more findings are left out; see the restarter's log".into();
            findings.push(StatusFinding::cluster_wide(message));
        }
        _ => {}
    }
}
