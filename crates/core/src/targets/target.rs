//! A container to inject, with everything that has been decided about it.

use std::time::Duration;

use op_contract::backend::Backend;
use op_contract::spec::ReferenceHandling;

use super::token_parts::TokenParts;
use super::volumes::MountedVolume;
use crate::observe::ObservedContainer;
use crate::pod::Container;
use crate::settings::Setting;
use crate::settings::options::{Delivery, EnvAddition, Options};

pub struct Target<'a> {
    pub observed: ObservedContainer<'a>,
    /// Each of the container's settings, from its nearest source.
    pub settings: Vec<Setting<'a>>,
    pub options: Options<'a>,
    pub delivery: Delivery<'a>,
    /// In mode `run` this is always [`Backend::Op`].
    pub backend: Backend,
    /// True if `op` reads with a service account's token that the webhook can see.
    pub uses_service_account: bool,
    /// The env entries that settings ask for and that the container lacks. Those from inherited
    /// settings come first, and those from the pod's own settings last.
    pub additions: Vec<EnvAddition<'a>>,
    /// The pod's volumes that the container's fetch renders, or searches for references.
    pub volumes: Vec<MountedVolume<'a>>,
    pub(crate) token_parts: TokenParts<'a>,
    /// The interval at which a sidecar refreshes the container's files, if one does.
    pub refresh: Option<Duration>,
}

impl<'a> Target<'a> {
    pub fn container(&self) -> &'a Container<'a> {
        self.observed.container
    }

    pub fn name(&self) -> &'a str {
        self.observed.name()
    }

    /// Whether the container's mode needs a fetch.
    pub fn has_fetch(&self) -> bool {
        self.delivery.file_options().is_some()
    }

    pub fn rendered(&self) -> impl Iterator<Item = &MountedVolume<'a>> {
        self.volumes
            .iter()
            .filter(|mounted| mounted.handling == ReferenceHandling::Render)
    }

    /// Splits the additions into those that go before the container's own env entries and those
    /// that go after them. `$(VAR)` sees only earlier entries. So the container can use a variable
    /// from the namespace, and a setting on the pod can use the container's variables.
    pub fn additions_around(&self) -> (&[EnvAddition<'a>], &[EnvAddition<'a>]) {
        let inherited = self
            .additions
            .partition_point(|addition| !addition.setting.source.is_pod());
        self.additions.split_at(inherited)
    }
}
