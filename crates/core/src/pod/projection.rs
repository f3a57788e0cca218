//! Describes the Secret, `ConfigMap` and projected volumes, whose files the kubelet writes.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::decoding::List;
use super::volume::Volume;

const OTHERS_READ: u32 = 0o004;

/// Where a volume's files come from. A projected volume with several kinds of source counts as the
/// kind that is listed first here.
#[derive(Clone, Copy, PartialEq)]
pub enum VolumeOrigin {
    Secret,
    ConfigMap,
    Other,
}

/// What the injector needs to know of a Secret, `ConfigMap` or projected volume.
#[derive(Clone, Copy)]
pub struct Projection {
    pub origin: VolumeOrigin,
    /// True if the volume holds a token or certificate that the kubelet renews.
    pub expires: bool,
    /// True if the mode of any file lets only its owner or its group read it.
    pub is_private: bool,
}

/// The fields of a volume's `secret`, `configMap` or `projected`, or of one projected source.
#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct FileSet {
    default_mode: Option<u32>,
    items: List<FileItem>,
    /// Only a projected volume has sources.
    sources: List<ProjectedSource>,
}

#[derive(Deserialize)]
struct FileItem {
    mode: Option<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ProjectedSource {
    secret: Option<FileSet>,
    config_map: Option<FileSet>,
    #[serde(rename = "downwardAPI")]
    downward_api: Option<FileSet>,
    service_account_token: Option<IgnoredAny>,
    pod_certificate: Option<IgnoredAny>,
}

impl FileSet {
    fn is_private(&self) -> bool {
        let item_modes = self.items.iter().filter_map(|item| item.mode);
        let mut modes = item_modes.chain(self.default_mode);
        modes.any(|mode| mode & OTHERS_READ == 0)
            || self.sources.iter().any(ProjectedSource::is_private)
    }
}

impl ProjectedSource {
    fn is_private(&self) -> bool {
        [&self.secret, &self.config_map, &self.downward_api]
            .into_iter()
            .flatten()
            .any(FileSet::is_private)
    }

    fn expires(&self) -> bool {
        self.service_account_token.is_some() || self.pod_certificate.is_some()
    }
}

impl Volume<'_> {
    /// Returns `None` unless this is a Secret, `ConfigMap` or projected volume.
    pub fn projection(&self) -> Option<Projection> {
        let (_, json) = self.kind_and_json()?;
        let files: FileSet = serde_json::from_str(json).ok()?;
        Some(Projection {
            origin: self.origin(&files.sources),
            expires: files.sources.iter().any(ProjectedSource::expires),
            is_private: files.is_private(),
        })
    }

    /// The JSON of a volume that has the same files, but no token and no file modes, so that any
    /// uid can read it. The JSON lacks the volume's name.
    pub fn readable_twin(&self) -> Value {
        let Some((kind, json)) = self.kind_and_json() else {
            return Value::Null;
        };
        let mut files: Value = serde_json::from_str(json).unwrap_or_default();
        if let Some(sources) = files.get_mut("sources").and_then(Value::as_array_mut) {
            sources.retain(|source| {
                source["serviceAccountToken"].is_null() && source["podCertificate"].is_null()
            });
        }
        remove_modes(&mut files);
        json!({kind: files})
    }

    /// The name and the JSON of the field that gives the volume its files.
    fn kind_and_json(&self) -> Option<(&'static str, &str)> {
        let kinds = [
            ("secret", self.secret),
            ("configMap", self.config_map),
            ("projected", self.projected),
        ];
        kinds
            .into_iter()
            .find_map(|(kind, json)| Some((kind, json?.get())))
    }

    fn origin(&self, sources: &[ProjectedSource]) -> VolumeOrigin {
        let projects_secret = sources.iter().any(|source| source.secret.is_some());
        let projects_config_map = sources.iter().any(|source| source.config_map.is_some());
        if self.secret.is_some() || projects_secret {
            VolumeOrigin::Secret
        } else if self.config_map.is_some() || projects_config_map {
            VolumeOrigin::ConfigMap
        } else {
            VolumeOrigin::Other
        }
    }
}

fn remove_modes(json: &mut Value) {
    match json {
        Value::Object(fields) => {
            fields.retain(|name, _| name != "mode" && name != "defaultMode");
            fields.values_mut().for_each(remove_modes);
        }
        Value::Array(entries) => entries.iter_mut().for_each(remove_modes),
        _ => {}
    }
}
