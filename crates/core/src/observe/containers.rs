//! What an earlier pass left in each container.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use op_contract::backend::Backend;

use super::earlier_settings;
use super::role::HelperRole;
use super::wrapper::Wrapper;
use crate::mount::Mount;
use crate::names::{
    self, BIN_VOLUME, GATEWAY_TOKEN_VOLUME, RENDERED_PREFIX, SECRETS_PREFIX, STATE_VOLUME,
    TEMP_PREFIX, TOKEN_PREFIX, WORK_VOLUME,
};
use crate::pod::{Container, ContainerIndex, EnvVar, Pod};
use crate::settings::Defaults;

/// One container of the pod, with the traces that an earlier pass left of it.
#[derive(Clone)]
pub struct ObservedContainer<'a> {
    pub place: ContainerIndex,
    pub container: &'a Container<'a>,
    /// This is set if the container is one of our helpers.
    pub role: Option<HelperRole>,
    pub wrapper: Option<Wrapper>,
    /// The helper that fetches this container's secrets.
    pub fetch: Option<&'a Container<'a>>,
    /// Whether a fetch spec instructs that fetch. Such a fetch may serve other containers too, and
    /// searches the container's volumes for references.
    pub has_fetch_with_spec: bool,
    /// The back end that the container must keep, because an earlier pass chose it.
    pub earlier_backend: Option<Backend>,
    /// The fetch's copies of this container's env entries, each with its original name. They
    /// include the tokens, which the container itself has given up.
    pub copies: Vec<(&'a str, &'a EnvVar<'a>)>,
    pub secrets_mount: Option<SecretsMount>,
    /// A *guest* is a container that another tool added, and that mounts volumes which an earlier
    /// pass added for other containers. Backup tools and monitoring agents add such containers.
    pub is_guest: bool,
}

/// How a container mounts its own secrets volume.
#[derive(Clone, Copy, PartialEq)]
pub enum SecretsMount {
    Whole,
    /// The container mounts the folder that the sidecar keeps current.
    Refreshed,
}

impl<'a> ObservedContainer<'a> {
    /// Reads what the container shows by itself. Its fetch is found later.
    fn new(place: ContainerIndex, container: &'a Container<'a>) -> Self {
        let wrapper = Wrapper::of(container);
        // We never wrap a helper, so a wrapped container is an app even if its name is like ours.
        let role = match wrapper {
            Some(_) => None,
            None => HelperRole::of(container),
        };
        Self {
            place,
            container,
            role,
            wrapper,
            fetch: None,
            has_fetch_with_spec: false,
            earlier_backend: None,
            copies: Vec::new(),
            secrets_mount: secrets_mount(container),
            is_guest: false,
        }
    }

    pub fn name(&self) -> &'a str {
        &self.container.name
    }

    /// Whether an earlier pass has injected the container, in whole or in part.
    pub fn was_injected(&self) -> bool {
        self.wrapper.is_some() || self.fetch.is_some() || self.secrets_mount.is_some()
    }

    /// Whether the container runs for as long as the pod does.
    pub fn is_long_lived(&self) -> bool {
        matches!(self.place, ContainerIndex::App(_)) || self.container.is_sidecar()
    }

    pub(super) fn shows_injection(&self) -> bool {
        self.role.is_some() || self.was_injected()
    }
}

/// The pod's containers while they are being observed.
pub(super) struct Containers<'a> {
    pub all: Vec<ObservedContainer<'a>>,
    /// If two containers have the same name, this has the index of the first.
    pub index_by_name: BTreeMap<&'a str, usize>,
    pub earlier_settings: BTreeMap<String, Defaults>,
}

impl<'a> Containers<'a> {
    pub fn of(pod: &'a Pod<'a>) -> Self {
        let all: Vec<ObservedContainer<'a>> = pod
            .containers()
            .map(|(place, container)| ObservedContainer::new(place, container))
            .collect();
        let mut index_by_name = BTreeMap::new();
        for (index, observed) in all.iter().enumerate() {
            index_by_name.entry(observed.name()).or_insert(index);
        }
        Self {
            all,
            index_by_name,
            earlier_settings: BTreeMap::new(),
        }
    }

    pub fn fetches_by_name(&self) -> BTreeMap<&'a str, &'a Container<'a>> {
        self.all
            .iter()
            .filter(|observed| observed.role == Some(HelperRole::Fetch))
            .map(|observed| (observed.name(), observed.container))
            .collect()
    }

    /// The setting `literal` is stored in the app's own env, and not in its fetch.
    pub fn read_literal_settings(&mut self) {
        for app in self.all.iter().filter(|app| app.was_injected()) {
            if let Some(literal) = earlier_settings::literal(app.container) {
                self.earlier_settings
                    .entry(app.name().into())
                    .or_default()
                    .extend(literal);
            }
        }
    }

    pub fn mark_guests(&mut self) {
        for observed in &mut self.all {
            if !observed.shows_injection() {
                observed.is_guest = mounts_volume_of_others(observed.container);
            }
        }
    }
}

fn secrets_mount(container: &Container<'_>) -> Option<SecretsMount> {
    // These are made at most once, because a name may be long and the mounts many.
    let whole = LazyCell::new(|| Mount::secrets(&container.name));
    let refreshed = LazyCell::new(|| Mount::refreshed_secrets(&container.name));
    for mount in container.volume_mounts.iter() {
        if !mount.name.starts_with(SECRETS_PREFIX) {
            continue;
        }
        if whole.matches(mount) {
            return Some(SecretsMount::Whole);
        }
        if refreshed.matches(mount) {
            return Some(SecretsMount::Refreshed);
        }
    }
    None
}

fn mounts_volume_of_others(container: &Container<'_>) -> bool {
    // These are made at most once, because a name may be long and the mounts many.
    let own_volumes = LazyCell::new(|| {
        [
            names::secrets_volume(&container.name),
            names::temp_volume(&container.name),
            names::rendered_volume(&container.name),
        ]
    });
    container
        .volume_mounts
        .iter()
        .any(|mount| match &*mount.name {
            BIN_VOLUME => !Mount::bin().matches(mount),
            STATE_VOLUME => !Mount::state().matches(mount),
            WORK_VOLUME | GATEWAY_TOKEN_VOLUME => true,
            name => is_per_container_volume(name) && !own_volumes.iter().any(|own| own == name),
        })
}

fn is_per_container_volume(name: &str) -> bool {
    [SECRETS_PREFIX, TEMP_PREFIX, RENDERED_PREFIX, TOKEN_PREFIX]
        .iter()
        .any(|prefix| name.starts_with(prefix))
}
