//! The plan itself: what differs between the pod as it is and the pod as it must be.

use std::borrow::Cow;

use k8s_openapi::api::core::v1::{self as k8s, ResourceRequirements};
use serde_json::value::RawValue;

use super::env::EnvEntry;
use crate::mount::{Mount, NewVolume};
use crate::pod::{Container, ContainerIndex, Pod};

/// About how much JSON a new helper takes, without its command, mounts and env.
const NEW_CONTAINER_BYTES: usize = 500;
/// About how much JSON the operations for one [`MovedMount`] take.
const MOVED_MOUNT_BYTES: usize = 300;
/// The quotes and the comma around a word of a command.
const WORD_OVERHEAD_BYTES: usize = 3;

pub struct Plan<'a> {
    pub pod: &'a Pod<'a>,
    /// The volumes to append to the pod's.
    pub volumes: Vec<NewVolume>,
    /// The pull secrets to append to the pod's.
    pub pull_secrets: Vec<&'a str>,
    /// The helpers that the pod lacks. Their env is in `containers`.
    pub new_containers: Vec<k8s::Container>,
    /// All init containers, old and new, in the order in which they must run.
    pub init_containers: Vec<ContainerId>,
    /// A container that copies env entries from another comes before that other container, which
    /// may then remove its originals.
    pub containers: Vec<ContainerChanges<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum ContainerId {
    Existing(ContainerIndex),
    /// An index into [`Plan::new_containers`].
    New(usize),
}

/// What one container must become.
pub struct ContainerChanges<'a> {
    pub id: ContainerId,
    /// The container as the pod has it. This is `None` for a new helper.
    pub before: Option<&'a Container<'a>>,
    pub command: Option<CommandChange<'a>>,
    /// Fields to set in the `securityContext` of a helper from an earlier pass.
    pub security: Vec<(&'static str, serde_json::Value)>,
    /// New resources for a helper from an earlier pass.
    pub resources: Option<ResourceRequirements>,
    /// Whether a sidecar has lost its `restartPolicy`, and so would keep the pod from starting.
    pub becomes_sidecar: bool,
    /// The probes and hooks that get the wrapper, each as its path inside the container.
    pub wrapped_handlers: Vec<&'static str>,
    /// While the plan is being made, this has every mount that the container needs. In the finished
    /// plan it has only the mounts to append.
    pub mounts: Vec<Mount>,
    pub moved_mounts: Vec<MovedMount>,
    /// The whole wanted `env`. An entry of the container's that is not kept in here is removed.
    pub env: Vec<EnvEntry<'a>>,
    /// The container's `envFrom` entries to remove, in their order.
    pub removed_env_from: Vec<&'a &'a RawValue>,
    /// The entries to append to the container's `envFrom`.
    pub added_env_from: Vec<EnvFromCopy<'a>>,
}

pub enum CommandChange<'a> {
    /// Replaces `command`.
    Set(Vec<Cow<'a, str>>),
    /// Inserts `words` after the first `after` words of `command` and `args` together. The
    /// container's own words do not appear in the patch.
    Insert {
        after: usize,
        words: Vec<Cow<'a, str>>,
    },
}

/// One of the container's mounts, which is to show the rendered copy of its volume.
pub struct MovedMount {
    /// The mount's index in the container's `volumeMounts`.
    pub index: usize,
    pub volume: String,
    /// This is `subPath` or `subPathExpr`.
    pub sub_path_field: &'static str,
    pub sub_path: String,
}

/// A copy of one of another container's `envFrom` entries.
pub struct EnvFromCopy<'a> {
    pub container: ContainerIndex,
    /// A reference into that container's list, from which the patch works out the entry's index.
    pub original: &'a &'a RawValue,
    /// If this is set, it replaces the original's prefix.
    pub prefix: Option<String>,
}

impl<'a> ContainerChanges<'a> {
    /// Changes that leave the container as it is.
    pub fn none(id: ContainerId, before: Option<&'a Container<'a>>) -> Self {
        let env = match before {
            Some(container) => container.env.iter().map(EnvEntry::kept).collect(),
            None => Vec::new(),
        };
        Self {
            id,
            before,
            command: None,
            security: Vec::new(),
            resources: None,
            becomes_sidecar: false,
            wrapped_handlers: Vec::new(),
            mounts: Vec::new(),
            moved_mounts: Vec::new(),
            env,
            removed_env_from: Vec::new(),
            added_env_from: Vec::new(),
        }
    }

    /// The `envFrom` entries that the container has now.
    pub fn present_env_from(&self) -> &'a [&'a RawValue] {
        match self.before {
            Some(container) => &container.env_from,
            None => &[],
        }
    }

    /// Changes the uid of a helper from an earlier pass.
    pub fn run_as(&mut self, uid: i64) {
        self.security.push(("runAsUser", uid.into()));
        self.security.push(("runAsNonRoot", (uid != 0).into()));
    }

    /// About how much JSON these changes add to the pod.
    pub fn json_bytes(&self) -> usize {
        let mut bytes = self.moved_mounts.len() * MOVED_MOUNT_BYTES;
        if let Some(CommandChange::Set(words) | CommandChange::Insert { words, .. }) = &self.command
        {
            bytes += words
                .iter()
                .map(|word| word.len() + WORD_OVERHEAD_BYTES)
                .sum::<usize>();
        }
        for entry in self.env.iter().filter(|entry| !entry.is_kept()) {
            bytes += entry.json_bytes();
        }
        for copy in &self.added_env_from {
            bytes += copy.original.get().len();
        }
        if self.before.is_none() {
            bytes += NEW_CONTAINER_BYTES + self.mounts.iter().map(Mount::json_bytes).sum::<usize>();
        }
        bytes
    }
}
