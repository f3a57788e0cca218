//! JSON Pointers to the parts of the patched pod.

use std::collections::BTreeMap;

use json_patch::jsonptr::{Pointer, PointerBuf, Token};
use serde_json::value::RawValue;

use crate::plan::{ContainerId, Plan};
use crate::pod::{ContainerIndex, EnvVar, Pod};

const IN_ITS_LIST: &str = "the plan refers only to entries of the container that it names";

/// The pointer to a field or list entry of `parent`. A `/` in `step` is escaped, so text from a pod
/// stays one step.
pub fn child<'t>(parent: &Pointer, step: impl Into<Token<'t>>) -> PointerBuf {
    parent.with_trailing_token(step)
}

pub fn in_spec(field: &str) -> PointerBuf {
    PointerBuf::from_tokens(["spec", field])
}

pub fn annotations() -> PointerBuf {
    PointerBuf::from_tokens(["metadata", "annotations"])
}

/// Finds containers at the indexes that they have once the init containers are in their places.
pub struct Paths<'a> {
    pod: &'a Pod<'a>,
    init_indexes: BTreeMap<ContainerId, usize>,
}

impl<'a> Paths<'a> {
    pub fn new(plan: &Plan<'a>) -> Self {
        Self {
            pod: plan.pod,
            init_indexes: plan.init_containers.iter().copied().zip(0..).collect(),
        }
    }

    pub fn container(&self, id: ContainerId) -> PointerBuf {
        match id {
            ContainerId::Existing(ContainerIndex::App(index)) => {
                child(&in_spec("containers"), index)
            }
            _ => child(&in_spec("initContainers"), self.init_indexes[&id]),
        }
    }

    pub fn env(&self, id: ContainerId) -> PointerBuf {
        child(&self.container(id), "env")
    }

    /// The index that `entry` had in its container's `env` before the patch.
    pub fn old_env_index(&self, owner: ContainerIndex, entry: &EnvVar<'a>) -> usize {
        self.pod
            .container(owner)
            .env
            .element_offset(entry)
            .expect(IN_ITS_LIST)
    }

    pub fn env_from_entry(&self, owner: ContainerIndex, entry: &&'a RawValue) -> PointerBuf {
        let index = self
            .pod
            .container(owner)
            .env_from
            .element_offset(entry)
            .expect(IN_ITS_LIST);
        let list = child(&self.container(ContainerId::Existing(owner)), "envFrom");
        child(&list, index)
    }
}

#[cfg(test)]
mod tests {
    use super::{annotations, child};

    #[test]
    fn a_key_stays_one_step() {
        assert_eq!(
            child(&annotations(), "x/~\",y").as_str(),
            "/metadata/annotations/x~1~0\",y"
        );
    }
}
