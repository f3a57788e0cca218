//! Our init containers: makes those that the pod lacks, and mends those from an earlier pass.

use std::borrow::Cow;
use std::cell::OnceCell;

use k8s_openapi::api::core::v1::ResourceRequirements;
use op_contract::paths::{BIN_DIR, OP_LAUNCH, OP_LAUNCH_IN_IMAGE};

use super::changes::{CommandChange, ContainerChanges, ContainerId};
use super::order::{Helper, Slot};
use super::recipe::{NewContainer, SeccompProfile, SecurityContext};
use super::resources::Sizing;
use super::sidecar_resources::SidecarSizing;
use super::uids;
use crate::config::{Config, MEMORY_FOR_CONNECT};
use crate::message::{Denial, DenialReason, Warnings};
use crate::mount::Mount;
use crate::names::{COPY_LAUNCH, COPY_OP};
use crate::observe::{HelperRole, Observation, Observed};
use crate::pod::{Container, ContainerIndex};
use crate::targets::Target;
use op_contract::backend::Backend;
use op_contract::diagnostic::Quoted;

/// What sets one helper apart from the others.
pub struct Recipe<'a> {
    pub name: String,
    /// The tag of the `op` image. `None` for our own image.
    pub op_version: Option<&'a str>,
    pub command: Vec<String>,
    pub mounts: Vec<Mount>,
    pub uid: Option<i64>,
    pub slot: Option<Slot>,
}

pub struct Helpers<'a> {
    observation: &'a Observation<'a>,
    targets: &'a [Target<'a>],
    config: &'a Config,
    sizing: Sizing<'a>,
    sidecar_sizing: OnceCell<SidecarSizing>,
    /// Some policies ask for a profile on every container, and others forbid any. The app shows which.
    has_seccomp: bool,
    /// In the order in which they must run.
    pub all: Vec<Helper<'a>>,
    pub new: Vec<NewContainer<'a>>,
}

impl<'a> Helpers<'a> {
    pub fn new(
        observation: &'a Observation<'a>,
        targets: &'a [Target<'a>],
        config: &'a Config,
    ) -> Self {
        Self {
            observation,
            targets,
            config,
            sizing: Sizing::new(observation, targets),
            sidecar_sizing: OnceCell::new(),
            has_seccomp: targets
                .iter()
                .any(|target| sets_seccomp(target.container()) == Some(true)),
            all: Vec::new(),
            new: Vec::new(),
        }
    }

    /// The containers that copy `op` and `op-launch` to where the others can run them.
    pub fn add_copies(&mut self) -> Result<(), Denial> {
        let (pod, config) = (self.observation.pod, self.config);
        let with_op = self
            .targets
            .iter()
            .filter(|target| target.backend == Backend::Op);
        let (fetching, running): (Vec<_>, Vec<_>) =
            with_op.partition(|target| target.delivery.files().is_some());
        let copy = |name: &str, command: [&str; 3], targets: &[&Target<'_>]| Recipe {
            name: name.into(),
            op_version: None,
            command: command.map(String::from).into(),
            mounts: vec![Mount::bin()],
            slot: None,
            uid: uids::for_copy(pod, targets.iter().map(|target| target.container()), config),
        };
        if let Some(first) = running.first() {
            if self.observation.helper(COPY_OP).is_none() {
                check_shared_version(first, &running)?;
            }
            let recipe = copy(COPY_OP, ["cp", "/usr/local/bin/op", BIN_DIR], &running);
            self.add(
                HelperRole::CopyOp,
                Recipe {
                    op_version: Some(first.options.version),
                    ..recipe
                },
            )?;
        }
        if !fetching.is_empty() {
            let mut recipe = copy(
                COPY_LAUNCH,
                [OP_LAUNCH_IN_IMAGE, "install", BIN_DIR],
                &fetching,
            );
            recipe
                .mounts
                .extend((!self.observation.is_format_1).then(Mount::work));
            self.add(HelperRole::CopyLaunch, recipe)?;
        }
        Ok(())
    }

    pub fn warn_of_too_little_memory(&self, warnings: &mut Warnings) {
        let reads_connect = self
            .targets
            .iter()
            .any(|target| target.backend == Backend::Connect);
        if reads_connect
            && self.config.init_resources.is_none()
            && self.sizing.is_too_small_for_connect()
        {
            warnings.add(format_args!(
                "the fetch gets the app's memory limit, and may be killed under {MEMORY_FOR_CONNECT}; raise it, or set init.resources"
            ));
        }
    }

    /// Returns its changes, for the caller to add a fetch's env.
    pub fn add(
        &mut self,
        role: HelperRole,
        recipe: Recipe<'_>,
    ) -> Result<&mut ContainerChanges<'a>, Denial> {
        let (mounts, slot) = (recipe.mounts.clone(), recipe.slot);
        let mut changes = match self.observation.named(&recipe.name) {
            None => {
                self.new.push(self.container(role, recipe));
                ContainerChanges::none(ContainerId::New(self.new.len() - 1), None)
            }
            Some(&Observed {
                place: place @ ContainerIndex::Init(_),
                container,
                role: Some(_),
                ..
            }) => {
                let mut changes =
                    ContainerChanges::none(ContainerId::Existing(place), Some(container));
                changes.resources = self.correction(role, container, recipe.op_version.is_some());
                changes.becomes_sidecar = role == HelperRole::Refresh && !container.is_sidecar();
                if self.has_seccomp && sets_seccomp(container) == Some(false) {
                    changes.security.push((
                        "seccompProfile",
                        serde_json::json!(SeccompProfile::RuntimeDefault),
                    ));
                }
                let is_owner = matches!(role, HelperRole::Fetch | HelperRole::Refresh)
                    && !self.observation.is_format_1;
                if let Some(uid) = recipe
                    .uid
                    .filter(|uid| is_owner && self.observation.pod.uid_of(container) != Some(*uid))
                {
                    changes.run_as(uid);
                }
                // A fetch follows the settings, unless another webhook has wrapped it.
                if container.argv().next() == Some(OP_LAUNCH)
                    && !container
                        .command
                        .iter()
                        .map(|word| &**word)
                        .eq(&recipe.command)
                {
                    changes.command = Some(CommandChange::Set(
                        recipe.command.into_iter().map(Cow::from).collect(),
                    ));
                }
                changes
            }
            Some(_) => {
                let message = "the injector needs this name for an init container; rename yours";
                return Err(Denial::about(&recipe.name, DenialReason::Conflict, message));
            }
        };
        changes.mounts = mounts;
        Ok(&mut self
            .all
            .push_mut(Helper {
                role,
                slot,
                changes,
            })
            .changes)
    }

    fn sidecar_sizing(&self) -> &SidecarSizing {
        self.sidecar_sizing
            .get_or_init(|| SidecarSizing::new(self.observation))
    }

    fn resources(&self, role: HelperRole, holds_op: bool) -> Option<ResourceRequirements> {
        match role {
            HelperRole::Refresh => self
                .sidecar_sizing()
                .requirements(&self.config.refresh_resources, holds_op),
            _ => self
                .config
                .init_resources
                .clone()
                .or_else(|| self.sizing.requirements(holds_op)),
        }
    }

    /// The resources that one from an earlier pass must get, if its own no longer do.
    fn correction(
        &self,
        role: HelperRole,
        helper: &Container<'_>,
        holds_op: bool,
    ) -> Option<ResourceRequirements> {
        let present = helper.resources.unwrap_or_default();
        match role {
            HelperRole::Refresh if self.sidecar_sizing().suits(present) => None,
            HelperRole::Refresh => Some(self.resources(role, holds_op).unwrap_or_default()),
            _ if self.config.init_resources.is_some() => None,
            _ => self.sizing.correction(present, holds_op),
        }
    }

    fn container(&self, role: HelperRole, recipe: Recipe<'_>) -> NewContainer<'a> {
        let config = self.config;
        let (image, pull_policy) = match recipe.op_version {
            Some(version) => (
                [&config.op_repository, ":", version].concat(),
                &config.op_pull_policy,
            ),
            None => (config.init_image.clone(), &config.init_pull_policy),
        };
        NewContainer {
            name: recipe.name,
            image,
            image_pull_policy: pull_policy,
            command: recipe.command,
            volume_mounts: recipe.mounts,
            resources: self.resources(role, recipe.op_version.is_some()),
            restart_policy: (role == HelperRole::Refresh).then_some("Always"),
            security_context: SecurityContext::restricted(
                recipe.uid,
                self.has_seccomp,
                self.observation.pod,
            ),
            termination_message_policy: "FallbackToLogsOnError",
        }
    }
}

/// `None` if it has no `securityContext` at all.
fn sets_seccomp(container: &Container<'_>) -> Option<bool> {
    container
        .security_context
        .as_ref()
        .map(|context| context.seccomp_profile.is_some())
}

fn check_shared_version(first: &Target<'_>, running: &[&Target<'_>]) -> Result<(), Denial> {
    if let Some(other) = running
        .iter()
        .find(|other| other.options.version != first.options.version)
    {
        let message = format_args!(
            "its version differs from that of {}, but containers in mode run share one op; set one version",
            Quoted(first.name())
        );
        return Err(Denial::about(
            other.name(),
            DenialReason::InvalidSetting,
            message,
        ));
    }
    Ok(())
}
