//! The volumes whose files the kubelet writes from Secrets and `ConfigMap`s.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::decoding::List;
use super::view::Volume;

const OTHERS_READ: u32 = 0o004;

/// Where a volume's files come from. One with several sources counts as the first of these that it has.
#[derive(Clone, Copy, PartialEq)]
pub enum VolumeOrigin {
    Secret,
    ConfigMap,
    Other,
}

#[derive(Clone, Copy)]
pub struct Projection {
    pub origin: VolumeOrigin,
    /// Whether it holds a token or certificate that the kubelet renews.
    pub expires: bool,
    /// Whether any file's mode keeps other users out.
    pub is_private: bool,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Files {
    default_mode: Option<u32>,
    items: List<Item>,
    /// Of a projected volume.
    sources: List<Source>,
}

#[derive(Deserialize)]
struct Item {
    mode: Option<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Source {
    secret: Option<Files>,
    config_map: Option<Files>,
    #[serde(rename = "downwardAPI")]
    downward_api: Option<Files>,
    service_account_token: Option<IgnoredAny>,
    pod_certificate: Option<IgnoredAny>,
}

impl Files {
    fn is_private(&self) -> bool {
        let mut modes = self
            .items
            .iter()
            .filter_map(|item| item.mode)
            .chain(self.default_mode);
        let mut nested = self
            .sources
            .iter()
            .flat_map(|source| [&source.secret, &source.config_map, &source.downward_api]);
        modes.any(|mode| mode & OTHERS_READ == 0)
            || nested.any(|files| files.as_ref().is_some_and(Self::is_private))
    }
}

impl Volume<'_> {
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

    /// `None` for any other kind of volume.
    pub fn projection(&self) -> Option<Projection> {
        let files: Files = serde_json::from_str(self.kind_and_json()?.1).ok()?;
        let has = |kind: fn(&Source) -> bool| files.sources.iter().any(kind);
        let origin = if self.secret.is_some() || has(|source| source.secret.is_some()) {
            VolumeOrigin::Secret
        } else if self.config_map.is_some() || has(|source| source.config_map.is_some()) {
            VolumeOrigin::ConfigMap
        } else {
            VolumeOrigin::Other
        };
        Some(Projection {
            origin,
            expires: has(|source| {
                source
                    .service_account_token
                    .or(source.pod_certificate)
                    .is_some()
            }),
            is_private: files.is_private(),
        })
    }

    /// A volume with the same files but no token, which any uid can read. As JSON, without a name.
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
        drop_modes(&mut files);
        json!({kind: files})
    }
}

fn drop_modes(json: &mut Value) {
    match json {
        Value::Object(fields) => {
            fields.retain(|name, _| name != "mode" && name != "defaultMode");
            fields.values_mut().for_each(drop_modes);
        }
        Value::Array(entries) => entries.iter_mut().for_each(drop_modes),
        _ => {}
    }
}
