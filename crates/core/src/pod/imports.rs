//! Finds the Secrets and `ConfigMap`s from which a pod takes variables and files.

use std::collections::BTreeSet;
use std::fmt;

use serde_json::Value;
use serde_json::value::RawValue;

use super::container::{Container, EnvVar};
use super::view::Pod;
use super::volume::{Volume, VolumeMount, segments};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ImportKind {
    Secret,
    ConfigMap,
}

/// A Secret or `ConfigMap` in the pod's namespace.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Import {
    pub kind: ImportKind,
    pub name: String,
}

impl fmt::Display for Import {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            ImportKind::Secret => "Secret",
            ImportKind::ConfigMap => "ConfigMap",
        };
        write!(f, "{kind} \"{:.253}\"", self.name)
    }
}

/// The key of a Secret or `ConfigMap` that an env entry takes as its value.
pub struct ImportedKey {
    pub import: Import,
    pub key: String,
    pub is_optional: bool,
}

/// A Secret or `ConfigMap` whose keys become files of a volume.
pub struct ImportedFiles {
    pub import: Import,
    /// The keys that the volume picks. With an empty list, each key becomes a file of its own name.
    items: Vec<KeyToPath>,
}

struct KeyToPath {
    key: String,
    path: String,
}

impl ImportedFiles {
    /// The path of the key's file inside the volume. Returns `None` if the volume does not pick the
    /// key, or if the file lies outside the mount's `subPath`.
    pub fn shown_path<'a>(&'a self, key: &'a str, mount: &VolumeMount<'_>) -> Option<&'a str> {
        let sub_path = segments(mount.sub_path.as_deref().unwrap_or_default());
        self.paths_of(key)
            .into_iter()
            .find(|path| segments(path).starts_with(&sub_path))
    }

    fn paths_of<'a>(&'a self, key: &'a str) -> Vec<&'a str> {
        if self.items.is_empty() {
            return vec![key];
        }
        let picks = self.items.iter().filter(|item| item.key == key);
        picks.map(|item| item.path.as_str()).collect()
    }
}

impl Pod<'_> {
    /// Every Secret and `ConfigMap` that the pod's volumes and variables use.
    pub fn imports(&self) -> BTreeSet<Import> {
        let mut imports = BTreeSet::new();
        for volume in self.spec.volumes.iter() {
            imports.extend(volume.imports().into_iter().map(|files| files.import));
        }
        for (_, container) in self.containers() {
            let whole = container.env_imports().into_iter();
            imports.extend(whole.map(|(import, _)| import));
            let keys = container.env.iter().filter_map(EnvVar::import);
            imports.extend(keys.map(|key| key.import));
        }
        imports
    }
}

impl Volume<'_> {
    pub fn imports(&self) -> Vec<ImportedFiles> {
        let secret = parse(self.secret);
        let config_map = parse(self.config_map);
        let projected = parse(self.projected);

        let mut selectors = Vec::from_iter(Selector::choose(&secret, &config_map));
        for source in elements(&projected["sources"]) {
            selectors.extend(Selector::choose(&source["secret"], &source["configMap"]));
        }
        selectors.into_iter().map(Selector::into_files).collect()
    }
}

impl Container<'_> {
    /// The import and the prefix of each `envFrom` entry.
    pub fn env_imports(&self) -> Vec<(Import, String)> {
        let mut imports = Vec::new();
        for json in self.env_from.iter() {
            let entry = parse(Some(json));
            if let Some(selector) = Selector::choose(&entry["secretRef"], &entry["configMapRef"]) {
                imports.push((selector.import, text(&entry["prefix"])));
            }
        }
        imports
    }
}

impl EnvVar<'_> {
    pub fn import(&self) -> Option<ImportedKey> {
        let value_from = parse(self.value_from);
        let Selector { import, fields } =
            Selector::choose(&value_from["secretKeyRef"], &value_from["configMapKeyRef"])?;
        Some(ImportedKey {
            import,
            key: text(&fields["key"]),
            is_optional: fields["optional"] == true,
        })
    }
}

/// A JSON object that names a Secret or a `ConfigMap`, such as a `secretKeyRef`.
struct Selector<'a> {
    import: Import,
    fields: &'a Value,
}

impl<'a> Selector<'a> {
    /// Takes the two fields of which a pod may set only one, and reads the field that is set.
    fn choose(for_secret: &'a Value, for_config_map: &'a Value) -> Option<Self> {
        let (kind, fields) = if for_secret.is_null() {
            (ImportKind::ConfigMap, for_config_map)
        } else {
            (ImportKind::Secret, for_secret)
        };
        // A Secret volume calls the field `secretName`, and every other selector calls it `name`.
        let name = fields["name"].as_str().or(fields["secretName"].as_str())?;
        let import = Import {
            kind,
            name: name.into(),
        };
        Some(Self { import, fields })
    }

    fn into_files(self) -> ImportedFiles {
        let items = elements(&self.fields["items"]).map(|item| KeyToPath {
            key: text(&item["key"]),
            path: text(&item["path"]),
        });
        ImportedFiles {
            import: self.import,
            items: items.collect(),
        }
    }
}

// These three read anything absent or malformed as empty. The API server refuses a malformed pod.

fn parse(json: Option<&RawValue>) -> Value {
    json.and_then(|json| serde_json::from_str(json.get()).ok())
        .unwrap_or_default()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn elements(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}
