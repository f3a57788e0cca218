//! The plan itself: what differs between the pod as it is and the pod as it must be.

use std::borrow::Cow;

use k8s_openapi::api::core::v1::ResourceRequirements;
use serde_json::value::RawValue;

use super::env::EnvEntry;
use super::recipe::NewContainer;
use crate::mount::{Mount, NewVolume};
use crate::pod::{Container, ContainerIndex, Pod};

/// About what a new init container takes as JSON without its command, mounts and env.
const CONTAINER_BYTES: usize = 500;
/// About what the operations for a [`MovedMount`] take.
const MOVE_BYTES: usize = 300;

pub struct Plan<'a> {
    pub pod: &'a Pod<'a>,
    /// To append.
    pub volumes: Vec<NewVolume>,
    /// To append.
    pub pull_secrets: Vec<&'a str>,
    /// Our init containers that the pod lacks.
    pub new_containers: Vec<NewContainer<'a>>,
    /// All of them, in the order in which they must run.
    pub init_containers: Vec<ContainerId>,
    /// Each comes before those whose env entries it copies, and which may then give them up.
    pub containers: Vec<ContainerChanges<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum ContainerId {
    Existing(ContainerIndex),
    /// One of [`Plan::new_containers`].
    New(usize),
}

/// What one container must become.
pub struct ContainerChanges<'a> {
    pub id: ContainerId,
    /// `None` for a new one.
    pub before: Option<&'a Container<'a>>,
    pub command: Option<CommandChange<'a>>,
    /// Fields to set in the `securityContext` of a helper from an earlier pass.
    pub security: Vec<(&'static str, serde_json::Value)>,
    /// In place of such a helper's own.
    pub resources: Option<ResourceRequirements>,
    /// Whether such a helper has lost its `restartPolicy`, and would keep the pod from ever starting.
    pub becomes_sidecar: bool,
    /// The probes and hooks that get `op-launch exec` in front, each as its path inside the container.
    pub wrapped_handlers: Vec<&'static str>,
    /// At first all that it needs. In the finished plan, those to append.
    pub mounts: Vec<Mount>,
    pub moved_mounts: Vec<MovedMount>,
    /// The whole list. An entry of the container's that is not kept in it is removed.
    pub env: Vec<EnvEntry<'a>>,
    /// The container's `envFrom` entries to remove, in their order.
    pub stale_sources: Vec<&'a &'a RawValue>,
    /// To append to its `envFrom`.
    pub new_sources: Vec<EnvSource<'a>>,
}

pub enum CommandChange<'a> {
    Set(Vec<Cow<'a, str>>),
    /// Puts `words` behind so many of `command` and `args`, which stay out of the patch.
    Insert {
        after: usize,
        words: Vec<Cow<'a, str>>,
    },
}

/// One of the container's mounts, which is to show the rendered copy of its volume.
pub struct MovedMount {
    pub index: usize,
    pub volume: String,
    /// `subPath` or `subPathExpr`, and its value.
    pub sub_path: (&'static str, String),
}

/// A copy of one of another container's `envFrom` entries.
pub struct EnvSource<'a> {
    pub container: ContainerIndex,
    pub source: &'a &'a RawValue,
    /// In place of its own.
    pub prefix: Option<String>,
}

impl<'a> ContainerChanges<'a> {
    /// Leaves the container as it is.
    pub fn none(id: ContainerId, before: Option<&'a Container<'a>>) -> Self {
        let env = before.map_or_else(Vec::new, |container| {
            container.env.iter().map(EnvEntry::kept).collect()
        });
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
            stale_sources: Vec::new(),
            new_sources: Vec::new(),
        }
    }

    /// For a helper from an earlier pass, whose files another uid must now own.
    pub fn run_as(&mut self, uid: i64) {
        self.security.extend([
            ("runAsUser", uid.into()),
            ("runAsNonRoot", (uid != 0).into()),
        ]);
    }

    /// About how much these changes add to the pod as JSON.
    pub fn bytes(&self) -> usize {
        let command = match &self.command {
            Some(CommandChange::Set(words) | CommandChange::Insert { words, .. }) => {
                words.iter().map(|word| word.len() + 3).sum()
            }
            None => 0,
        };
        let env: usize = self
            .env
            .iter()
            .filter(|entry| !entry.is_kept())
            .map(EnvEntry::bytes)
            .sum();
        let env_from: usize = self
            .new_sources
            .iter()
            .map(|copy| copy.source.get().len())
            .sum();
        let mounts = || self.mounts.iter().map(Mount::bytes).sum::<usize>();
        let rest = if self.before.is_none() {
            CONTAINER_BYTES + mounts()
        } else {
            0
        };
        command + env + env_from + rest + self.moved_mounts.len() * MOVE_BYTES
    }
}
