//! Our init containers: makes those that the pod lacks, and mends those from an earlier pass.

use std::borrow::Cow;

use k8s_openapi::api::core::v1 as k8s;
use op_contract::paths::{BIN_DIR, OP_LAUNCH};

use super::resources::Sizing;
use super::uids;
use super::wanted::{Changes, Command, Id};
use crate::inject::config::Config;
use crate::inject::mount::Mount;
use crate::inject::names::{COPY_LAUNCH, COPY_OP};
use crate::inject::observe::{Observation, Observed, Role};
use crate::inject::targets::Target;
use crate::message::{Denial, Quoted, Reason};
use crate::pod::{Place, Pod};

/// What sets one helper apart from the others.
pub struct Recipe<'a> {
    pub name: String,
    /// The tag of the `op` image. `None` for our own image.
    pub op_version: Option<&'a str>,
    pub command: Vec<String>,
    pub mounts: Vec<Mount>,
    pub uid: Option<i64>,
}

pub struct Helper<'a> {
    pub role: Role,
    pub changes: Changes<'a>,
}

pub struct Helpers<'a> {
    observation: &'a Observation<'a>,
    targets: &'a [Target<'a>],
    config: &'a Config,
    sizing: Sizing<'a>,
    /// In the order in which they must run.
    pub all: Vec<Helper<'a>>,
    pub new: Vec<k8s::Container>,
}

impl<'a> Helpers<'a> {
    pub fn new(observation: &'a Observation<'a>, targets: &'a [Target<'a>], config: &'a Config) -> Self {
        Self {
            observation,
            targets,
            config,
            sizing: Sizing::new(observation, targets),
            all: Vec::new(),
            new: Vec::new(),
        }
    }

    /// The containers that copy `op` and `op-launch` to where the others can run them.
    pub fn add_copies(&mut self) -> Result<(), Denial> {
        let (pod, config) = (self.observation.pod, self.config);
        let (fetching, running): (Vec<_>, Vec<_>) =
            self.targets.iter().partition(|target| target.delivery.files().is_some());
        let copy = |name: &str, command: [&str; 3], targets: &[&Target<'_>]| Recipe {
            name: name.into(),
            op_version: None,
            command: command.map(String::from).into(),
            mounts: vec![Mount::bin()],
            uid: uids::for_copy(pod, targets.iter().map(|target| target.container()), config),
        };
        if let Some(op_version) = shared_version(&running)? {
            let recipe = copy(COPY_OP, ["cp", "/usr/local/bin/op", BIN_DIR], &running);
            self.add(Role::CopyOp, Recipe { op_version: Some(op_version), ..recipe })?;
        }
        if !fetching.is_empty() {
            let mut recipe = copy(COPY_LAUNCH, ["/op-launch", "install", BIN_DIR], &fetching);
            recipe.mounts.extend((!self.observation.is_format_1).then(Mount::work));
            self.add(Role::CopyLaunch, recipe)?;
        }
        Ok(())
    }

    /// Returns its changes, for the caller to add a fetch's env.
    pub fn add(&mut self, role: Role, recipe: Recipe<'_>) -> Result<&mut Changes<'a>, Denial> {
        let mut changes = match self.observation.named(&recipe.name) {
            None => {
                self.new.push(self.container(&recipe));
                Changes::none(Id::New(self.new.len() - 1), None)
            }
            Some(&Observed { place: place @ Place::Init(_), container, role: Some(_), .. }) => {
                let mut changes = Changes::none(Id::Existing(place), Some(container));
                // A fetch follows the settings, unless another webhook has wrapped it.
                if container.argv().next() == Some(OP_LAUNCH)
                    && !container.command.iter().map(|word| &**word).eq(&recipe.command)
                {
                    changes.command = Some(Command::Set(recipe.command.into_iter().map(Cow::from).collect()));
                }
                changes
            }
            Some(_) => {
                let message = "the injector needs this name for an init container; rename yours";
                return Err(Denial::about(&recipe.name, Reason::Conflict, message));
            }
        };
        changes.mounts = recipe.mounts;
        Ok(&mut self.all.push_mut(Helper { role, changes }).changes)
    }

    fn container(&self, recipe: &Recipe<'_>) -> k8s::Container {
        let config = self.config;
        let (image, pull_policy) = match recipe.op_version {
            Some(version) => ([&config.op_repository, ":", version].concat(), &config.op_pull_policy),
            None => (config.init_image.clone(), &config.init_pull_policy),
        };
        k8s::Container {
            name: recipe.name.clone(),
            image: Some(image),
            image_pull_policy: Some(pull_policy.clone()),
            command: Some(recipe.command.clone()),
            volume_mounts: Some(recipe.mounts.iter().map(Mount::to_k8s).collect()),
            resources: config.init_resources.clone().or_else(|| self.sizing.requirements(recipe.op_version.is_some())),
            security_context: Some(restricted(recipe.uid, self.observation.pod)),
            termination_message_policy: Some("FallbackToLogsOnError".into()),
            ..Default::default()
        }
    }
}

/// `None` if no container is in mode `run`.
fn shared_version<'a>(running: &[&Target<'a>]) -> Result<Option<&'a str>, Denial> {
    let Some(first) = running.first() else { return Ok(None) };
    if let Some(other) = running.iter().find(|other| other.options.version != first.options.version) {
        let message = format_args!(
            "its version differs from that of {}, but containers in mode run share one op; set one version",
            Quoted(first.name())
        );
        return Err(Denial::about(other.name(), Reason::InvalidSetting, message));
    }
    Ok(Some(first.options.version))
}

/// All that Pod Security `restricted` asks for.
fn restricted(uid: Option<i64>, pod: &Pod<'_>) -> k8s::SecurityContext {
    k8s::SecurityContext {
        allow_privilege_escalation: Some(false),
        capabilities: Some(k8s::Capabilities { drop: Some(vec!["ALL".into()]), add: None }),
        read_only_root_filesystem: Some(true),
        // It is root only where the app is. The kubelet would then refuse to start it, as it would if the pod said `true`.
        run_as_non_root: match (uid, pod.uid()) {
            (Some(0), _) => Some(false),
            (None, Some(0)) => None,
            _ => Some(true),
        },
        run_as_user: uid,
        seccomp_profile: Some(k8s::SeccompProfile { type_: "RuntimeDefault".into(), localhost_profile: None }),
        ..Default::default()
    }
}
