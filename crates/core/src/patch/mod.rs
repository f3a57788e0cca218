//! The last stage: the JSON Patch that takes a pod to its plan. Only this module knows where in a list things stand.

mod container;
mod env;
mod operations;
mod paths;
mod pointer;

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::LocalObjectReference;

use crate::plan::{ContainerId, Plan};
use crate::pod::{ContainerIndex, Metadata};
use crate::settings::STATUS;
use paths::Paths;

pub use operations::Patch;

/// Empty if the pod is already as planned.
pub fn write(plan: &Plan<'_>) -> Patch {
    let spec = &plan.pod.spec;
    let mut patch = Patch::default();
    patch.append(paths::in_spec("volumes"), spec.volumes.len(), &plan.volumes);
    // Init containers are placed first, so that every later path is final.
    place_init_containers(plan, &mut patch);
    let pull_secrets = plan.pull_secrets.iter().map(|name| LocalObjectReference {
        name: (*name).into(),
    });
    patch.append(
        paths::in_spec("imagePullSecrets"),
        spec.image_pull_secrets.len(),
        pull_secrets,
    );

    let paths = Paths::new(plan);
    for changes in &plan.containers {
        container::write(changes, &paths, &mut patch);
    }
    write_status(&plan.pod.metadata, &mut patch);
    patch
}

fn place_init_containers(plan: &Plan<'_>, patch: &mut Patch) {
    let list = paths::in_spec("initContainers");
    let mut now: Vec<ContainerId> = (0..plan.pod.spec.init_containers.len())
        .map(|index| ContainerId::Existing(ContainerIndex::Init(index)))
        .collect();
    for (index, wanted) in plan.init_containers.iter().enumerate() {
        if let ContainerId::New(new) = wanted {
            patch.insert(list, now.len(), index, &plan.new_containers[*new]);
            now.insert(index, *wanted);
        } else if let Some(distance @ 1..) = now[index..].iter().position(|id| id == wanted) {
            patch.relocate(list.index(index + distance), list.index(index));
            now[index..=index + distance].rotate_right(1);
        }
    }
}

fn write_status(metadata: &Metadata<'_>, patch: &mut Patch) {
    if !metadata.annotations.has_any {
        patch.add(paths::annotations(), BTreeMap::from([(STATUS, "injected")]));
    } else if metadata.annotations.get(STATUS) != Some("injected") {
        patch.add(paths::annotations().key(STATUS), "injected");
    }
}
