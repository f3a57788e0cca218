//! Finds the fetch that serves each container, in a pod whose fetches have a spec.

use std::collections::BTreeMap;

use op_contract::backend::Backend;
use op_contract::expansion::unescape;
use op_contract::spec::{CopyName, FetchSpec, SpecHeader, chunk_name};

use super::containers::{Containers, ObservedContainer};
use super::{earlier_settings, role};
use crate::names;
use crate::pod::Container;

#[derive(Clone, Copy)]
struct Fetch<'a> {
    container: &'a Container<'a>,
    backend: Backend,
}

/// The fetch spec in a helper's env. Returns `None` if the spec is lost or damaged.
pub fn read_spec(helper: &Container<'_>) -> Option<FetchSpec> {
    FetchSpec::from_chunks(variable_reader(helper)).ok()?
}

/// Whether a later release has written the container's fetch spec. Such a spec may be unreadable,
/// but it is not damaged, and must not be replaced.
pub(super) fn has_spec_of_later_release(container: &Container<'_>) -> bool {
    let first_chunk = chunk_name(0);
    container.env.iter().any(|entry| *entry.name == first_chunk)
        && SpecHeader::from_chunks(variable_reader(container))
            .is_some_and(|header| header.is_of_later_release())
}

/// Returns a function that gives the value of one of the helper's variables, as its process sees
/// it.
fn variable_reader<'a>(helper: &'a Container<'_>) -> impl Fn(&str) -> Option<Vec<u8>> + 'a {
    let env: BTreeMap<&str, &str> = helper
        .env
        .iter()
        .map(|entry| (&*entry.name, entry.value()))
        .collect();
    move |name| Some(unescape(env.get(name)?).into_bytes())
}

/// Gives each container its fetch, that fetch's copies of its env, and its earlier settings.
///
/// A damaged copy of a pod may have lost any one link between a container and its fetch. So the
/// copies of the env are tried first, then the mount of the secrets volume, then the fetch's name.
pub(super) fn link_to_fetches<'a>(containers: &mut Containers<'a>) {
    let mut fetch_by_name: BTreeMap<&str, Fetch<'a>> = BTreeMap::new();
    let mut fetch_by_volume: BTreeMap<&str, Fetch<'a>> = BTreeMap::new();
    for (name, container) in containers.fetches_by_name() {
        let spec = read_spec(container);
        let fetch = Fetch {
            container,
            backend: backend_of(container, spec.as_ref()),
        };
        if let Some(spec) = spec {
            for served in spec.containers {
                let name = served.name.clone();
                containers
                    .earlier_settings
                    .insert(name, earlier_settings::from_spec(served));
            }
        }
        link_by_env_copies(containers, fetch);
        fetch_by_name.insert(name, fetch);
        for mount in container.volume_mounts.iter() {
            fetch_by_volume.insert(&mount.name, fetch);
        }
    }
    if fetch_by_name.is_empty() {
        return;
    }

    for (name, index) in &containers.index_by_name {
        let app = &mut containers.all[*index];
        if app.fetch.is_some() {
            continue;
        }
        let fetch = fetch_by_volume
            .get(&*names::secrets_volume(name))
            .or_else(|| fetch_by_name.get(&*names::fetch_container(name)));
        if let Some(fetch) = fetch {
            link(app, *fetch);
        }
    }
}

/// If the spec is lost, or is of 0.2.0 and records no back end, the fetch's mounts and command tell.
fn backend_of(fetch: &Container<'_>, spec: Option<&FetchSpec>) -> Backend {
    match spec.and_then(|spec| spec.backend) {
        Some(recorded) => recorded,
        None if mounts_gateway_token(fetch) => Backend::Gateway,
        None if role::runs_injector_fetch(fetch) => Backend::Connect,
        None => Backend::Op,
    }
}

fn mounts_gateway_token(fetch: &Container<'_>) -> bool {
    let mut mounts = fetch.volume_mounts.iter();
    mounts.any(|mount| &*mount.name == names::GATEWAY_TOKEN_VOLUME)
}

/// If two fetches have copies for one container, the container belongs to the first.
fn link_by_env_copies<'a>(containers: &mut Containers<'a>, fetch: Fetch<'a>) {
    for entry in fetch.container.env.iter() {
        let Some(copy) = CopyName::parse(&entry.name) else {
            continue;
        };
        let Some(index) = containers.index_by_name.get(copy.container) else {
            continue;
        };
        let app = &mut containers.all[*index];
        if app
            .fetch
            .is_none_or(|linked| std::ptr::eq(linked, fetch.container))
        {
            link(app, fetch);
            app.copies.push((copy.name, entry));
        }
    }
}

fn link<'a>(app: &mut ObservedContainer<'a>, fetch: Fetch<'a>) {
    app.fetch = Some(fetch.container);
    app.has_fetch_with_spec = true;
    app.earlier_backend = Some(fetch.backend);
}
