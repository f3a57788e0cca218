//! The fetch spec, in which the webhook tells a fetch container what to do.
//!
//! One fetch serves several containers, whose variables may have the same names. So the fetch gets
//! a copy of each container's `env` and `envFrom` under names that keep them apart, and the spec
//! says how to [restore](crate::restore) each environment. These are the fetch's variables for a
//! container `app` that imports one Secret and has two `env` entries:
//!
//! ```text
//! OP_LAUNCH_FROM_0_USER=shop
//! OP_LAUNCH_app_0_PASSWORD=op://shop/db/password
//! OP_LAUNCH_app_1_LOGIN=$(USER):$(PASSWORD)
//! OP_LAUNCH_SPEC_0={"version":1,"podFormat":2,"backend":"op","containers":[{
//!     "name":"app","values":true,"envFrom":[{"source":0,"isSecret":true}],
//!     "composed":[[1,["USER",1,"PASSWORD"]]]}]}
//! ```
//!
//! The spec is part of the patch, which reaches the audit log. So it holds none of the pod's env
//! values, but only their lengths and the names in `$(…)`.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::backend::Backend;
use crate::gateway::GatewayEndpoint;
use crate::layout::{Part, RESERVED_PREFIX};

/// The format of the helpers that this release adds to a new pod.
pub const POD_FORMAT: u32 = 2;
/// The default of `fetch-timeout`.
pub const DEFAULT_FETCH_TIMEOUT: Duration = Duration::from_mins(15);

// A spec is written with the lowest version that has all the features it uses. An older fetch can
// then run every spec that it understands, and refuses a feature that it would otherwise ignore.
const FIRST_VERSION: u32 = 1;
const VERSION_WITH_VOLUMES_AND_ITEMS: u32 = 2;
const VERSION_WITH_REFRESH: u32 = 3;
const VERSION_WITH_GATEWAY: u32 = 4;
const LATEST_VERSION: u32 = VERSION_WITH_GATEWAY;

/// Linux refuses to start a program that has a variable of 128 KiB, so a long spec is split into
/// chunks, each in a variable of its own.
const MAX_CHUNK_BYTES: usize = 100 * 1024;
const DAMAGED: &str = "the fetch spec is damaged; create the pod again";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FetchSpec {
    pub version: u32,
    /// The format of the pod's helpers. 0.2.0 did not record it, and wrote format 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_format: Option<u32>,
    /// How the fetch reaches 1Password. 0.2.0 did not record it, and the program that runs the
    /// fetch then decides. An older fetch may ignore both fields, so they need no new version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backend: Option<Backend>,
    /// A folder of CA certificates that the fetch trusts beside its image's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ca_dir: Option<String>,
    /// This is set if the back end is the gateway.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gateway: Option<GatewayEndpoint>,
    pub containers: Vec<ContainerSpec>,
}

/// What a fetch does for one container.
#[derive(Serialize, Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerSpec {
    /// The container's name. The fetch mounts the container's secrets volume at a folder of this
    /// name.
    pub name: String,
    /// True if the references in the container's environment are fetched, as in mode `isolated`.
    pub values: bool,
    /// The container's `envFrom` entries, in their order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub env_from: Vec<EnvFrom>,
    /// The position and parts of each env entry whose `$(VAR)` the fetch must expand.
    ///
    /// The kubelet cannot expand the copy of such an entry, because the variables that it uses have
    /// other names in the fetch. The kubelet does turn `$$` into `$`, though, so the text of the
    /// copy alone would not tell `$(A)` from `$$(A)`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub composed: Vec<(usize, Vec<Part>)>,
    /// The positions of the env entries that come from a Secret, in ascending order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub from_secrets: Vec<usize>,
    /// True if an env entry other than a token has a `valueFrom` that can change between restarts,
    /// such as a key of a `ConfigMap`. It is left false if there is an `env_from`, which can always
    /// change.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_keys: bool,
    /// The file mode of the saved values. If there are `files`, their mode is used instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values_mode: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<Files>,
    /// The items of `env-from-item`, as written. Each may use `$(VAR)`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub env_items: Vec<String>,
    /// The volumes that the container mounts and that may hold references.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub volumes: Vec<VolumeSpec>,
    /// This is set if the container has rendered volumes, and a known uid other than 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reader: Option<Reader>,
    /// This is set if a sidecar keeps the container's files current.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refresh: Option<Refresh>,
    /// The setting `fetch-timeout`, if it is not the default. An older fetch ignores it, and only
    /// gives up sooner, so it needs no new version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Refresh {
    /// The interval between two rounds of the sidecar.
    pub seconds: u64,
    /// The name of the token's variable, if the sidecar also mounts the token's Secret in order to
    /// follow its changes. Only the sidecar's own spec sets this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
}

/// A Secret, `ConfigMap` or projected volume that a container mounts.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct VolumeSpec {
    pub name: String,
    /// The name of a twin volume with the same files, which the fetch reads instead. There is a
    /// twin if the original's file modes keep the fetch out, or if the original holds a token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stand_in: Option<String>,
    /// True if any of the files comes from a Secret.
    pub is_secret: bool,
    pub handling: ReferenceHandling,
    /// The files and folders of the volume that the container mounts. An empty list means all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    /// The paths inside this volume at which the container mounts other volumes. The fetch makes
    /// these folders, because the container runtime cannot make them in a read-only copy.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mount_points: Vec<String>,
    /// True if the sidecar keeps the rendered copy current.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_refreshed: bool,
    /// The container's mounts of the rendered copy, each as its `mountPath` and its `subPath`. They
    /// are listed only in a pod that may run in a sandbox, where such a mount can be empty.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mounts_to_confirm: Vec<(String, String)>,
}

/// What the fetch does about the references in a volume.
#[derive(Serialize, Deserialize, Clone, Copy, PartialEq, Eq)]
#[serde(rename_all = "camelCase")]
pub enum ReferenceHandling {
    /// The container gets a copy of the volume with the secrets filled in.
    Render,
    /// The fetch fails if a file is one reference, and mentions other references in its log.
    Refuse,
    /// The fetch only mentions the references in its log.
    Mention,
}

/// The user who reads a rendered volume, from which the fetch works out the file modes of the copy.
#[derive(Serialize, Deserialize, Clone, Copy)]
#[serde(rename_all = "camelCase")]
pub struct Reader {
    pub uid: i64,
    /// True if the user may be in the group that owns the original files.
    pub in_group: bool,
}

/// One `envFrom` entry of a container.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EnvFrom {
    /// The index of the copy among the fetch's own `envFrom` entries. Containers that import the
    /// same Secret or `ConfigMap` share one copy.
    pub source: usize,
    /// The `prefix` that the container gives to the entry.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub prefix: String,
    pub is_secret: bool,
}

/// The files that the fetch writes to a container's secrets volume.
#[derive(Serialize, Deserialize)]
pub struct Files {
    /// The permission bits of every file.
    pub mode: u32,
    /// The reference of each `file.<name>`, by file name. Each may use `$(VAR)`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub references: BTreeMap<String, String>,
    /// The text of each `template.<name>`, by file name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub templates: BTreeMap<String, String>,
    /// The items of `files-from-item`, as written. Each may use `$(VAR)`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<String>,
}

/// The name of the variable that holds this chunk of the spec.
pub fn chunk_name(index: usize) -> String {
    format!("{RESERVED_PREFIX}SPEC_{index}")
}

/// The prefix that the fetch's `envFrom` entry with this index gives to its variables.
pub fn source_prefix(index: usize) -> String {
    format!("{RESERVED_PREFIX}FROM_{index}_")
}

/// The name of the fetch's copy of an env entry: `OP_LAUNCH_<container>_<position>_<name>`.
///
/// A container's name has no `_` and no capital letter. So it is clear where that name ends, and it
/// cannot be `FROM` or `SPEC`.
#[derive(PartialEq, Debug)]
pub struct CopyName<'a> {
    pub container: &'a str,
    /// The entry's position among the container's copies. A name may be defined twice, and the
    /// order decides what `$(VAR)` sees.
    pub position: usize,
    pub name: &'a str,
}

impl<'a> CopyName<'a> {
    pub fn parse(variable: &'a str) -> Option<Self> {
        let (container, rest) = variable.strip_prefix(RESERVED_PREFIX)?.split_once('_')?;
        // This is a variable of `source_prefix`, whose name has the same shape.
        if container == "FROM" {
            return None;
        }
        let (position, name) = rest.split_once('_')?;
        Some(Self {
            container,
            position: position.parse().ok()?,
            name,
        })
    }
}

impl fmt::Display for CopyName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{RESERVED_PREFIX}{}_{}_{}",
            self.container, self.position, self.name
        )
    }
}

impl ContainerSpec {
    fn required_version(&self) -> u32 {
        let has_file_items = self
            .files
            .as_ref()
            .is_some_and(|files| !files.items.is_empty());
        let has_rendered_volume = self
            .volumes
            .iter()
            .any(|volume| volume.handling == ReferenceHandling::Render);
        if self.refresh.is_some() {
            VERSION_WITH_REFRESH
        } else if has_rendered_volume || has_file_items || !self.env_items.is_empty() {
            VERSION_WITH_VOLUMES_AND_ITEMS
        } else {
            FIRST_VERSION
        }
    }
}

/// The fields that say which release can work with a spec. They can be read even if a later
/// release has changed the rest of the spec.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SpecHeader {
    version: u32,
    pod_format: Option<u32>,
    backend: Option<String>,
}

impl SpecHeader {
    /// Returns `None` if there is no spec, or if it is damaged.
    pub fn from_chunks(value_of: impl Fn(&str) -> Option<Vec<u8>>) -> Option<Self> {
        serde_json::from_slice(&join_chunks(value_of)).ok()
    }

    /// Whether the spec has a version, a pod format or a back end that this release does not know.
    pub fn is_of_later_release(&self) -> bool {
        let has_unknown_backend = self
            .backend
            .as_ref()
            .is_some_and(|name| name.parse::<Backend>().is_err());
        self.version > LATEST_VERSION
            || self.pod_format.is_some_and(|format| format > POD_FORMAT)
            || has_unknown_backend
    }
}

fn join_chunks(value_of: impl Fn(&str) -> Option<Vec<u8>>) -> Vec<u8> {
    (0..)
        .map_while(|index| value_of(&chunk_name(index)))
        .flatten()
        .collect()
}

impl FetchSpec {
    pub fn new(containers: Vec<ContainerSpec>) -> Self {
        let version = containers
            .iter()
            .map(ContainerSpec::required_version)
            .max()
            .unwrap_or(FIRST_VERSION);
        Self {
            version,
            pod_format: None,
            backend: None,
            ca_dir: None,
            gateway: None,
            containers,
        }
    }

    /// Records the current [`POD_FORMAT`], and the back end.
    pub fn record_format_and(&mut self, backend: Backend) {
        self.pod_format = Some(POD_FORMAT);
        self.backend = Some(backend);
    }

    pub fn use_gateway(&mut self, endpoint: GatewayEndpoint) {
        self.record_format_and(Backend::Gateway);
        self.version = self.version.max(VERSION_WITH_GATEWAY);
        self.gateway = Some(endpoint);
    }

    /// How long the fetch waits through passing faults. No container starts before the fetch has
    /// ended, so the longest of their times counts.
    pub fn timeout(&self) -> Duration {
        let timeouts = self.containers.iter().map(|container| {
            let seconds = container.timeout_seconds;
            seconds.map_or(DEFAULT_FETCH_TIMEOUT, Duration::from_secs)
        });
        timeouts.max().unwrap_or(DEFAULT_FETCH_TIMEOUT)
    }

    /// The names and values of the variables that carry the spec.
    pub fn to_chunks(&self) -> Vec<(String, String)> {
        let json = serde_json::to_string(self).expect("a spec is plain JSON");
        let mut chunks = Vec::new();
        let mut rest = json.as_str();
        while !rest.is_empty() {
            let (chunk, after) = rest.split_at(rest.floor_char_boundary(MAX_CHUNK_BYTES));
            chunks.push((chunk_name(chunks.len()), chunk.into()));
            rest = after;
        }
        chunks
    }

    /// Reads the spec from the variables that `value_of` looks up. Returns `None` if there is none.
    pub fn from_chunks(value_of: impl Fn(&str) -> Option<Vec<u8>>) -> Result<Option<Self>> {
        let json = join_chunks(value_of);
        if json.is_empty() {
            return Ok(None);
        }
        // The version is read by itself, so that a newer spec is not reported as a damaged one.
        let SpecHeader { version, .. } = serde_json::from_slice(&json).context(DAMAGED)?;
        ensure!(
            (FIRST_VERSION..=LATEST_VERSION).contains(&version),
            "the fetch spec has version {version}, which this op-launch does not know; \
             set init.image to the injector's release"
        );
        let spec = serde_json::from_slice(&json).context(DAMAGED)?;
        Ok(Some(spec))
    }
}
