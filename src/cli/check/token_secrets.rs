//! Checks the Secrets that hold a pod's tokens. They are read with the user's own rights.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Pod;
use op_contract::credentials::is_token;
use op_core::observe::Observation;
use op_core::pod::imports::{Import, ImportKind};
use op_core::settings::Mode;

use super::context::NamespaceContext;
use super::output::CheckReport;
use super::pod_status::{container_statuses, failed_exit};
use super::token_key;
use crate::cli::report::{ReportEntry, RowStatus};
use crate::cli::tokens;

/// A missing Secret is a fault even for a running pod, which needs the Secret at its next start.
pub async fn check_existence(
    context: &NamespaceContext<'_>,
    observation: &Observation<'_>,
    report: &mut CheckReport,
) {
    for (import, key) in required_keys(observation) {
        token_key::check(&context.secrets(), &import.name, &key, "token", report).await;
    }
}

/// Each Secret and key from which an injected container, or its fetch, must get a token.
fn required_keys(observation: &Observation<'_>) -> BTreeSet<(Import, String)> {
    let mut keys = BTreeSet::new();
    for app in observation
        .own_containers()
        .filter(|app| app.was_injected())
    {
        let own_entries = app.container.env.iter().map(|entry| (&*entry.name, entry));
        for (name, entry) in own_entries.chain(app.copies.iter().copied()) {
            if is_token(name)
                && let Some(source) = entry.import()
                && source.import.kind == ImportKind::Secret
                && !source.is_optional
            {
                keys.insert((source.import, source.key));
            }
        }
    }
    keys
}

/// White space around a token matters only in mode `run`, because a fetch trims its token.
pub async fn check_white_space(
    context: &NamespaceContext<'_>,
    pod: &Pod,
    observation: &Observation<'_>,
    report: &mut CheckReport,
) {
    let Some(spec) = &pod.spec else { return };
    for container in spec
        .init_containers
        .iter()
        .flatten()
        .chain(&spec.containers)
    {
        let name = &container.name;
        let wrapper = observation
            .named(name)
            .and_then(|observed| observed.wrapper);
        if wrapper.map(|wrapper| wrapper.mode) != Some(Mode::Run) {
            continue;
        }
        let has_failed = container_statuses(pod)
            .any(|status| status.name == *name && failed_exit(status).is_some());
        let env = container.env.as_deref().unwrap_or_default();
        for token in tokens::read(&context.secrets(), env).await {
            if let Some(diagnostic) = token.check_white_space(has_failed) {
                let assessment = ReportEntry::finding(RowStatus::Warning, diagnostic);
                report.add(
                    "container",
                    assessment.with_prefix(format_args!("\"{name}\"")),
                );
            }
        }
    }
}
