//! Where things are in the patched pod.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::pointer::Pointer;
use crate::plan::{ContainerId, Plan};
use crate::pod::{ContainerIndex, EnvVar, Pod};

const IN_ITS_LIST: &str = "the plan refers only to entries of the container that it names";

pub fn in_spec(field: &'static str) -> Pointer<'static> {
    Pointer::default().field("spec").field(field)
}

pub fn annotations() -> Pointer<'static> {
    Pointer::default().field("metadata/annotations")
}

pub struct Paths<'a> {
    pod: &'a Pod<'a>,
    init_containers: BTreeMap<ContainerId, usize>,
}

impl<'a> Paths<'a> {
    pub fn new(plan: &Plan<'a>) -> Self {
        Self {
            pod: plan.pod,
            init_containers: plan.init_containers.iter().copied().zip(0..).collect(),
        }
    }

    pub fn container(&self, id: ContainerId) -> Pointer<'static> {
        match id {
            ContainerId::Existing(ContainerIndex::App(index)) => in_spec("containers").index(index),
            _ => in_spec("initContainers").index(self.init_containers[&id]),
        }
    }

    /// Where `entry` stood in its container's `env` before the patch.
    pub fn index_in_env(&self, owner: ContainerIndex, entry: &EnvVar<'a>) -> usize {
        self.pod
            .container(owner)
            .env
            .element_offset(entry)
            .expect(IN_ITS_LIST)
    }

    pub fn env_source(&self, owner: ContainerIndex, source: &&'a RawValue) -> Pointer<'static> {
        let index = self
            .pod
            .container(owner)
            .env_from
            .element_offset(source)
            .expect(IN_ITS_LIST);
        self.container(ContainerId::Existing(owner))
            .field("envFrom")
            .index(index)
    }
}
