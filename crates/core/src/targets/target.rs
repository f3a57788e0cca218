//! A container to inject.

use std::collections::BTreeSet;
use std::time::Duration;

use op_contract::credentials::{is_credential, is_token};
use op_contract::spec::Handling;

use super::volumes::MountedVolume;
use crate::observe::Observed;
use crate::pod::{Container, ContainerIndex};
use crate::settings::Setting;
use crate::settings::options::{Delivery, EnvAddition, Options};
use op_contract::backend::Backend;

pub struct Target<'a> {
    pub observed: Observed<'a>,
    /// The nearest source of each setting.
    pub settings: Vec<Setting<'a>>,
    pub options: Options<'a>,
    pub delivery: Delivery<'a>,
    pub backend: Backend,
    /// The env entries that settings ask for and the container lacks: inherited ones, then the pod's.
    pub additions: Vec<EnvAddition<'a>>,
    /// The pod's volumes that its fetch renders or searches.
    pub volumes: Vec<MountedVolume<'a>>,
    /// The variables that its token is built from, where a fetch takes them over.
    pub token_parts: BTreeSet<&'a str>,
    /// The interval, if a sidecar keeps its files current.
    pub refresh: Option<Duration>,
}

impl<'a> Target<'a> {
    pub fn container(&self) -> &'a Container<'a> {
        self.observed.container
    }

    pub fn name(&self) -> &'a str {
        self.observed.name()
    }

    /// The tag of the `op` image, if it needs that image.
    pub fn op_version(&self) -> Option<&'a str> {
        (self.backend == Backend::Op).then_some(self.options.version)
    }

    pub fn rendered(&self) -> impl Iterator<Item = &MountedVolume<'a>> {
        self.volumes
            .iter()
            .filter(|mounted| mounted.handling == Handling::Render)
    }

    /// Whether it runs for as long as the pod does.
    pub fn is_long_lived(&self) -> bool {
        matches!(self.observed.place, ContainerIndex::App(_)) || self.container().is_sidecar()
    }

    pub fn holds_token(&self, variable: &str) -> bool {
        is_token(variable) || self.token_parts.contains(variable)
    }

    pub fn holds_credential(&self, variable: &str) -> bool {
        is_credential(variable) || self.token_parts.contains(variable)
    }

    /// Whether this is a copy without the fetch container that an earlier pass moved its token to.
    pub fn has_lost_its_fetch(&self) -> bool {
        self.delivery.files().is_some()
            && self.observed.was_injected()
            && self.observed.fetch.is_none()
    }

    /// Those that go before the container's own entries, and those that go after them.
    /// `$(VAR)` sees only earlier entries, so the container can use inherited ones, and the pod's can use the container's.
    pub fn additions_around(&self) -> (&[EnvAddition<'a>], &[EnvAddition<'a>]) {
        self.additions.split_at(
            self.additions
                .partition_point(|addition| !addition.setting.source.is_pod()),
        )
    }
}
