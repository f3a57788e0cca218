//! The volumes that the injector adds, and where each is mounted.

use std::borrow::Cow;

use op_contract::paths::{
    BIN_DIR, CA_DIR, COPIES, PASSWD_FILE, SECRETS_DIR, SOURCES, STATE_DIR, TEMP_DIR, TOKEN,
    VOLUMES_DIR, WORK_DIR,
};
use op_contract::refresh;
use serde::Serialize;

use super::names::{self, BIN_VOLUME, CA_VOLUME, STATE_VOLUME, WORK_VOLUME};
use crate::pod::{Volume, VolumeMount, segments};

const USUAL_BYTES: usize = 150;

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
    /// `None` for one of the pod's own volumes.
    #[serde(skip)]
    source: Option<Source>,
}

/// As JSON, an entry of `volumes`.
#[derive(Serialize)]
pub struct NewVolume {
    #[serde(flatten)]
    source: Source,
    name: Cow<'static, str>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
enum Source {
    EmptyDir {
        medium: &'static str,
    },
    ConfigMap {
        name: String,
        optional: bool,
    },
    #[serde(untagged)]
    ReadOnly(serde_json::Value),
}

impl Mount {
    fn writable(volume: impl Into<Cow<'static, str>>, path: &'static str) -> Self {
        Self {
            volume: volume.into(),
            path: path.into(),
            sub_path: None,
            read_only: false,
            source: Some(Source::EmptyDir { medium: "Memory" }),
        }
    }

    pub fn read_only(self) -> Self {
        Self {
            read_only: true,
            ..self
        }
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

    /// In place of that, for a container whose files are refreshed.
    pub fn refreshed_secrets(container: &str) -> Self {
        Self {
            sub_path: Some(refresh::FOLDER),
            ..Self::secrets(container)
        }
    }

    /// A container's token, in `op-refresh`. Unlike a variable, a volume follows its Secret.
    pub fn token(container: &str, secret: &str, key: &str) -> Self {
        let files = serde_json::json!({"items": [{"key": key, "path": TOKEN}], "optional": true, "secretName": secret});
        Self {
            path: format!("{VOLUMES_DIR}{TOKEN}/{container}").into(),
            source: Some(Source::ReadOnly(serde_json::json!({"secret": files}))),
            ..Self::writable(names::token_volume(container), VOLUMES_DIR).read_only()
        }
    }

    /// A fetch has the volumes of all the containers that it serves.
    pub fn secrets_in_fetch(container: &str) -> Self {
        Self {
            path: [SECRETS_DIR, container].concat().into(),
            ..Self::secrets(container)
        }
    }

    /// Holds a container's rendered volumes. Only its fetch mounts the whole of it.
    pub fn copies(container: &str) -> Self {
        let path = format!("{VOLUMES_DIR}{COPIES}/{container}").into();
        Self {
            path,
            ..Self::writable(names::rendered_volume(container), VOLUMES_DIR)
        }
    }

    /// One of the pod's own volumes, in a fetch.
    pub fn source(volume: &str) -> Self {
        let path = format!("{VOLUMES_DIR}{SOURCES}/{volume}").into();
        Self {
            path,
            source: None,
            ..Self::writable(volume.to_owned(), VOLUMES_DIR).read_only()
        }
    }

    /// In place of one that the fetch could not read, or that holds a token.
    pub fn twin_of(volume: &Volume<'_>) -> Self {
        Self {
            source: Some(Source::ReadOnly(volume.readable_twin())),
            ..Self::source(&names::twin_volume(&volume.name))
        }
    }

    pub fn ca(config_map: &str) -> Self {
        // The setting is cluster-wide, and a namespace without a private Connect server has no such ConfigMap.
        let source = Some(Source::ConfigMap {
            name: config_map.into(),
            optional: true,
        });
        Self {
            source,
            ..Self::writable(CA_VOLUME, CA_DIR).read_only()
        }
    }

    /// Holds `op`'s folders in a fetch container.
    pub fn work() -> Self {
        Self::writable(WORK_VOLUME, WORK_DIR)
    }

    /// `op` refuses to run as a uid that this file lacks, and the fetch writes its own there.
    pub fn passwd() -> Self {
        Self {
            sub_path: Some(PASSWD_FILE),
            ..Self::writable(WORK_VOLUME, "/etc/passwd").read_only()
        }
    }

    pub fn is_of_our_volume(&self) -> bool {
        self.source.is_some()
    }

    pub fn to_volume(&self) -> Option<NewVolume> {
        Some(NewVolume {
            source: self.source.clone()?,
            name: self.volume.clone(),
        })
    }

    pub fn has_kind_of(&self, volume: &Volume<'_>) -> bool {
        match self.source {
            Some(Source::EmptyDir { .. }) => volume
                .empty_dir
                .as_ref()
                .is_some_and(|dir| dir.medium.as_deref() == Some("Memory")),
            Some(Source::ConfigMap { .. }) => volume.config_map.is_some(),
            Some(Source::ReadOnly(_)) | None => volume.is_always_read_only(),
        }
    }

    /// About what it takes as JSON, with its volume.
    pub fn bytes(&self) -> usize {
        match &self.source {
            Some(Source::ReadOnly(json)) => USUAL_BYTES + json.to_string().len(),
            _ => USUAL_BYTES,
        }
    }

    pub fn is(&self, mount: &VolumeMount<'_>) -> bool {
        *mount.name == *self.volume
            && segments(&mount.mount_path) == segments(&self.path)
            && mount.sub_path.as_deref().unwrap_or_default() == self.sub_path.unwrap_or_default()
            && mount.sub_path_expr.as_deref().is_none_or(str::is_empty)
    }
}
