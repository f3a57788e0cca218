//! Where an env entry's value comes from.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase")]
pub struct ValueFrom {
    pub secret_key_ref: Option<SecretKey>,
    config_map_key_ref: Option<IgnoredAny>,
    field_ref: Option<Field>,
    pub file_key_ref: Option<FileKey>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct SecretKey {
    pub name: String,
    pub key: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileKey {
    pub volume_name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Field {
    field_path: String,
}

impl ValueFrom {
    /// Whether it can give another text when the container restarts. Of the pod's fields, labels and annotations can.
    pub fn may_change(&self) -> bool {
        self.secret_key_ref.is_some()
            || self.config_map_key_ref.is_some()
            || self.file_key_ref.is_some()
            || self
                .field_ref
                .as_ref()
                .is_some_and(|field| field.field_path.contains('['))
    }

    /// One that is malformed is the API server's to refuse.
    pub fn read(source: &RawValue) -> Self {
        serde_json::from_str(source.get()).unwrap_or_default()
    }
}
