//! A pod's volumes, and the mounts of those volumes.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::decoding::Text;

/// An entry of `volumeMounts` or of `volumeDevices`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct VolumeMount<'a> {
    pub name: Text<'a>,
    #[serde(alias = "devicePath")]
    pub mount_path: Text<'a>,
    pub read_only: Option<bool>,
    pub sub_path: Option<Text<'a>>,
    pub sub_path_expr: Option<Text<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Volume<'a> {
    pub name: Text<'a>,
    pub empty_dir: Option<EmptyDir<'a>>,
    pub config_map: Option<&'a RawValue>,
    pub(super) secret: Option<&'a RawValue>,
    pub(super) projected: Option<&'a RawValue>,
    #[serde(rename = "downwardAPI")]
    downward_api: Option<IgnoredAny>,
}

impl Volume<'_> {
    pub fn is_projected(&self) -> bool {
        self.projected.is_some()
    }

    /// Whether the kubelet mounts the volume read-only even if a mount does not ask for that.
    pub fn is_always_read_only(&self) -> bool {
        self.config_map.is_some()
            || self.secret.is_some()
            || self.projected.is_some()
            || self.downward_api.is_some()
    }
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub struct EmptyDir<'a> {
    pub medium: Option<Text<'a>>,
}

/// Splits a path into its names, and resolves `.` and `..` as the container runtime does. Two mount
/// paths are the same place if their segments are equal.
pub fn segments(path: &str) -> Vec<&str> {
    let mut segments = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => {
                segments.pop();
            }
            name => segments.push(name),
        }
    }
    segments
}
