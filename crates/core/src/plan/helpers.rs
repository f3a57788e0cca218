//! Collects the pod's helpers. It makes those that the pod lacks, and repairs those that an earlier
//! pass added.

use std::borrow::Cow;
use std::cell::OnceCell;

use k8s_openapi::api::core::v1::{self as k8s, ResourceRequirements};
use op_contract::backend::Backend;
use op_contract::diagnostic::{Diagnostic, Quoted};
use op_contract::paths::{BIN_DIR, OP_LAUNCH, OP_LAUNCH_IN_IMAGE};

use super::changes::{CommandChange, ContainerChanges, ContainerId};
use super::order::PlannedHelper;
use super::recipe::{self, HelperImage, HelperRecipe};
use super::resources::HelperSizing;
use super::sidecar_resources::SidecarSizing;
use super::uids;
use crate::codes;
use crate::config::{Config, MEMORY_FOR_CONNECT};
use crate::message::{Denial, DenialReason, Warnings};
use crate::mount::Mount;
use crate::names::{COPY_LAUNCH, COPY_OP};
use crate::observe::{HelperRole, Observation, ObservedContainer};
use crate::pod::{Container, ContainerIndex};
use crate::targets::Target;

pub struct Helpers<'a> {
    observation: &'a Observation<'a>,
    targets: &'a [Target<'a>],
    config: &'a Config,
    sizing: HelperSizing<'a>,
    sidecar_sizing: OnceCell<SidecarSizing>,
    /// Some admission policies demand a seccomp profile on every container, and others forbid one.
    /// So the helpers set a profile if an injected container does.
    sets_seccomp: bool,
    /// All helpers, old and new, in the order in which they must run.
    pub planned: Vec<PlannedHelper<'a>>,
    pub new_containers: Vec<k8s::Container>,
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
            sizing: HelperSizing::new(observation, targets),
            sidecar_sizing: OnceCell::new(),
            sets_seccomp: targets
                .iter()
                .any(|target| has_seccomp_profile(target.container())),
            planned: Vec::new(),
            new_containers: Vec::new(),
        }
    }

    /// Adds the helper that copies `op` for the containers in mode `run`, if there are any.
    pub fn add_op_copy(&mut self) -> Result<(), Denial> {
        let users: Vec<&Target<'_>> = self
            .targets
            .iter()
            .filter(|target| !target.has_fetch())
            .collect();
        let Some(first) = users.first() else {
            return Ok(());
        };
        // After an earlier pass the version is chosen, and another one only gets a warning.
        if self.observation.helper(COPY_OP).is_none() {
            check_same_version(first, &users)?;
        }
        self.add(HelperRecipe {
            role: HelperRole::CopyOp,
            name: COPY_OP.into(),
            image: HelperImage::Op {
                tag: first.options.version,
            },
            command: ["cp", "/usr/local/bin/op", BIN_DIR]
                .map(String::from)
                .into(),
            mounts: vec![Mount::bin()],
            uid: self.uid_for_copy(&users),
            enforces_uid: false,
            slot: None,
        })?;
        Ok(())
    }

    /// Adds the helper that copies `op-launch` for the fetches in `op`'s image, if there are any.
    pub fn add_launch_copy(&mut self, mounts: &[Mount]) -> Result<(), Denial> {
        let users: Vec<&Target<'_>> = self
            .targets
            .iter()
            .filter(|target| target.has_fetch() && target.backend == Backend::Op)
            .collect();
        if users.is_empty() {
            return Ok(());
        }
        self.add(HelperRecipe {
            role: HelperRole::CopyLaunch,
            name: COPY_LAUNCH.into(),
            image: HelperImage::Injector,
            command: [OP_LAUNCH_IN_IMAGE, "install", BIN_DIR]
                .map(String::from)
                .into(),
            mounts: mounts.to_vec(),
            uid: self.uid_for_copy(&users),
            enforces_uid: false,
            slot: None,
        })?;
        Ok(())
    }

    fn uid_for_copy(&self, users: &[&Target<'_>]) -> Option<i64> {
        let apps = users.iter().map(|target| target.container());
        uids::like_apps(self.observation.pod, apps, self.config)
    }

    pub fn warn_of_too_little_memory(&self, warnings: &mut Warnings) {
        let runs_without_op = self
            .targets
            .iter()
            .any(|target| target.backend != Backend::Op);
        let copies_app_limit = self.config.init_resources.is_none();
        if runs_without_op && copies_app_limit && self.sizing.is_too_small_for_connect() {
            let cause = format!(
                "the fetch gets the app's memory limit, and may be killed under {MEMORY_FOR_CONNECT}"
            );
            warnings.push(
                Diagnostic::new(codes::LOW_MEMORY_LIMIT, cause)
                    .with_remedy("raise it, or set init.resources"),
            );
        }
    }

    pub fn warn_of_large_sidecar(&self, recipe: &HelperRecipe<'_>, warnings: &mut Warnings) {
        if let Some(resources) = self.resources(recipe)
            && let Some(diagnostic) = self.sidecar_sizing().check_cpu_share(&resources)
        {
            warnings.push(diagnostic);
        }
    }

    /// Returns the helper's changes, so that the caller can add its env.
    pub fn add(&mut self, recipe: HelperRecipe<'_>) -> Result<&mut ContainerChanges<'a>, Denial> {
        let role = recipe.role;
        let slot = recipe.slot;
        let mounts = recipe.mounts.clone();
        let mut changes = match self.observation.named(&recipe.name) {
            None => self.create(recipe),
            Some(existing) if is_helper_in_init_containers(existing) => {
                self.repair(existing, recipe)
            }
            Some(_) => return Err(name_is_taken(&recipe.name)),
        };
        changes.mounts = mounts;
        let helper = self.planned.push_mut(PlannedHelper {
            role,
            slot,
            changes,
        });
        Ok(&mut helper.changes)
    }

    fn create(&mut self, recipe: HelperRecipe<'_>) -> ContainerChanges<'a> {
        let id = ContainerId::New(self.new_containers.len());
        let resources = self.resources(&recipe);
        let pod = self.observation.pod;
        self.new_containers.push(recipe.into_container(
            pod,
            self.config,
            resources,
            self.sets_seccomp,
        ));
        ContainerChanges::none(id, None)
    }

    /// The helper keeps its image. Everything else follows what the pod needs now.
    fn repair(
        &self,
        existing: &ObservedContainer<'a>,
        recipe: HelperRecipe<'_>,
    ) -> ContainerChanges<'a> {
        let helper = existing.container;
        let mut changes =
            ContainerChanges::none(ContainerId::Existing(existing.place), Some(helper));
        changes.resources = self.corrected_resources(&recipe, helper);
        changes.becomes_sidecar = recipe.role == HelperRole::Refresh && !helper.is_sidecar();
        // A helper with no security context at all is from 1Password's injector, and stays so.
        if self.sets_seccomp && helper.security_context.is_some() && !has_seccomp_profile(helper) {
            let profile = serde_json::json!(recipe::default_seccomp_profile());
            changes.security.push(("seccompProfile", profile));
        }
        if recipe.enforces_uid
            && let Some(uid) = recipe.uid
            && self.observation.pod.uid_of(helper) != Some(uid)
        {
            changes.run_as(uid);
        }
        // If another webhook has wrapped the helper, its command starts with that wrapper, and
        // must stay as it is.
        let runs_op_launch_directly = helper.argv().next() == Some(OP_LAUNCH);
        let is_command_current = helper
            .command
            .iter()
            .map(|word| &**word)
            .eq(&recipe.command);
        if runs_op_launch_directly && !is_command_current {
            let words = recipe.command.into_iter().map(Cow::from).collect();
            changes.command = Some(CommandChange::Set(words));
        }
        changes
    }

    fn sidecar_sizing(&self) -> &SidecarSizing {
        self.sidecar_sizing
            .get_or_init(|| SidecarSizing::new(self.observation))
    }

    fn resources(&self, recipe: &HelperRecipe<'_>) -> Option<ResourceRequirements> {
        let has_op = recipe.image.has_op();
        if recipe.role == HelperRole::Refresh {
            return self
                .sidecar_sizing()
                .requirements(&self.config.refresh_resources, has_op);
        }
        self.config
            .init_resources
            .clone()
            .or_else(|| self.sizing.requirements(has_op))
    }

    /// New resources for a helper from an earlier pass. Returns `None` if its own still fit.
    fn corrected_resources(
        &self,
        recipe: &HelperRecipe<'_>,
        helper: &Container<'_>,
    ) -> Option<ResourceRequirements> {
        let present = helper.resources.unwrap_or_default();
        match recipe.role {
            HelperRole::Refresh if self.sidecar_sizing().keeps_qos_class(present) => None,
            HelperRole::Refresh => Some(self.resources(recipe).unwrap_or_default()),
            _ if self.config.init_resources.is_some() => None,
            _ => self.sizing.correction(present, recipe.image.has_op()),
        }
    }
}

fn is_helper_in_init_containers(observed: &ObservedContainer<'_>) -> bool {
    observed.role.is_some() && matches!(observed.place, ContainerIndex::Init(_))
}

fn has_seccomp_profile(container: &Container<'_>) -> bool {
    container
        .security_context
        .as_ref()
        .is_some_and(|context| context.seccomp_profile.is_some())
}

fn name_is_taken(name: &str) -> Denial {
    let cause = "the injector needs this name for an init container";
    let diagnostic = Diagnostic::new(codes::NAME_CLASH, cause)
        .with_remedy("rename yours")
        .in_container(name);
    DenialReason::Conflict.deny(diagnostic)
}

fn check_same_version(first: &Target<'_>, all: &[&Target<'_>]) -> Result<(), Denial> {
    let Some(other) = all
        .iter()
        .find(|other| other.options.version != first.options.version)
    else {
        return Ok(());
    };
    let cause = format!(
        "its version differs from that of {}, but containers in mode run share one op",
        Quoted(first.name())
    );
    let diagnostic = Diagnostic::new(codes::VERSIONS_DIFFER, cause)
        .with_remedy("set one version")
        .in_container(other.name());
    Err(DenialReason::InvalidSetting.deny(diagnostic))
}
