//! The volumes that the injector adds, and where each is mounted.

use std::borrow::Cow;

use k8s_openapi::api::core::v1 as k8s;
use op_contract::paths::{
    BIN_DIR, CA_DIR, COPIES, GATEWAY_DIR, PASSWD_FILE, SECRETS_DIR, SOURCES, STATE_DIR, TEMP_DIR,
    TOKEN, VOLUMES_DIR, WORK_DIR,
};
use op_contract::refresh;
use serde::Serialize;
use serde_json::json;

use crate::names::{self, BIN_VOLUME, CA_VOLUME, GATEWAY_TOKEN_VOLUME, STATE_VOLUME, WORK_VOLUME};
use crate::pod::{Volume, VolumeMount, segments};

/// About how much JSON a mount and an `emptyDir` volume take together.
const TYPICAL_JSON_BYTES: usize = 150;
/// This is the shortest life that Kubernetes allows.
const GATEWAY_TOKEN_SECONDS: u32 = 600;
const MEMORY_MEDIUM: &str = "Memory";

/// A mount that a container needs, together with the volume behind it.
#[derive(Clone)]
pub struct Mount {
    pub path: Cow<'static, str>,
    pub volume: Cow<'static, str>,
    read_only: bool,
    sub_path: Option<&'static str>,
    /// This is `None` if the volume is one of the pod's own.
    source: Option<VolumeSource>,
}

/// An entry that the patch adds to the pod's `volumes`.
#[derive(Serialize)]
pub struct NewVolume {
    #[serde(flatten)]
    source: VolumeSource,
    name: Cow<'static, str>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
enum VolumeSource {
    EmptyDir {
        medium: &'static str,
    },
    ConfigMap {
        name: String,
        optional: bool,
    },
    /// A Secret, `ConfigMap` or projected volume. It is JSON because it may be made from one of the
    /// pod's own volumes, whose fields may be newer than our Kubernetes types.
    #[serde(untagged)]
    Json(serde_json::Value),
}

impl Mount {
    /// A writable mount of an in-memory volume.
    fn in_memory(volume: impl Into<Cow<'static, str>>, path: impl Into<Cow<'static, str>>) -> Self {
        Self {
            volume: volume.into(),
            path: path.into(),
            sub_path: None,
            read_only: false,
            source: Some(VolumeSource::EmptyDir {
                medium: MEMORY_MEDIUM,
            }),
        }
    }

    /// A read-only mount of a volume that the kubelet fills.
    fn filled_by_kubelet(volume: String, path: String, source: Option<VolumeSource>) -> Self {
        Self {
            volume: volume.into(),
            path: path.into(),
            sub_path: None,
            read_only: true,
            source,
        }
    }

    #[must_use]
    pub fn read_only(self) -> Self {
        Self {
            read_only: true,
            ..self
        }
    }

    /// The volume that holds `op` or `op-launch`.
    pub fn bin() -> Self {
        Self::in_memory(BIN_VOLUME, BIN_DIR)
    }

    /// The volume that holds `op`'s config folders in mode `run`.
    pub fn state() -> Self {
        Self::in_memory(STATE_VOLUME, STATE_DIR)
    }

    pub fn temp(container: &str) -> Self {
        Self::in_memory(names::temp_volume(container), TEMP_DIR)
    }

    /// A container's secrets volume, as the container itself mounts it.
    pub fn secrets(container: &str) -> Self {
        Self::in_memory(names::secrets_volume(container), SECRETS_DIR)
    }

    /// A container whose files are refreshed mounts only one folder of its secrets volume.
    pub fn refreshed_secrets(container: &str) -> Self {
        Self {
            sub_path: Some(refresh::FOLDER),
            ..Self::secrets(container)
        }
    }

    /// A container's secrets volume as its fetch mounts it, beside those of other containers.
    pub fn secrets_in_fetch(container: &str) -> Self {
        Self::in_memory(
            names::secrets_volume(container),
            [SECRETS_DIR, container].concat(),
        )
    }

    /// A container's token, as the sidecar mounts it. Unlike a variable, a volume follows changes
    /// of its Secret.
    pub fn token(container: &str, secret: &str, key: &str) -> Self {
        let source = json!({"secret": {
            "items": [{"key": key, "path": TOKEN}],
            "optional": true,
            "secretName": secret,
        }});
        Self::filled_by_kubelet(
            names::token_volume(container),
            format!("{VOLUMES_DIR}{TOKEN}/{container}"),
            Some(VolumeSource::Json(source)),
        )
    }

    /// A token that proves the pod's identity to the gateway, and that the API server refuses.
    pub fn gateway_token(audience: &str) -> Self {
        let source = json!({"projected": {"sources": [{"serviceAccountToken": {
            "audience": audience,
            "expirationSeconds": GATEWAY_TOKEN_SECONDS,
            "path": TOKEN,
        }}]}});
        Self::filled_by_kubelet(
            GATEWAY_TOKEN_VOLUME.into(),
            GATEWAY_DIR.into(),
            Some(VolumeSource::Json(source)),
        )
    }

    /// The volume that holds the rendered copies of a container's volumes, as its fetch mounts it.
    pub fn copies(container: &str) -> Self {
        let path = format!("{VOLUMES_DIR}{COPIES}/{container}");
        Self::in_memory(names::rendered_volume(container), path)
    }

    /// One of the pod's own volumes, as a fetch mounts it to read it.
    pub fn source(volume: &str) -> Self {
        Self::filled_by_kubelet(
            volume.into(),
            format!("{VOLUMES_DIR}{SOURCES}/{volume}"),
            None,
        )
    }

    /// A *twin* has the same files as one of the pod's volumes, but anyone may read them, and it
    /// has no service account token. A fetch reads the twin if it cannot or must not read the
    /// original.
    pub fn twin_of(volume: &Volume<'_>) -> Self {
        Self {
            source: Some(VolumeSource::Json(volume.readable_twin())),
            ..Self::source(&names::twin_volume(&volume.name))
        }
    }

    pub fn ca(config_map: &str) -> Self {
        // The ConfigMap is optional because its name is set for the whole cluster, and a namespace
        // without a private Connect server does not have it.
        let source = VolumeSource::ConfigMap {
            name: config_map.into(),
            optional: true,
        };
        Self::filled_by_kubelet(CA_VOLUME.into(), CA_DIR.into(), Some(source))
    }

    /// The volume that holds `op`'s folders in a fetch.
    pub fn work() -> Self {
        Self::in_memory(WORK_VOLUME, WORK_DIR)
    }

    /// `op` refuses to run as a uid that `/etc/passwd` lacks. So the fetch writes its own uid to a
    /// file on the work volume, which is mounted at that path.
    pub fn passwd() -> Self {
        Self {
            sub_path: Some(PASSWD_FILE),
            ..Self::in_memory(WORK_VOLUME, "/etc/passwd").read_only()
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

    pub fn to_volume_mount(&self) -> k8s::VolumeMount {
        k8s::VolumeMount {
            mount_path: self.path.to_string(),
            name: self.volume.to_string(),
            read_only: self.read_only.then_some(true),
            sub_path: self.sub_path.map(String::from),
            ..k8s::VolumeMount::default()
        }
    }

    /// Whether a volume that the pod already has is of the kind that this mount needs.
    pub fn has_kind_of(&self, volume: &Volume<'_>) -> bool {
        match self.source {
            Some(VolumeSource::EmptyDir { .. }) => volume
                .empty_dir
                .as_ref()
                .is_some_and(|dir| dir.medium.as_deref() == Some(MEMORY_MEDIUM)),
            Some(VolumeSource::ConfigMap { .. }) => volume.config_map.is_some(),
            Some(VolumeSource::Json(_)) | None => volume.is_always_read_only(),
        }
    }

    /// About how much JSON the mount and its volume add to the pod.
    pub fn json_bytes(&self) -> usize {
        match &self.source {
            Some(VolumeSource::Json(json)) => TYPICAL_JSON_BYTES + json.to_string().len(),
            _ => TYPICAL_JSON_BYTES,
        }
    }

    /// Whether a container's mount shows the same part of the same volume at the same path.
    pub fn matches(&self, mount: &VolumeMount<'_>) -> bool {
        *mount.name == *self.volume
            && segments(&mount.mount_path) == segments(&self.path)
            && mount.sub_path.as_deref().unwrap_or_default() == self.sub_path.unwrap_or_default()
            && mount.sub_path_expr.as_deref().is_none_or(str::is_empty)
    }
}
