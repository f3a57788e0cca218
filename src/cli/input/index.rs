//! What the input itself says of its pods' namespaces.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::Value;

use super::file::{Object, Spot};
use op_core::lint::imported::{Contents, Data};
use op_core::pod::imports::{Import, ImportKind};
use op_core::scope::Namespace;

pub struct Surroundings<'a> {
    /// For objects that name none.
    usual_namespace: &'a str,
    by_namespace: BTreeMap<&'a str, Objects<'a>>,
}

/// Those of one namespace.
#[derive(Default)]
struct Objects<'a> {
    namespace: Copies<'a, (Namespace, Spot)>,
    imports: BTreeMap<Import, Copies<'a, Stored>>,
    /// Whether each service account has pull secrets.
    accounts: BTreeMap<&'a str, Copies<'a, bool>>,
}

/// Objects of one name, each with its file. A repository often has one for each environment.
type Copies<'a, T> = Vec<(&'a Path, T)>;

/// A Secret or `ConfigMap`.
struct Stored {
    data: Data,
    spot: Spot,
    /// Those that are not in base64.
    plain_keys: BTreeSet<String>,
}

/// A namespace's objects, as they are seen from one file.
#[derive(Clone, Copy)]
pub struct Neighbours<'a> {
    objects: Option<&'a Objects<'a>>,
    file: &'a Path,
}

impl<'a> Surroundings<'a> {
    pub fn of(objects: &[Object<'a>], usual_namespace: Option<&'a str>) -> Self {
        let mut this = Self {
            usual_namespace: usual_namespace.unwrap_or_default(),
            by_namespace: BTreeMap::new(),
        };
        for object in objects
            .iter()
            .filter(|object| object.value["apiVersion"] == "v1")
        {
            let Some(name) = object.name() else { continue };
            let home = if object.kind() == "Namespace" {
                name
            } else {
                this.namespace_of(object)
            };
            this.by_namespace.entry(home).or_default().add(name, object);
        }
        this
    }

    pub fn namespace_of(&self, object: &Object<'a>) -> &'a str {
        object.value["metadata"]["namespace"]
            .as_str()
            .filter(|name| !name.is_empty())
            .unwrap_or(self.usual_namespace)
    }

    pub fn around(&self, object: &Object<'a>) -> Neighbours<'_> {
        Neighbours {
            objects: self.by_namespace.get(self.namespace_of(object)),
            file: object.file,
        }
    }

    pub fn namespaces(&self) -> impl Iterator<Item = (&str, &Namespace, &Spot)> {
        self.by_namespace.iter().flat_map(|(name, objects)| {
            objects
                .namespace
                .iter()
                .map(|(_, (namespace, spot))| (*name, namespace, spot))
        })
    }
}

impl<'a> Objects<'a> {
    fn add(&mut self, name: &'a str, object: &Object<'a>) {
        let (value, file) = (object.value, object.file);
        let kind = match object.kind() {
            "Secret" => ImportKind::Secret,
            "ConfigMap" => ImportKind::ConfigMap,
            "Namespace" => {
                let keys = |field: &str| Some(texts(&value["metadata"][field]).collect());
                let metadata = ObjectMeta {
                    annotations: keys("annotations"),
                    labels: keys("labels"),
                    ..ObjectMeta::default()
                };
                return self
                    .namespace
                    .push((file, (metadata.into(), object.spot.clone())));
            }
            "ServiceAccount" => {
                return self
                    .accounts
                    .entry(name)
                    .or_default()
                    .push((file, !value["imagePullSecrets"][0].is_null()));
            }
            _ => return,
        };
        let (encoded, plain) = fields(kind);
        // What is not base64, such as a value that SOPS has encrypted, counts as empty.
        let decode = |text: String| {
            BASE64_STANDARD
                .decode(text.replace(['\r', '\n'], ""))
                .unwrap_or_default()
        };
        let decoded = texts(&value[encoded]).map(|(key, text)| (key, decode(text)));
        let stored = Stored {
            data: decoded
                .chain(texts(&value[plain]).map(|(key, text)| (key, text.into_bytes())))
                .collect(),
            spot: object.spot.clone(),
            plain_keys: texts(&value[plain]).map(|(key, _)| key).collect(),
        };
        self.imports
            .entry(Import {
                kind,
                name: name.into(),
            })
            .or_default()
            .push((file, stored));
    }
}

impl<'a> Neighbours<'a> {
    pub fn namespace(self) -> Option<&'a (Namespace, Spot)> {
        self.nearest(&self.objects?.namespace)
    }

    pub fn has_pull_secrets(self, account: &str) -> Option<bool> {
        self.nearest(self.objects?.accounts.get(account)?).copied()
    }

    pub fn spot_of(self, import: &Import, key: &str) -> Option<Spot> {
        let (stored, (encoded, plain)) = (self.stored(import)?, fields(import.kind));
        Some(stored.spot.below(&[
            if stored.plain_keys.contains(key) {
                plain
            } else {
                encoded
            },
            key,
        ]))
    }

    fn stored(self, import: &Import) -> Option<&'a Stored> {
        self.nearest(self.objects?.imports.get(import)?)
    }

    /// Of those that are equally near, the last, as with `kubectl apply`.
    fn nearest<T>(self, copies: &'a Copies<'a, T>) -> Option<&'a T> {
        let shared_steps = |other: &Path| {
            other
                .iter()
                .zip(self.file)
                .take_while(|(theirs, own)| theirs == own)
                .count()
        };
        copies
            .iter()
            .max_by_key(|(file, _)| shared_steps(file))
            .map(|(_, copy)| copy)
    }
}

impl Contents for Neighbours<'_> {
    fn get(&self, import: &Import) -> Option<&Data> {
        self.stored(import).map(|stored| &stored.data)
    }
}

/// The one with values in base64, and the one with plain text.
fn fields(kind: ImportKind) -> (&'static str, &'static str) {
    match kind {
        ImportKind::Secret => ("data", "stringData"),
        ImportKind::ConfigMap => ("binaryData", "data"),
    }
}

fn texts(map: &Value) -> impl Iterator<Item = (String, String)> {
    let text = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    map.as_object()
        .into_iter()
        .flatten()
        .map(move |(key, value)| (key.clone(), text(value)))
}
