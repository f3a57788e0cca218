//! What an earlier pass left in a pod.
//!
//! The webhook may see a pod again after another webhook has changed it, or as a restored or debug copy. The `status`
//! annotation proves nothing then, so everything is read from the spec, and only here.

mod earlier_settings;
mod role;
pub mod wrapper;

use std::cell::LazyCell;
use std::collections::BTreeMap;

use op_contract::spec::{CopyName, chunk_name};

use super::mount::Mount;
use super::names::{
    self, BIN_VOLUME, RENDERED_PREFIX, SECRETS_PREFIX, STATE_VOLUME, TEMP_PREFIX, TOKEN_PREFIX,
    WORK_VOLUME,
};
use crate::pod::{Container, ContainerIndex, EnvVar, Pod};
use crate::settings::{Defaults, Setting, SettingSource};
use op_contract::backend::Backend;

pub use role::{HelperRole, resolver_of};
pub use wrapper::Wrapper;

pub struct Observation<'a> {
    pub pod: &'a Pod<'a>,
    /// Init containers, then the others.
    pub containers: Vec<Observed<'a>>,
    /// Whether its helpers are of format 1: a fetch for each container, told by flags. Their image may know no other way.
    pub is_format_1: bool,
    by_name: BTreeMap<&'a str, usize>,
    /// By container.
    earlier_settings: BTreeMap<String, Defaults>,
}

#[derive(Clone)]
pub struct Observed<'a> {
    pub place: ContainerIndex,
    pub container: &'a Container<'a>,
    /// Set if this is one of our own init containers.
    pub role: Option<HelperRole>,
    pub wrapper: Option<Wrapper>,
    /// The init container that fetches this container's secrets.
    pub fetch: Option<&'a Container<'a>>,
    /// That fetch's copies of this container's env entries, each with its name here. The tokens are among them.
    pub copies: Vec<(&'a str, &'a EnvVar<'a>)>,
    pub secrets_mount: Option<SecretsMount>,
    /// Whether it mounts volumes that an earlier pass added for others, as the containers of backup tools and agents do.
    pub is_guest: bool,
}

/// How a container has its own secrets volume.
#[derive(Clone, Copy, PartialEq)]
pub enum SecretsMount {
    Whole,
    Refreshed,
}

impl<'a> Observation<'a> {
    pub fn of(pod: &'a Pod<'a>) -> Self {
        let containers: Vec<Observed<'a>> = pod
            .containers()
            .map(|(place, container)| Observed::alone(place, container))
            .collect();
        let by_name = containers
            .iter()
            .enumerate()
            .rev()
            .map(|(index, observed)| (observed.name(), index))
            .collect();
        let mut this = Self {
            pod,
            containers,
            is_format_1: false,
            by_name,
            earlier_settings: BTreeMap::new(),
        };
        let launchers = this.containers.iter().filter(|observed| {
            matches!(
                observed.role,
                Some(HelperRole::CopyLaunch | HelperRole::Fetch)
            )
        });
        let launchers: Vec<&Container<'_>> = launchers.map(|observed| observed.container).collect();
        if !launchers.is_empty() {
            this.is_format_1 = !launchers.into_iter().any(is_of_format_2)
                && !pod
                    .spec
                    .volumes
                    .iter()
                    .any(|volume| &*volume.name == WORK_VOLUME);
            this.find_fetches();
        }
        if this.was_injected() {
            for app in this.containers.iter().filter(|app| app.was_injected()) {
                if let Some(literal) = earlier_settings::literal(app.container) {
                    this.earlier_settings
                        .entry(app.name().into())
                        .or_default()
                        .extend(literal);
                }
            }
            for observed in this
                .containers
                .iter_mut()
                .filter(|observed| observed.role.is_none() && !observed.was_injected())
            {
                observed.is_guest = mounts_volume_of_others(observed.container);
            }
        }
        this
    }

    pub fn was_injected(&self) -> bool {
        self.containers
            .iter()
            .any(|observed| observed.role.is_some() || observed.was_injected())
    }

    fn find_fetches(&mut self) {
        let fetches = self
            .containers
            .iter()
            .filter(|observed| observed.role == Some(HelperRole::Fetch));
        let fetches: BTreeMap<&str, &'a Container<'a>> = fetches
            .map(|observed| (observed.name(), observed.container))
            .collect();
        let mut by_volume = BTreeMap::new();
        for fetch in fetches.values().copied().filter(|_| !self.is_format_1) {
            self.earlier_settings
                .extend(earlier_settings::from_spec(fetch));
            by_volume.extend(
                fetch
                    .volume_mounts
                    .iter()
                    .map(|mount| (&*mount.name, fetch)),
            );
            for entry in fetch.env.iter() {
                let Some(copy) = CopyName::parse(&entry.name) else {
                    continue;
                };
                let Some(app) = self
                    .by_name
                    .get(copy.container)
                    .map(|index| &mut self.containers[*index])
                else {
                    continue;
                };
                if std::ptr::eq(*app.fetch.get_or_insert(fetch), fetch) {
                    app.copies.push((copy.name, entry));
                }
            }
        }
        let by_name = &self.by_name;
        let firsts = self
            .containers
            .iter_mut()
            .enumerate()
            .filter(|(index, app)| by_name[app.name()] == *index);
        for (_, app) in firsts.filter(|(_, app)| app.fetch.is_none()) {
            let by_mount = by_volume.get(&*names::secrets_volume(app.name()));
            app.fetch = by_mount
                .or_else(|| fetches.get(&*names::fetch_container(app.name())))
                .copied();
            if let Some(fetch) = app.fetch.filter(|_| self.is_format_1) {
                app.copies = fetch
                    .env
                    .iter()
                    .map(|entry| (&*entry.name, entry))
                    .collect();
                self.earlier_settings
                    .insert(app.name().into(), earlier_settings::from_flags(fetch));
            }
        }
    }

    /// Those that the container's fetch was given.
    pub fn earlier_settings(&self, container: &str) -> impl Iterator<Item = Setting<'_>> {
        self.earlier_settings
            .get(container)
            .into_iter()
            .flat_map(|told| told.settings(SettingSource::Earlier))
    }

    /// If two have the name, which the API server will refuse, the first.
    pub fn named(&self, name: &str) -> Option<&Observed<'a>> {
        self.by_name.get(name).map(|index| &self.containers[*index])
    }

    pub fn helper(&self, name: &str) -> Option<&Observed<'a>> {
        self.named(name).filter(|observed| observed.role.is_some())
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.by_name.keys().copied()
    }
}

fn mounts_volume_of_others(container: &Container<'_>) -> bool {
    // Made once, as a name may be long and its mounts many.
    let own = LazyCell::new(|| {
        [
            names::secrets_volume,
            names::temp_volume,
            names::rendered_volume,
        ]
        .map(|name| name(&container.name))
    });
    container
        .volume_mounts
        .iter()
        .any(|mount| match &*mount.name {
            BIN_VOLUME => !Mount::bin().is(mount),
            STATE_VOLUME => !Mount::state().is(mount),
            WORK_VOLUME => true,
            name => {
                [SECRETS_PREFIX, TEMP_PREFIX, RENDERED_PREFIX, TOKEN_PREFIX]
                    .iter()
                    .any(|prefix| name.starts_with(prefix))
                    && !own.iter().any(|own| own == name)
            }
        })
}

/// Any one sign is enough, as a damaged copy may have lost the others.
fn is_of_format_2(helper: &Container<'_>) -> bool {
    let spec = chunk_name(0);
    helper
        .volume_mounts
        .iter()
        .any(|mount| &*mount.name == WORK_VOLUME)
        || helper.env.iter().any(|entry| *entry.name == *spec)
        || resolver_of(helper) == Backend::Connect
}

impl<'a> Observed<'a> {
    fn alone(place: ContainerIndex, container: &'a Container<'a>) -> Self {
        let mut secrets_mounts = container
            .volume_mounts
            .iter()
            .filter(|mount| mount.name.starts_with(SECRETS_PREFIX));
        let own_mounts = LazyCell::new(|| {
            [
                (Mount::secrets(&container.name), SecretsMount::Whole),
                (
                    Mount::refreshed_secrets(&container.name),
                    SecretsMount::Refreshed,
                ),
            ]
        });
        let wrapper = Wrapper::of(container);
        Self {
            place,
            container,
            // A wrapper would make an app with a name like ours look like a helper, and we wrap none of those.
            role: HelperRole::of(container).filter(|_| wrapper.is_none()),
            wrapper,
            fetch: None,
            copies: Vec::new(),
            is_guest: false,
            secrets_mount: secrets_mounts.find_map(|mount| {
                own_mounts
                    .iter()
                    .find(|(own, _)| own.is(mount))
                    .map(|(_, kind)| *kind)
            }),
        }
    }

    pub fn name(&self) -> &'a str {
        &self.container.name
    }

    /// Whether an earlier pass has handled it, in whole or in part.
    pub fn was_injected(&self) -> bool {
        self.wrapper.is_some() || self.fetch.is_some() || self.secrets_mount.is_some()
    }
}
