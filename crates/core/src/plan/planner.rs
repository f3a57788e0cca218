//! Builds a [`Plan`] in three steps: the changes to the apps, then the helpers, then what follows
//! from both.

use super::app::App;
use super::changes::{ContainerChanges, Plan};
use super::helpers::Helpers;
use super::{op_folders, order, volumes};
use crate::config::Config;
use crate::gateway::GatewayLocation;
use crate::message::{Denial, Warnings};
use crate::observe::{HelperRole, Observation};
use crate::pod::{Entrypoints, Pod};
use crate::size::SizeEstimate;
use crate::targets::Target;

/// The second step, between [`Planner::new`] and [`Planner::finish`]. Each pod format has a
/// function of this type.
pub type AddHelpers = fn(&mut Planner<'_>, &mut Warnings) -> Result<(), Denial>;

pub struct Planner<'a> {
    pub(super) observation: &'a Observation<'a>,
    pub(super) targets: &'a [Target<'a>],
    pub(super) config: &'a Config,
    pub(super) gateway: GatewayLocation<'a>,
    /// One for each target, in the same order.
    pub(super) apps: Vec<App<'a>>,
    pub(super) helpers: Helpers<'a>,
    pub(super) size: SizeEstimate,
}

impl<'a> Planner<'a> {
    /// Plans the changes to each target. `pod_bytes` is the size of the pod as JSON.
    pub fn new(
        observation: &'a Observation<'a>,
        targets: &'a [Target<'a>],
        entrypoints: &'a Entrypoints,
        config: &'a Config,
        gateway: GatewayLocation<'a>,
        pod_bytes: usize,
    ) -> Result<Self, Denial> {
        let mut size = SizeEstimate::starting_at(pod_bytes);
        let read_only_volumes = op_folders::read_only_volumes(observation.pod);
        let mut apps = Vec::new();
        for target in targets {
            let app = App::plan(target, entrypoints, &read_only_volumes)?;
            size.add(app.changes.json_bytes())?;
            apps.push(app);
        }
        let helpers = Helpers::new(observation, targets, config);
        Ok(Self {
            observation,
            targets,
            config,
            gateway,
            apps,
            helpers,
            size,
        })
    }

    /// Takes the tokens out of the apps, now that the fetches have copies. Then it orders the init
    /// containers, and finds the volumes, mounts and pull secrets that the pod lacks.
    pub fn finish(self) -> Result<Plan<'a>, Denial> {
        let Self {
            observation,
            targets,
            config,
            apps,
            helpers,
            ..
        } = self;
        let mut planned_helpers = helpers.planned;
        let init_containers = order::of_init_containers(observation, targets, &planned_helpers)?;

        // The patch edits the containers in this order. A sidecar copies env entries from its
        // fetch, and a fetch from its apps, so each must be edited before its source is.
        planned_helpers.sort_by_key(|helper| helper.role != HelperRole::Refresh);
        let mut containers: Vec<ContainerChanges<'a>> = planned_helpers
            .into_iter()
            .map(|helper| helper.changes)
            .collect();
        for mut app in apps {
            app.remove_tokens();
            containers.push(app.changes);
        }

        let volumes = volumes::missing_volumes(observation, &containers)?;
        for changes in &mut containers {
            volumes::keep_only_missing_mounts(changes)?;
        }
        Ok(Plan {
            pod: observation.pod,
            volumes,
            pull_secrets: missing_pull_secrets(observation.pod, config),
            new_containers: helpers.new_containers,
            init_containers,
            containers,
        })
    }
}

fn missing_pull_secrets<'a>(pod: &Pod<'_>, config: &'a Config) -> Vec<&'a str> {
    let present = &pod.spec.image_pull_secrets;
    config
        .init_pull_secrets
        .iter()
        .map(String::as_str)
        .filter(|name| !present.iter().any(|secret| *secret.name == **name))
        .collect()
}
