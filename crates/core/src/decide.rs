//! Runs the stages on one pod. The webhook, `inject`, `lint` and `check` all call [`decide`].

use op_contract::diagnostic::Diagnostic;

use crate::config::Config;
use crate::gateway::GatewayFacts;
use crate::message::{Denial, DenialReason, Warnings};
use crate::observe::{Observation, PodFormat};
use crate::patch::{self, Patch};
use crate::plan::{self, AddHelpers, Planner};
use crate::pod::{Entrypoints, ImageQuery};
use crate::settings::{Defaults, Sources};
use crate::targets::{self, BuildTarget, Target};
use crate::{codes, lint};

#[derive(Clone, Copy)]
pub struct DecisionInput<'a> {
    pub observation: &'a Observation<'a>,
    /// The pod's size as JSON.
    pub pod_bytes: usize,
    /// The settings on the pod's Namespace.
    pub namespace: &'a Defaults,
    pub config: &'a Config,
    pub gateway: GatewayFacts<'a>,
}

pub struct Decision<'a> {
    pub targets: Vec<Target<'a>>,
    /// The patch is empty if the pod needs no change.
    pub patch: Patch,
}

/// Why there is no patch. `W` is the error of the caller's entrypoint look-up.
pub enum Undecided<W> {
    Denied(Denial),
    /// The caller must look images up, and then call [`decide`] again.
    Waiting(W),
}

impl<W> From<Denial> for Undecided<W> {
    fn from(denial: Denial) -> Self {
        Self::Denied(denial)
    }
}

/// `look_up` gives the entrypoints of the containers that have no `command`. It must not block: if
/// it lacks an entrypoint, it returns an error, which comes back as [`Undecided::Waiting`].
pub fn decide<'a, W>(
    input: DecisionInput<'a>,
    look_up: impl FnOnce(Vec<ImageQuery>) -> Result<Entrypoints, W>,
    warnings: &mut Warnings,
) -> Result<Decision<'a>, Undecided<W>> {
    let DecisionInput {
        observation,
        pod_bytes,
        namespace,
        config,
        gateway,
    } = input;
    let steps = FormatSteps::of(observation.format)?;
    let sources = Sources::new(&observation.pod.metadata, namespace, &config.defaults);
    let mut targets = targets::select(
        observation,
        &sources,
        gateway.coverage,
        steps.build_target,
        warnings,
    )?;
    lint::check_pod(observation, &sources, &targets, gateway, warnings);
    if targets.is_empty() {
        return Ok(Decision {
            targets,
            patch: Patch::default(),
        });
    }

    let images = plan::images_to_look_up(observation.pod, &targets);
    let entrypoints = look_up(images).map_err(Undecided::Waiting)?;
    targets::pass_over_bare_sidecars(observation.pod, &mut targets, &entrypoints, warnings);
    let mut planner = Planner::new(
        observation,
        &targets,
        &entrypoints,
        config,
        gateway.location,
        pod_bytes,
    )?;
    (steps.add_helpers)(&mut planner, warnings)?;
    let patch = patch::write(&planner.finish()?);
    Ok(Decision { targets, patch })
}

/// The two steps that depend on the pod's format. No other step asks which format a pod has.
struct FormatSteps {
    build_target: BuildTarget,
    add_helpers: AddHelpers,
}

impl FormatSteps {
    fn of(format: PodFormat) -> Result<Self, Denial> {
        match format {
            PodFormat::V1 => Ok(Self {
                build_target: targets::format_1::build_target,
                add_helpers: plan::format_1::add_helpers,
            }),
            PodFormat::V2 => Ok(Self {
                build_target: targets::build_target,
                add_helpers: plan::add_helpers,
            }),
            PodFormat::Later => {
                let cause =
                    "a later release has injected the pod, in a format that this one does not know";
                let diagnostic = Diagnostic::new(codes::ALREADY_INJECTED, cause)
                    .with_remedy("create the pod from its original manifest");
                Err(DenialReason::Conflict.deny(diagnostic))
            }
        }
    }
}
