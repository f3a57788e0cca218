//! Reads the Secrets and `ConfigMap`s that pods use, with the user's own rights.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::SystemTime;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ManagedFieldsEntry, ObjectMeta};
use kube::{Api, Client};
use op_core::lint::imported::{Contents, Data};
use op_core::pod::Pod;
use op_core::pod::imports::{Import, ImportKind};

use super::output::CheckReport;
use crate::cli::object_paths::is_safe_in_path;

/// Reads each object of one namespace only once, however many pods use it.
pub struct ImportReader {
    secrets: Api<Secret>,
    config_maps: Api<ConfigMap>,
    /// The value is `None` for an object that does not exist.
    already_read: RefCell<BTreeMap<Import, Option<Rc<ImportedObject>>>>,
}

struct ImportedObject {
    data: Data,
    last_edit: Option<SystemTime>,
}

/// Those of one pod's Secrets and `ConfigMap`s that could be read.
pub struct PodImports(BTreeMap<Import, Rc<ImportedObject>>);

impl ImportReader {
    pub fn new(client: &Client, namespace: &str) -> Self {
        Self {
            secrets: Api::namespaced(client.clone(), namespace),
            config_maps: Api::namespaced(client.clone(), namespace),
            already_read: RefCell::default(),
        }
    }

    pub async fn read_for(&self, pod: &Pod<'_>, report: &mut CheckReport) -> PodImports {
        let mut objects = BTreeMap::new();
        for import in pod.imports() {
            let what = match import.kind {
                ImportKind::Secret => "Secrets",
                ImportKind::ConfigMap => "ConfigMaps",
            };
            let result = self.read_once(&import).await;
            if let Some(Some(object)) = report.value_or_report("container", what, result) {
                objects.insert(import, object);
            }
        }
        PodImports(objects)
    }

    async fn read_once(&self, import: &Import) -> kube::Result<Option<Rc<ImportedObject>>> {
        if let Some(known) = self.already_read.borrow().get(import) {
            return Ok(known.clone());
        }
        if !is_safe_in_path(&import.name) {
            return Ok(None);
        }
        let object = match import.kind {
            ImportKind::Secret => self.secrets.get_opt(&import.name).await?.map(from_secret),
            ImportKind::ConfigMap => {
                let config_map = self.config_maps.get_opt(&import.name).await?;
                config_map.map(from_config_map)
            }
        };
        let object = object.map(Rc::new);
        self.already_read
            .borrow_mut()
            .insert(import.clone(), object.clone());
        Ok(object)
    }
}

impl PodImports {
    pub fn last_edit(&self, import: &Import) -> Option<SystemTime> {
        self.0.get(import)?.last_edit
    }
}

impl Contents for PodImports {
    fn get(&self, import: &Import) -> Option<&Data> {
        Some(&self.0.get(import)?.data)
    }
}

fn from_secret(secret: Secret) -> ImportedObject {
    let entries = secret.data.into_iter().flatten();
    ImportedObject {
        data: entries.map(|(key, bytes)| (key, bytes.0)).collect(),
        last_edit: last_edit(&secret.metadata),
    }
}

fn from_config_map(config_map: ConfigMap) -> ImportedObject {
    let mut data = Data::new();
    for (key, text) in config_map.data.into_iter().flatten() {
        data.insert(key, text.into_bytes());
    }
    for (key, bytes) in config_map.binary_data.into_iter().flatten() {
        data.insert(key, bytes.0);
    }
    ImportedObject {
        data,
        last_edit: last_edit(&config_map.metadata),
    }
}

/// The API server records when each client last changed the fields that this client owns.
fn last_edit(metadata: &ObjectMeta) -> Option<SystemTime> {
    let entries = metadata.managed_fields.iter().flatten();
    let edits = entries
        .filter(|entry| owns_content(entry))
        .filter_map(|entry| entry.time.as_ref());
    let latest = edits.chain(&metadata.creation_timestamp).max()?;
    Some(latest.0.into())
}

fn owns_content(entry: &ManagedFieldsEntry) -> bool {
    let Some(fields) = &entry.fields_v1 else {
        return false;
    };
    ["f:data", "f:binaryData", "f:stringData"]
        .iter()
        .any(|field| fields.0.get(field).is_some())
}
