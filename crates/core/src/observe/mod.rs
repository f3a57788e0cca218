//! Finds what an earlier pass left in a pod.
//!
//! The webhook may see a pod again after another webhook has changed it, or as a restored or debug
//! copy. The `status` annotation proves nothing then, so everything is read from the pod's spec.
//! The later stages rely on this module, and do not search the spec for our traces themselves.

mod containers;
mod earlier_settings;
mod fetches;
mod format_1;
mod role;
pub mod wrapper;

use std::collections::BTreeMap;

use op_contract::spec::chunk_name;

use crate::names::WORK_VOLUME;
use crate::pod::{Container, ContainerIndex, Pod};
use crate::settings::{Defaults, Setting, SettingSource};
use containers::Containers;

pub use containers::{ObservedContainer, SecretsMount};
pub use fetches::read_spec;
pub use role::HelperRole;
pub use wrapper::Wrapper;

/// The names, paths and arguments of a pod's helpers. A helper keeps its image, which may know only
/// the format of its own release, so a damaged pod is repaired in the format that it already has.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum PodFormat {
    /// Each container has a fetch of its own, which flags instruct.
    V1,
    /// Containers share a fetch, which a fetch spec instructs. New pods get this format.
    V2,
    /// A later release has injected the pod, in a way that this release does not know.
    Later,
}

pub struct Observation<'a> {
    pub pod: &'a Pod<'a>,
    /// The init containers, and then the other containers.
    pub containers: Vec<ObservedContainer<'a>>,
    pub format: PodFormat,
    index_by_name: BTreeMap<&'a str, usize>,
    /// The key is a container's name.
    earlier_settings: BTreeMap<String, Defaults>,
}

impl<'a> Observation<'a> {
    pub fn of(pod: &'a Pod<'a>) -> Self {
        let mut containers = Containers::of(pod);
        let format = if is_format_1(pod, &containers.all) {
            format_1::link_to_fetches(&mut containers);
            PodFormat::V1
        } else {
            fetches::link_to_fetches(&mut containers);
            if is_of_later_release(&containers.all) {
                PodFormat::Later
            } else {
                PodFormat::V2
            }
        };
        if containers
            .all
            .iter()
            .any(ObservedContainer::shows_injection)
        {
            containers.read_literal_settings();
            containers.mark_guests();
        }
        Self {
            pod,
            containers: containers.all,
            format,
            index_by_name: containers.index_by_name,
            earlier_settings: containers.earlier_settings,
        }
    }

    pub fn was_injected(&self) -> bool {
        self.containers
            .iter()
            .any(ObservedContainer::shows_injection)
    }

    /// The settings with which an earlier pass injected the container.
    pub fn earlier_settings(&self, container: &str) -> impl Iterator<Item = Setting<'_>> {
        self.earlier_settings
            .get(container)
            .into_iter()
            .flat_map(|settings| settings.settings(SettingSource::Earlier))
    }

    /// If two containers have the name, this returns the first. The API server refuses such a pod,
    /// but only after it has called the webhook.
    pub fn named(&self, name: &str) -> Option<&ObservedContainer<'a>> {
        self.index_by_name
            .get(name)
            .map(|index| &self.containers[*index])
    }

    /// The container of this name, if it is one of our helpers.
    pub fn helper(&self, name: &str) -> Option<&ObservedContainer<'a>> {
        self.named(name).filter(|observed| observed.role.is_some())
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.index_by_name.keys().copied()
    }

    /// The containers that are not our helpers.
    pub fn own_containers(&self) -> impl Iterator<Item = &ObservedContainer<'a>> + Clone {
        self.containers
            .iter()
            .filter(|observed| observed.role.is_none())
    }
}

/// Every init container is examined, because a later release may give its helpers other commands.
fn is_of_later_release(containers: &[ObservedContainer<'_>]) -> bool {
    containers
        .iter()
        .filter(|observed| matches!(observed.place, ContainerIndex::Init(_)))
        .any(|observed| fetches::has_spec_of_later_release(observed.container))
}

/// A pod of format 1 does not record its format. It has helpers that run `op-launch`, and no sign
/// of a later format. Any one sign is enough, because a damaged copy may have lost the others.
fn is_format_1(pod: &Pod<'_>, containers: &[ObservedContainer<'_>]) -> bool {
    let mut launch_helpers = containers
        .iter()
        .filter(|observed| {
            matches!(
                observed.role,
                Some(HelperRole::CopyLaunch | HelperRole::Fetch)
            )
        })
        .peekable();
    launch_helpers.peek().is_some()
        && !launch_helpers.any(|helper| has_sign_of_later_format(helper.container))
        && !pod
            .spec
            .volumes
            .iter()
            .any(|volume| &*volume.name == WORK_VOLUME)
}

fn has_sign_of_later_format(helper: &Container<'_>) -> bool {
    let spec_variable = chunk_name(0);
    helper
        .volume_mounts
        .iter()
        .any(|mount| &*mount.name == WORK_VOLUME)
        || helper.env.iter().any(|entry| *entry.name == *spec_variable)
        || role::runs_injector_fetch(helper)
}
