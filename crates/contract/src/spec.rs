//! The fetch spec: what the webhook tells a fetch container to do.
//!
//! One fetch serves several containers, whose variables may have the same names. So it gets a copy of each container's
//! `env` and `envFrom` under names that keep them apart, and the spec says how to put each environment together again.
//! The spec stands in the patch, so of the pod's env values it holds only lengths and the names in `$(…)`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::backend::Backend;
use crate::layout::{Part, RESERVED_PREFIX};

/// The format of the helpers that this release adds to a new pod.
pub const POD_FORMAT: u32 = 2;
/// The lowest that will do is written, and an older fetch refuses what it would otherwise ignore. Version 2 adds rendered
/// volumes and items, and 3 refresh.
const VERSIONS: [u32; 3] = [1, 2, 3];
/// Linux refuses to start a program with a variable of 128 KiB, so a longer spec takes several.
const LONGEST_CHUNK: usize = 100 * 1024;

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
    /// A folder with more CA certificates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ca_dir: Option<String>,
    pub containers: Vec<ContainerSpec>,
}

#[derive(Serialize, Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerSpec {
    /// Also the name of the folder at which its secrets volume is mounted.
    pub name: String,
    /// Whether the references in its environment are fetched.
    pub values: bool,
    /// In the container's order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub env_from: Vec<EnvFrom>,
    /// The env entries that use `$(VAR)`, by position. The kubelet cannot expand their copies, as the names differ,
    /// but it does turn `$$` into `$`. So the text alone would no longer tell `$(A)` from `$$(A)`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub composed: Vec<(usize, Vec<Part>)>,
    /// The positions of the env entries that come from a Secret.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub from_secrets: Vec<usize>,
    /// Whether an env entry other than a token is a key of something that can change, such as a `ConfigMap`.
    /// It is not set beside `env_from`, which implies as much.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_keys: bool,
    /// The mode of the saved values, where there are no `files` to share theirs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values_mode: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<Files>,
    /// As in `env-from-item`. Each may use `$(VAR)`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub env_items: Vec<String>,
    /// The pod's volumes that it mounts, and that may hold references.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub volumes: Vec<VolumeSpec>,
    /// Set if it has rendered volumes, and a known uid other than 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reader: Option<Reader>,
    /// Set if a sidecar keeps its files current.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refresh: Option<Refresh>,
}

#[derive(Serialize, Deserialize)]
pub struct Refresh {
    pub seconds: u64,
    /// In the sidecar's own spec, the variable whose Secret is mounted too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct VolumeSpec {
    pub name: String,
    /// A volume with the same files, where the fetch could not or should not read the original.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stand_in: Option<String>,
    pub is_secret: bool,
    pub handling: Handling,
    /// The files and folders in it that the container mounts. None means all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    /// Where the container mounts other volumes inside it. The runtime cannot make those folders in a read-only copy.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mount_points: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_refreshed: bool,
}

/// What becomes of the references in a volume.
#[derive(Serialize, Deserialize, Clone, Copy, PartialEq, Eq)]
#[serde(rename_all = "camelCase")]
pub enum Handling {
    Render,
    /// A file that is one reference stops the start.
    Refuse,
    /// The log mentions them.
    Mention,
}

#[derive(Serialize, Deserialize, Clone, Copy)]
#[serde(rename_all = "camelCase")]
pub struct Reader {
    pub uid: i64,
    /// Whether it may be in the group of the original files.
    pub in_group: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EnvFrom {
    /// Which of the fetch's `envFrom` entries is the copy. Containers may share one.
    pub source: usize,
    /// The container's own prefix.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub prefix: String,
    pub is_secret: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Files {
    pub mode: u32,
    /// By file name. Each may use `$(VAR)`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub references: BTreeMap<String, String>,
    /// By file name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub templates: BTreeMap<String, String>,
    /// As in `files-from-item`. Each may use `$(VAR)`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<String>,
}

pub fn chunk_name(index: usize) -> String {
    format!("{RESERVED_PREFIX}SPEC_{index}")
}

/// The prefix of the variables that come by the fetch's `envFrom` entry of this index.
pub fn source_prefix(index: usize) -> String {
    format!("{RESERVED_PREFIX}FROM_{index}_")
}

/// The name of an env entry's copy. A container's name has no `_` and no capital, so it cannot be mistaken.
#[derive(PartialEq, Debug)]
pub struct CopyName<'a> {
    pub container: &'a str,
    /// Among the container's copies. A name may be defined twice, and order decides what `$(VAR)` sees.
    pub position: usize,
    pub name: &'a str,
}

impl<'a> CopyName<'a> {
    pub fn parse(variable: &'a str) -> Option<Self> {
        let (container, rest) = variable.strip_prefix(RESERVED_PREFIX)?.split_once('_')?;
        let (position, name) = rest.split_once('_').filter(|_| container != "FROM")?;
        Some(Self {
            container,
            position: position.parse().ok()?,
            name,
        })
    }
}

impl std::fmt::Display for CopyName<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{RESERVED_PREFIX}{}_{}_{}",
            self.container, self.position, self.name
        )
    }
}

impl ContainerSpec {
    fn version(&self) -> u32 {
        let has_items = !self.env_items.is_empty()
            || self
                .files
                .as_ref()
                .is_some_and(|files| !files.items.is_empty());
        if self.refresh.is_some() {
            3
        } else if has_items
            || self
                .volumes
                .iter()
                .any(|volume| volume.handling == Handling::Render)
        {
            2
        } else {
            1
        }
    }
}

impl FetchSpec {
    pub fn new(ca_dir: Option<String>, containers: Vec<ContainerSpec>) -> Self {
        let version = containers
            .iter()
            .map(ContainerSpec::version)
            .max()
            .unwrap_or(1);
        Self {
            version,
            pod_format: None,
            backend: None,
            ca_dir,
            containers,
        }
    }

    pub fn record_format_and(&mut self, backend: Backend) {
        self.pod_format = Some(POD_FORMAT);
        self.backend = Some(backend);
    }

    /// The names and values of the variables that carry it.
    pub fn to_chunks(&self) -> Vec<(String, String)> {
        let json = serde_json::to_string(self).expect("a spec is plain JSON");
        let (mut chunks, mut rest) = (Vec::new(), &*json);
        while !rest.is_empty() {
            let (chunk, after) = rest.split_at(rest.floor_char_boundary(LONGEST_CHUNK));
            chunks.push((chunk_name(chunks.len()), chunk.into()));
            rest = after;
        }
        chunks
    }

    /// `None` if there is no spec among the variables.
    pub fn from_chunks(variable: impl Fn(&str) -> Option<Vec<u8>>) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let json: Vec<u8> = (0..)
            .map_while(|index| variable(&chunk_name(index)))
            .flatten()
            .collect();
        if json.is_empty() {
            return Ok(None);
        }
        let damaged = "the fetch spec is damaged; create the pod again";
        let Versioned { version } = serde_json::from_slice(&json).context(damaged)?;
        ensure!(
            VERSIONS.contains(&version),
            "the fetch spec has version {version}, which this op-launch does not know; set init.image to the injector's release"
        );
        serde_json::from_slice(&json).context(damaged).map(Some)
    }
}
