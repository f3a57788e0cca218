//! Describes a fetch that serves a group of apps: its container, and its task for each app.
//! [`op_contract::spec`] explains how the fetch reads that description.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashSet};

use op_contract::backend::Backend;
use op_contract::expansion;
use op_contract::layout::{Part, RESERVED_PREFIX};
use op_contract::paths::{OP_INJECTOR, OP_LAUNCH};
use op_contract::spec::{self, ContainerSpec};

use super::app::App;
use super::changes::ContainerId;
use super::env::{EnvContent, EnvEntry, EnvOrigin};
use super::groups::FetchGroup;
use super::recipe::HelperRecipe;
use super::route::Route;
use super::variable_names::{self, ImportedNames};
use super::{file_access, rendering};
use crate::message::Denial;
use crate::mount::Mount;
use crate::observe::HelperRole;
use crate::pod::{ContainerIndex, Pod, ValueFrom};
use crate::settings::Mode;
use crate::settings::options::FileOptions;
use crate::size::SizeEstimate;
use crate::targets::Target;

/// What a fetch, or the sidecar that repeats it, is told about one app.
pub struct ServedApp<'s, 'a> {
    pub app: &'s App<'a>,
    /// The app's env entries, including its tokens. They still have their original names.
    pub env: Vec<EnvEntry<'a>>,
    pub spec: ContainerSpec,
}

pub fn recipe<'a>(
    pod: &Pod<'_>,
    group: &FetchGroup<'a>,
    apps: &[&App<'_>],
    route: &Route<'_>,
) -> HelperRecipe<'a> {
    let (program, mut mounts) = match group.backend {
        Backend::Op => (
            OP_LAUNCH,
            vec![Mount::bin().read_only(), Mount::work(), Mount::passwd()],
        ),
        // This fetch runs in our own image. If it has the volume, it copies `op-launch` there.
        Backend::Connect | Backend::Gateway
            if apps
                .iter()
                .any(|app| app.target.delivery.mode() == Mode::Isolated) =>
        {
            (OP_INJECTOR, vec![Mount::bin(), Mount::work()])
        }
        Backend::Connect | Backend::Gateway => (OP_INJECTOR, vec![Mount::work()]),
    };
    mounts.extend(route.mount());
    mounts.extend(
        apps.iter()
            .map(|app| Mount::secrets_in_fetch(app.target.name())),
    );
    mounts.extend(rendering::mounts_in_fetch(
        pod,
        apps.iter().map(|app| app.target),
        |_| true,
    ));
    HelperRecipe {
        role: HelperRole::Fetch,
        name: group.name.clone(),
        image: group.image,
        command: vec![program.into(), "fetch".into()],
        mounts,
        uid: group.uid,
        enforces_uid: true,
        slot: group.slot(),
    }
}

/// `size` is the estimate for the pod so far. A description takes memory in proportion to the
/// app's env, so a pod that would be too large is denied before all its apps are described.
pub fn describe_apps<'s, 'a>(
    pod: &Pod<'_>,
    apps: &[&'s App<'a>],
    fetch: ContainerId,
    mut size: SizeEstimate,
) -> Result<Vec<ServedApp<'s, 'a>>, Denial> {
    let mut served = Vec::new();
    for app in apps {
        let env = env_of(app, fetch);
        let new_entries = env.iter().filter(|entry| !is_copied_from(entry, fetch));
        size.add(new_entries.map(EnvEntry::json_bytes).sum())?;
        served.push(ServedApp {
            app,
            spec: describe(pod, app, &env),
            env,
        });
    }
    Ok(served)
}

fn is_copied_from(entry: &EnvEntry<'_>, container: ContainerId) -> bool {
    matches!(entry.origin, EnvOrigin::Copied(owner, _) if ContainerId::Existing(owner) == container)
}

/// The app's whole env, including the credentials that an earlier pass has moved to `fetch`.
pub fn env_of<'a>(app: &App<'a>, fetch: ContainerId) -> Vec<EnvEntry<'a>> {
    let env = app
        .env_for_fetch()
        .map(|entry| entry.with_resources_of(app.target.name()))
        .collect();
    match fetch {
        ContainerId::New(_) => env,
        ContainerId::Existing(fetch) => merge_with_earlier_copies(app.target, env, fetch),
    }
}

/// Walks through the app's entries and the fetch's earlier copies side by side. An entry that has
/// not changed is taken from its earlier copy.
///
/// A moved credential such as `$(MY_TOKEN)` depends on the entries before it. So it keeps its
/// position for as long as the two lists agree, and goes to the end once they differ.
fn merge_with_earlier_copies<'a>(
    target: &Target<'a>,
    env: Vec<EnvEntry<'a>>,
    fetch: ContainerIndex,
) -> Vec<EnvEntry<'a>> {
    let moved = moved_credentials(target, &env);
    let copies = target.observed.copies.iter();
    let mut copies = copies
        .map(|(name, copy)| EnvEntry::kept(copy).copy(fetch).renamed(*name))
        .peekable();

    let mut merged = Vec::new();
    for entry in env {
        while let Some(credential) = copies.next_if(|copy| moved.contains(&*copy.name)) {
            merged.push(credential);
        }
        let unchanged_copy = copies.next_if(|copy| *copy == entry);
        merged.push(unchanged_copy.unwrap_or(entry));
    }
    merged.extend(copies.filter(|copy| moved.contains(&*copy.name)));
    merged
}

/// The names of the credentials that the fetch has copies of, and that the app's `env` lacks.
fn moved_credentials<'a>(target: &Target<'a>, env: &[EnvEntry<'_>]) -> HashSet<&'a str> {
    let copied = target.observed.copies.iter().map(|(name, _)| *name);
    let mut moved: HashSet<&str> = copied
        .filter(|name| target.token_parts.is_credential_or_part(name))
        .collect();
    for entry in env {
        moved.remove(&*entry.name);
    }
    moved
}

/// The app's part of the fetch spec, apart from its `envFrom`. `env` is from [`env_of`].
pub fn describe(pod: &Pod<'_>, app: &App<'_>, env: &[EnvEntry<'_>]) -> ContainerSpec {
    let target = app.target;
    let values = target.delivery.mode() == Mode::Isolated;
    let has_env_from = !target.container().env_from.is_empty();
    ContainerSpec {
        name: target.name().into(),
        values,
        env_from: Vec::new(),
        composed: composed_entries(target, env),
        from_secrets: (0..env.len())
            .filter(|position| is_from_secret(&env[*position]))
            .collect(),
        has_keys: values && !has_env_from && env.iter().any(|entry| may_change(target, entry)),
        values_mode: app.values_mode,
        files: target
            .delivery
            .file_options()
            .filter(|files| !files.is_empty())
            .map(describe_files),
        env_items: to_strings(&target.options.env_items),
        volumes: rendering::describe(pod, target),
        reader: file_access::reader(pod, target),
        refresh: target.refresh.map(|interval| spec::Refresh {
            seconds: interval.as_secs(),
            token: None,
        }),
        timeout_seconds: target
            .delivery
            .file_options()
            .filter(|files| files.fetch_timeout != spec::DEFAULT_FETCH_TIMEOUT)
            .map(|files| files.fetch_timeout.as_secs()),
    }
}

/// The entries whose `$(VAR)` the fetch must fill in by itself, each with its position.
fn composed_entries(target: &Target<'_>, env: &[EnvEntry<'_>]) -> Vec<(usize, Vec<Part>)> {
    let imported = ImportedNames::of_env_from_and_items(target);
    let names = LazyCell::new(|| env.iter().map(|entry| &*entry.name).collect::<HashSet<_>>());
    let mut composed = Vec::new();
    for (position, entry) in env.iter().enumerate() {
        let Some(text) = entry.text() else { continue };
        // The kubelet fills a Service's variable in the fetch just as in the app. It cannot fill
        // the app's own variables, whose copies have other names. And it would fill the name of
        // another container's copy, which the app must not get.
        let differs_in_fetch = expansion::variables(text).any(|name| {
            names.contains(name) || imported.may_include(name) || name.starts_with(RESERVED_PREFIX)
        });
        if differs_in_fetch {
            let parts = variable_names::split_into_parts(text, |name| {
                (imported.may_be_defined(name) || names.contains(name)).then(|| name.into())
            });
            composed.push((position, parts));
        }
    }
    composed
}

fn is_from_secret(entry: &EnvEntry<'_>) -> bool {
    match entry.content {
        EnvContent::Secret { .. } => true,
        EnvContent::ValueFrom(json) => ValueFrom::read(json).secret_key_ref.is_some(),
        EnvContent::Literal(_) | EnvContent::EditedValueFrom(_) => false,
    }
}

/// Whether the app may get another value for the entry when it restarts. Tokens do not count,
/// because the app never gets them.
fn may_change(target: &Target<'_>, entry: &EnvEntry<'_>) -> bool {
    matches!(entry.content, EnvContent::ValueFrom(json) if ValueFrom::read(json).may_change())
        && !target.token_parts.is_token_or_part(&entry.name)
}

fn describe_files(files: &FileOptions<'_>) -> spec::Files {
    spec::Files {
        mode: files.mode,
        references: to_string_map(&files.references),
        templates: to_string_map(&files.templates),
        items: to_strings(&files.items),
    }
}

fn to_strings(list: &[&str]) -> Vec<String> {
    list.iter().map(ToString::to_string).collect()
}

fn to_string_map(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs
        .iter()
        .map(|(key, value)| ((*key).into(), (*value).into()))
        .collect()
}
