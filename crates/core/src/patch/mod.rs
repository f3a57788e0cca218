//! The last stage: the JSON Patch that takes a pod to its plan. Only this module works with the
//! indexes of list entries, which shift as the operations are applied.

mod container;
mod env;
mod operations;
mod paths;

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::LocalObjectReference;

use crate::description::{DESCRIPTION, InstallDescription};
use crate::plan::{ContainerId, Plan};
use crate::pod::{ContainerIndex, Metadata};
use crate::settings::STATUS;
use paths::{Paths, child};

pub use operations::Patch;

const INJECTED: &str = "injected";

/// The patch is empty if the pod is already as planned.
pub(crate) fn write(plan: &Plan<'_>) -> Patch {
    let spec = &plan.pod.spec;
    let mut patch = Patch::default();
    patch.append(
        &paths::in_spec("volumes"),
        spec.volumes.len(),
        &plan.volumes,
    );
    // The init containers get their places first, so that no later path shifts.
    place_init_containers(plan, &mut patch);
    patch.append(
        &paths::in_spec("imagePullSecrets"),
        spec.image_pull_secrets.len(),
        plan.pull_secrets.iter().map(|name| LocalObjectReference {
            name: (*name).into(),
        }),
    );
    let paths = Paths::new(plan);
    for changes in &plan.containers {
        container::write(changes, &paths, &mut patch);
    }
    write_status(&plan.pod.metadata, &mut patch);
    patch
}

/// The patch that answers a pod which has the annotation [`DESCRIPTION`].
pub fn describe(description: &InstallDescription) -> Patch {
    let json = serde_json::to_string(description).expect("a description is plain JSON");
    let mut patch = Patch::default();
    patch.add(child(&paths::annotations(), DESCRIPTION), json);
    patch
}

/// Fills the list from its start. Each position gets a new helper, or the container that is moved
/// there from further down.
fn place_init_containers(plan: &Plan<'_>, patch: &mut Patch) {
    let list = paths::in_spec("initContainers");
    // The list as it is after the operations so far.
    let mut current: Vec<ContainerId> = (0..plan.pod.spec.init_containers.len())
        .map(|index| ContainerId::Existing(ContainerIndex::Init(index)))
        .collect();
    for (index, wanted) in plan.init_containers.iter().enumerate() {
        if let ContainerId::New(number) = wanted {
            patch.insert(&list, current.len(), index, &plan.new_containers[*number]);
            current.insert(index, *wanted);
        } else if let Some(distance) = current[index..].iter().position(|id| id == wanted)
            && distance > 0
        {
            patch.relocate(child(&list, index + distance), child(&list, index));
            current[index..=index + distance].rotate_right(1);
        }
    }
}

fn write_status(metadata: &Metadata<'_>, patch: &mut Patch) {
    if !metadata.annotations.has_any {
        patch.add(paths::annotations(), BTreeMap::from([(STATUS, INJECTED)]));
    } else if metadata.annotations.get(STATUS) != Some(INJECTED) {
        patch.add(child(&paths::annotations(), STATUS), INJECTED);
    }
}
