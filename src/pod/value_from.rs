//! Where an env entry's value comes from.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase")]
pub struct ValueFrom {
    pub secret_key_ref: Option<IgnoredAny>,
    pub config_map_key_ref: Option<IgnoredAny>,
    pub file_key_ref: Option<FileKey>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileKey {
    pub volume_name: String,
}

impl ValueFrom {
    /// One that is malformed is the API server's to refuse.
    pub fn read(source: &RawValue) -> Self {
        serde_json::from_str(source.get()).unwrap_or_default()
    }
}
