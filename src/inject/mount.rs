//! The volumes that the injector adds, and where each is mounted.

use std::borrow::Cow;

use op_contract::paths::{BIN_DIR, CA_DIR, PASSWD_FILE, SECRETS_DIR, STATE_DIR, TEMP_DIR, WORK_DIR};
use serde::Serialize;

use super::names::{self, BIN_VOLUME, CA_VOLUME, STATE_VOLUME, WORK_VOLUME};
use crate::pod::{Volume, VolumeMount, segments};

/// As JSON, an entry of `volumeMounts`.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Mount {
    #[serde(rename = "mountPath")]
    pub path: Cow<'static, str>,
    #[serde(rename = "name")]
    pub volume: Cow<'static, str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    read_only: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    sub_path: Option<&'static str>,
    /// `None` for an in-memory volume.
    #[serde(skip)]
    config_map: Option<String>,
}

/// As JSON, an entry of `volumes`.
#[derive(Serialize)]
pub struct NewVolume {
    #[serde(flatten)]
    source: Source,
    name: Cow<'static, str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Source {
    EmptyDir { medium: &'static str },
    ConfigMap { name: String, optional: bool },
}

impl Mount {
    fn writable(volume: impl Into<Cow<'static, str>>, path: &'static str) -> Self {
        Self { volume: volume.into(), path: path.into(), sub_path: None, read_only: false, config_map: None }
    }

    pub fn read_only(self) -> Self {
        Self { read_only: true, ..self }
    }

    /// Holds `op` or `op-launch`.
    pub fn bin() -> Self {
        Self::writable(BIN_VOLUME, BIN_DIR)
    }

    /// Holds `op`'s config folders in mode `run`.
    pub fn state() -> Self {
        Self::writable(STATE_VOLUME, STATE_DIR)
    }

    pub fn temp(container: &str) -> Self {
        Self::writable(names::temp_volume(container), TEMP_DIR)
    }

    pub fn secrets(container: &str) -> Self {
        Self::writable(names::secrets_volume(container), SECRETS_DIR)
    }

    /// A fetch has the volumes of all the containers that it serves.
    pub fn secrets_in_fetch(container: &str) -> Self {
        Self { path: [SECRETS_DIR, container].concat().into(), ..Self::secrets(container) }
    }

    pub fn ca(config_map: &str) -> Self {
        Self { config_map: Some(config_map.into()), ..Self::writable(CA_VOLUME, CA_DIR).read_only() }
    }

    /// Holds `op`'s folders in a fetch container.
    pub fn work() -> Self {
        Self::writable(WORK_VOLUME, WORK_DIR)
    }

    /// `op` refuses to run as a uid that this file lacks, and the fetch writes its own there.
    pub fn passwd() -> Self {
        Self { sub_path: Some(PASSWD_FILE), ..Self::writable(WORK_VOLUME, "/etc/passwd").read_only() }
    }

    pub fn to_volume(&self) -> NewVolume {
        let source = match &self.config_map {
            // The setting is cluster-wide, and a namespace without a private Connect server has no such ConfigMap.
            Some(name) => Source::ConfigMap { name: name.clone(), optional: true },
            None => Source::EmptyDir { medium: "Memory" },
        };
        NewVolume { source, name: self.volume.clone() }
    }

    pub fn has_kind_of(&self, volume: &Volume<'_>) -> bool {
        match self.config_map {
            Some(_) => volume.config_map.is_some(),
            None => volume.empty_dir.as_ref().is_some_and(|dir| dir.medium.as_deref() == Some("Memory")),
        }
    }

    pub fn is(&self, mount: &VolumeMount<'_>) -> bool {
        *mount.name == *self.volume
            && segments(&mount.mount_path) == segments(&self.path)
            && mount.sub_path.as_deref().unwrap_or_default() == self.sub_path.unwrap_or_default()
            && mount.sub_path_expr.as_deref().is_none_or(str::is_empty)
    }
}
