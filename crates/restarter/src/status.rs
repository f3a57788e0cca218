//! What the restarter tells `op-injector check`, as JSON at `/status`.

use serde::{Deserialize, Serialize};

use crate::usage::ObjectKey;

/// The limit applies to each namespace by itself, so that one team's findings cannot hide another's.
/// It also applies to faults and to warnings separately.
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

    pub(crate) fn for_namespace(namespace: &str, message: String) -> Self {
        Self {
            namespace: Some(namespace.into()),
            message,
        }
    }

    pub(crate) fn for_workload(workload: &ObjectKey, message: &str) -> Self {
        Self::for_namespace(&workload.namespace, format!("{workload}: {message}"))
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

/// Only the latest run of findings is counted, so that adding one takes constant time. A survey
/// gives most of its findings in the order of their namespaces.
fn push_within_limit(findings: &mut Vec<StatusFinding>, mut finding: StatusFinding) {
    let of_same_namespace = findings
        .iter()
        .rev()
        .take_while(|earlier| earlier.namespace == finding.namespace);
    match of_same_namespace.count() {
        ..MAX_FINDINGS => findings.push(finding),
        MAX_FINDINGS => {
            finding.message = "more findings are left out; see the restarter's log".into();
            findings.push(finding);
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::{ObjectKey, Status, StatusFinding};

    #[test]
    fn one_namespace_s_findings_neither_hide_nor_reach_another_s() {
        let mut status = Status::default();
        for namespace in ["noisy"; 100].into_iter().chain(["quiet"]) {
            let workload = ObjectKey {
                namespace: namespace.into(),
                kind: "Deployment".into(),
                name: "app".into(),
            };
            status.add_fault(StatusFinding::for_workload(&workload, "it is stuck"));
        }
        let faults = status.faults.iter();
        let namespaces: Vec<_> = faults.map(|fault| fault.namespace.as_deref()).collect();
        assert_eq!(namespaces[..21], [Some("noisy"); 21]);
        assert_eq!(namespaces[21..], [Some("quiet")]);
    }
}
