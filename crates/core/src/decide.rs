//! Runs the stages of the core on one pod. The server, `inject` and `check` all call this.

use crate::message::{Denial, Warnings};
use crate::observe::Observation;
use crate::patch::{self, Patch};
use crate::pod::{Entrypoints, ImageQuery};
use crate::settings::{Defaults, Sources};
use crate::targets::{self, Target};
use crate::{Config, lint, plan};

#[derive(Clone, Copy)]
pub struct DecisionInput<'a> {
    pub observation: &'a Observation<'a>,
    /// The pod's size as JSON.
    pub pod_bytes: usize,
    pub namespace: &'a Defaults,
    pub config: &'a Config,
}

pub struct Decision<'a> {
    pub targets: Vec<Target<'a>>,
    /// Empty if the pod needs no change.
    pub patch: Patch,
}

pub enum Undecided<W> {
    Denied(Denial),
    /// The caller must look images up, and then ask again.
    Waiting(W),
}

impl<W> From<Denial> for Undecided<W> {
    fn from(denial: Denial) -> Self {
        Self::Denied(denial)
    }
}

/// `look_up` gives the entrypoints of the containers that have no `command`. It must not wait.
pub fn decide<'a, W>(
    case: DecisionInput<'a>,
    look_up: impl FnOnce(Vec<ImageQuery>) -> Result<Entrypoints, W>,
    warnings: &mut Warnings,
) -> Result<Decision<'a>, Undecided<W>> {
    let observation = case.observation;
    let sources = Sources::new(
        &observation.pod.metadata,
        case.namespace,
        &case.config.defaults,
    );
    let targets = targets::select(observation, &sources, warnings)?;
    lint::about_pod(observation, &sources, &targets, warnings);
    if targets.is_empty() {
        return Ok(Decision {
            targets,
            patch: Patch::default(),
        });
    }
    let entrypoints =
        look_up(plan::images_to_look_up(observation.pod, &targets)).map_err(Undecided::Waiting)?;
    let plan = plan::plan(
        observation,
        &targets,
        &entrypoints,
        case.config,
        case.pod_bytes,
        warnings,
    )?;
    let patch = patch::write(&plan);
    Ok(Decision { targets, patch })
}
