//! The `valueFrom` of an env entry.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase")]
pub struct ValueFrom {
    pub secret_key_ref: Option<SecretKeyRef>,
    config_map_key_ref: Option<IgnoredAny>,
    field_ref: Option<FieldRef>,
    pub file_key_ref: Option<FileKeyRef>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct SecretKeyRef {
    pub name: String,
    pub key: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileKeyRef {
    pub volume_name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FieldRef {
    field_path: String,
}

impl FieldRef {
    /// Only these paths have a subscript, as in `metadata.labels['app']`.
    fn is_label_or_annotation(&self) -> bool {
        self.field_path.contains('[')
    }
}

impl ValueFrom {
    /// A malformed `valueFrom` is read as empty. The API server will refuse the pod.
    pub fn read(json: &RawValue) -> Self {
        serde_json::from_str(json.get()).unwrap_or_default()
    }

    /// Whether the variable may have another value after the container restarts.
    pub fn may_change(&self) -> bool {
        self.secret_key_ref.is_some()
            || self.config_map_key_ref.is_some()
            || self.file_key_ref.is_some()
            || self
                .field_ref
                .as_ref()
                .is_some_and(FieldRef::is_label_or_annotation)
    }
}
