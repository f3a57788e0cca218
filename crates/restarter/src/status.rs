//! What the restarter tells `op-injector check`, at `/status`.

use serde::{Deserialize, Serialize};

use crate::usage::Key;

const MOST_FINDINGS: usize = 20;

#[derive(Serialize, Deserialize, Clone, Default)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    /// Whether the counts are known yet.
    pub has_polled: bool,
    pub restartable_workloads: usize,
    pub stale_workloads: usize,
    /// Each keeps a workload that has opted in from being restarted.
    pub faults: Vec<Finding>,
    pub warnings: Vec<Finding>,
}

#[derive(Serialize, Deserialize, Clone)]
pub struct Finding {
    /// If it concerns only one.
    pub namespace: Option<String>,
    pub message: String,
}

impl Status {
    pub fn add(&mut self, is_fault: bool, message: String) {
        self.push(
            is_fault,
            Finding {
                namespace: None,
                message,
            },
        );
    }

    pub fn add_about(&mut self, workload: &Key, is_fault: bool, message: &str) {
        let namespace = Some(workload.namespace.clone());
        self.push(
            is_fault,
            Finding {
                namespace,
                message: format!("{workload}: {message}"),
            },
        );
    }

    fn push(&mut self, is_fault: bool, finding: Finding) {
        let findings = if is_fault {
            &mut self.faults
        } else {
            &mut self.warnings
        };
        match findings.len() {
            ..MOST_FINDINGS => findings.push(finding),
            MOST_FINDINGS => {
                let message = "more findings are left out; see the restarter's log".into();
                findings.push(Finding {
                    namespace: None,
                    message,
                });
            }
            _ => {}
        }
    }
}
