//! Finds references in the Secrets that a container mounts, where no fetch does. It reads them with the user's own rights.

use std::collections::BTreeMap;

use op_contract::document::is_one_reference;

use super::namespace::Site;
use super::output::{Report, Status};
use op_core::observe::Observation;
use op_core::pod::Volume;
use op_core::pod::imports::{Import, ImportKind};

const REMEDY: &str =
    "to resolve it, inject that container in mode isolated or files, with render-volumes";

pub async fn search(site: &Site<'_>, observation: &Observation<'_>, report: &mut Report) {
    let mut keys_by_secret: BTreeMap<Import, Vec<String>> = BTreeMap::new();
    for observed in &observation.containers {
        if observed.role.is_some() || observed.has_fetch_with_spec {
            continue;
        }
        for mount in observed.container.volume_mounts.iter() {
            let volume = observation
                .pod
                .spec
                .volumes
                .iter()
                .find(|volume| *volume.name == *mount.name);
            for source in volume
                .into_iter()
                .flat_map(Volume::imports)
                .filter(|source| source.import.kind == ImportKind::Secret)
            {
                if !keys_by_secret.contains_key(&source.import) {
                    keys_by_secret.insert(
                        source.import.clone(),
                        keys_of_references(site, &source.import, report).await,
                    );
                }
                if let Some(path) = keys_by_secret[&source.import]
                    .iter()
                    .find_map(|key| source.shown_path(key, mount))
                {
                    let (volume, name) = (&*mount.name, observed.name());
                    let fault = format!(
                        "file {path} in volume \"{volume}\" is a reference, and \"{name}\" gets its text"
                    );
                    report.add(
                        Status::Warning,
                        "container",
                        format_args!("{fault}; {REMEDY}"),
                    );
                }
            }
        }
    }
}

async fn keys_of_references(site: &Site<'_>, secret: &Import, report: &mut Report) -> Vec<String> {
    let found = report
        .read(
            "container",
            secret,
            site.secrets().get_opt(&secret.name).await,
        )
        .flatten();
    let data = found.and_then(|found| found.data).unwrap_or_default();
    data.into_iter()
        .filter(|(_, content)| is_one_reference(&content.0))
        .map(|(key, _)| key)
        .collect()
}
