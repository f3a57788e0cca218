//! Warnings about a workload as a whole, such as a Deployment, rather than about its pods.

use std::collections::BTreeSet;

use op_contract::diagnostic::{Diagnostic, Location};

use super::keys::check_prefixes;
use crate::codes;
use crate::message::Warnings;
use crate::pod::workload::Workload;
use crate::settings::restarts::{AUTO_RESTART, ITEM_PATH, is_on};
use crate::settings::{Key, is_requested, on_object};

const RESTARTABLE_KINDS: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];

/// Warns of settings on a workload's own metadata, which its pods do not inherit.
pub fn about_workload(workload: &Workload<'_>, warnings: &mut Warnings) {
    // Charts often put the same annotations on the workload and on its template, which is harmless.
    let keys_on_template: BTreeSet<&str> = on_object(&workload.pod.metadata)
        .map(|setting| setting.written)
        .collect();
    for metadata in &workload.outer {
        check_prefixes(metadata, warnings);
    }
    for setting in workload.outer.iter().flat_map(on_object) {
        if setting.key == Some(Key::Status) || keys_on_template.contains(setting.written) {
            continue;
        }
        let cause = format!("{setting} has no effect on the workload");
        let remedy = format!("move it to {}.metadata", workload.path.join("."));
        warnings.push(
            Diagnostic::new(codes::MISPLACED_SETTING, cause)
                .with_remedy(remedy)
                .at(setting.location()),
        );
    }
}

/// Warns of an `auto-restart` that will do nothing. `has_restarter` says whether a restarter
/// watches the workload's namespace.
pub fn about_auto_restart(
    workload: &Workload<'_>,
    kind: &str,
    has_restarter: bool,
    warnings: &mut Warnings,
) {
    // Beside an `item-path`, the annotation is meant for 1Password's Operator.
    if !is_requested(&workload.pod.metadata) || annotation(workload, ITEM_PATH).is_some() {
        return;
    }
    if let Some(diagnostic) = check_auto_restart(workload, kind, has_restarter) {
        warnings.push(diagnostic.at(Location::Key(AUTO_RESTART.into())));
    }
}

fn check_auto_restart(
    workload: &Workload<'_>,
    kind: &str,
    has_restarter: bool,
) -> Option<Diagnostic> {
    let Some(value) = annotation(workload, AUTO_RESTART) else {
        return has_label(workload, AUTO_RESTART).then(|| {
            let cause = "auto-restart is not read from labels";
            Diagnostic::new(codes::MISPLACED_SETTING, cause).with_remedy("make it an annotation")
        });
    };
    let Some(wants_restarts) = is_on(value) else {
        let cause = "auto-restart must be true or false";
        return Some(Diagnostic::new(codes::INVALID_SETTING, cause));
    };
    if !wants_restarts {
        return None;
    }
    let (cause, remedy) = if !RESTARTABLE_KINDS.contains(&kind) {
        (
            "auto-restart works only for a Deployment, StatefulSet or DaemonSet",
            "remove it",
        )
    } else if !has_restarter {
        (
            "auto-restart has no effect, as no restarter watches this namespace",
            "set the chart's restarter values",
        )
    } else {
        return None;
    };
    Some(Diagnostic::new(codes::SETTING_HAS_NO_EFFECT, cause).with_remedy(remedy))
}

/// The annotation's value on the pod template, or else on the workload.
fn annotation<'a>(workload: &'a Workload<'_>, key: &str) -> Option<&'a str> {
    std::iter::once(&workload.pod.metadata)
        .chain(&workload.outer)
        .find_map(|metadata| metadata.annotations.get(key))
}

/// Whether the pod template or the workload has the label.
fn has_label(workload: &Workload<'_>, key: &str) -> bool {
    std::iter::once(&workload.pod.metadata)
        .chain(&workload.outer)
        .any(|metadata| metadata.labels.get(key).is_some())
}
