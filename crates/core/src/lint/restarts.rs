//! Warnings about an `auto-restart` that will do nothing.

use crate::message::Warnings;
use crate::pod::workload::Workload;
use crate::settings::is_requested;
use crate::settings::restarts::{AUTO_RESTART, ITEM_PATH, is_on};

const KINDS: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];

/// `has_restarter` says whether one watches the workload's namespace.
pub fn about_auto_restart(
    workload: &Workload<'_>,
    kind: &str,
    has_restarter: bool,
    warnings: &mut Warnings,
) {
    let places = || std::iter::once(&workload.pod.metadata).chain(&workload.outer);
    let nearest = |key: &str| places().find_map(|metadata| metadata.annotations.get(key));
    // Beside an `item-path`, the annotation is meant for the Operator.
    if !is_requested(&workload.pod.metadata) || nearest(ITEM_PATH).is_some() {
        return;
    }
    let fault = match nearest(AUTO_RESTART).map(is_on) {
        None if places().any(|metadata| metadata.labels.get(AUTO_RESTART).is_some()) => {
            "is not read from labels; make it an annotation"
        }
        Some(None) => "must be true or false",
        Some(Some(true)) if !KINDS.contains(&kind) => {
            "works only for a Deployment, StatefulSet or DaemonSet; remove it"
        }
        Some(Some(true)) if !has_restarter => {
            "has no effect, as no restarter watches this namespace; set the chart's restarter values"
        }
        _ => return,
    };
    warnings.add(format_args!("auto-restart {fault}"));
}
