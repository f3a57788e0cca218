//! The Secrets and `ConfigMap`s that a pod takes variables and files from.

use std::fmt;

use serde_json::Value;
use serde_json::value::RawValue;

use super::view::{Container, EnvVar, Volume, VolumeMount, segments};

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
        let kind = if self.kind == ImportKind::Secret {
            "Secret"
        } else {
            "ConfigMap"
        };
        write!(f, "{kind} \"{:.253}\"", self.name)
    }
}

/// One source of a volume's files.
pub struct Projected {
    pub import: Import,
    /// The keys that it picks, each with its path. None means all.
    items: Vec<(String, String)>,
}

impl Projected {
    /// The path in the volume at which `mount` shows `key`.
    pub fn shown_path<'a>(&'a self, key: &'a str, mount: &VolumeMount<'_>) -> Option<&'a str> {
        let part = segments(mount.sub_path.as_deref().unwrap_or_default());
        let picked = self
            .items
            .iter()
            .filter(|(picked, _)| picked == key)
            .map(|(_, path)| &**path);
        let mut paths = picked.chain(self.items.is_empty().then_some(key));
        paths.find(|path| segments(path).starts_with(&part))
    }
}

/// What is malformed is the API server's to refuse.
fn parse(json: Option<&RawValue>) -> Value {
    json.and_then(|json| serde_json::from_str(json.get()).ok())
        .unwrap_or_default()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

/// Whichever of the two is there, and its selector.
fn either<'a>(secret: &'a Value, config_map: &'a Value) -> Option<(Import, &'a Value)> {
    let (kind, selector) = if secret.is_null() {
        (ImportKind::ConfigMap, config_map)
    } else {
        (ImportKind::Secret, secret)
    };
    let name = selector["name"]
        .as_str()
        .or(selector["secretName"].as_str())?;
    Some((
        Import {
            kind,
            name: name.into(),
        },
        selector,
    ))
}

impl Volume<'_> {
    pub fn imports(&self) -> Vec<Projected> {
        let (secret, config_map, projected) = (
            parse(self.secret),
            parse(self.config_map),
            parse(self.projected),
        );
        let sources = projected["sources"].as_array().into_iter().flatten();
        let nested = sources.filter_map(|source| either(&source["secret"], &source["configMap"]));
        let with_items = |(import, selector): (Import, &Value)| {
            let items = selector["items"].as_array().into_iter().flatten();
            Projected {
                import,
                items: items
                    .map(|item| (text(&item["key"]), text(&item["path"])))
                    .collect(),
            }
        };
        either(&secret, &config_map)
            .into_iter()
            .chain(nested)
            .map(with_items)
            .collect()
    }
}

impl Container<'_> {
    /// Its `envFrom`, each with its prefix.
    pub fn env_imports(&self) -> Vec<(Import, String)> {
        let read = |json: &&RawValue| {
            let source = parse(Some(json));
            Some((
                either(&source["secretRef"], &source["configMapRef"])?.0,
                text(&source["prefix"]),
            ))
        };
        self.env_from.iter().filter_map(read).collect()
    }
}

/// The one key that an env entry takes.
pub struct ImportedKey {
    pub import: Import,
    pub key: String,
    pub is_optional: bool,
}

impl EnvVar<'_> {
    pub fn import(&self) -> Option<ImportedKey> {
        let source = parse(self.value_from);
        let (import, selector) = either(&source["secretKeyRef"], &source["configMapKeyRef"])?;
        Some(ImportedKey {
            import,
            key: text(&selector["key"]),
            is_optional: selector["optional"] == true,
        })
    }
}
