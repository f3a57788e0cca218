//! Finds references in the Secrets that a container mounts, if no fetch searches that container's
//! volumes. The Secrets are read with the user's own rights.

use std::collections::BTreeMap;

use op_contract::diagnostic::Diagnostic;
use op_contract::document::is_one_reference;
use op_core::codes::UNRESOLVED_REFERENCE;
use op_core::observe::Observation;
use op_core::pod::Pod;
use op_core::pod::imports::{Import, ImportKind, ImportedFiles};

use super::context::NamespaceContext;
use super::output::CheckReport;

pub async fn check(
    context: &NamespaceContext<'_>,
    observation: &Observation<'_>,
    report: &mut CheckReport,
) {
    // Each Secret is read only once, however often it is mounted.
    let mut keys_by_secret: BTreeMap<Import, Vec<String>> = BTreeMap::new();
    for observed in observation.own_containers() {
        if observed.has_fetch_with_spec {
            continue;
        }
        for mount in observed.container.volume_mounts.iter() {
            for secret in secrets_in_volume(observation.pod, &mount.name) {
                if !keys_by_secret.contains_key(&secret.import) {
                    let keys = keys_with_references(context, &secret.import, report).await;
                    keys_by_secret.insert(secret.import.clone(), keys);
                }
                let keys = &keys_by_secret[&secret.import];
                if let Some(path) = keys.iter().find_map(|key| secret.shown_path(key, mount)) {
                    let diagnostic = mounted_reference(path, &mount.name, observed.name());
                    report.warning("container", diagnostic);
                }
            }
        }
    }
}

fn secrets_in_volume(pod: &Pod<'_>, name: &str) -> Vec<ImportedFiles> {
    let Some(volume) = pod.spec.volumes.iter().find(|volume| *volume.name == *name) else {
        return Vec::new();
    };
    let mut sources = volume.imports();
    sources.retain(|source| source.import.kind == ImportKind::Secret);
    sources
}

async fn keys_with_references(
    context: &NamespaceContext<'_>,
    import: &Import,
    report: &mut CheckReport,
) -> Vec<String> {
    let result = context.secrets().get_opt(&import.name).await;
    let secret = report
        .value_or_report("container", import, result)
        .flatten();
    let data = secret.and_then(|secret| secret.data).unwrap_or_default();
    data.into_iter()
        .filter(|(_, content)| is_one_reference(&content.0))
        .map(|(key, _)| key)
        .collect()
}

fn mounted_reference(path: &str, volume: &str, container: &str) -> Diagnostic {
    let cause = format!(
        "file {path} in volume \"{volume}\" is a reference, and \"{container}\" gets its text"
    );
    let remedy =
        "to resolve it, inject that container in mode isolated or files, with render-volumes";
    Diagnostic::new(UNRESOLVED_REFERENCE, cause).with_remedy(remedy)
}
