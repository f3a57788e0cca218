//! A fetch container that serves a group of apps: its copies of their environments, and its spec.
//! `op_contract::spec` explains the two.

use std::collections::{HashMap, HashSet};

use op_contract::expansion::{self, escape};
use op_contract::layout::RESERVED_PREFIX;
use op_contract::paths::{CA_DIR, OP_INJECTOR, OP_LAUNCH};
use op_contract::spec::{self, ContainerSpec, CopyName, FetchSpec, source_prefix};
use serde_json::Value;
use serde_json::value::RawValue;

use super::app::App;
use super::changes::{ContainerChanges, ContainerId, EnvSource};
use super::env::{EnvContent, EnvEntry, EnvOrigin};
use super::groups::Group;
use super::helpers::Recipe;
use super::variable_names::{self, EnvFrom, Imported};
use super::{file_access, rendering};
use crate::config::Config;
use crate::message::Denial;
use crate::mount::Mount;
use crate::pod::{Pod, ValueFrom};
use crate::settings::options::{Delivery, FileOptions};
use crate::size::Size;

pub fn recipe<'a>(
    pod: &Pod<'_>,
    group: &Group<'a>,
    apps: &[&App<'_>],
    config: &Config,
) -> Recipe<'a> {
    let (program, mut mounts) = if group.op_version.is_some() {
        (
            OP_LAUNCH,
            vec![Mount::bin().read_only(), Mount::work(), Mount::passwd()],
        )
    } else {
        // Given that volume, it puts `op-launch` there itself.
        let wraps = apps
            .iter()
            .any(|app| matches!(app.target.delivery, Delivery::Isolated(_)));
        (
            OP_INJECTOR,
            wraps
                .then(Mount::bin)
                .into_iter()
                .chain([Mount::work()])
                .collect(),
        )
    };
    mounts.extend(config.ca_config_map.as_deref().map(Mount::ca));
    mounts.extend(
        apps.iter()
            .map(|app| Mount::secrets_in_fetch(app.target.name())),
    );
    mounts.extend(rendering::mounts_in_fetch(
        pod,
        apps.iter().map(|app| app.target),
        |_| true,
    ));
    Recipe {
        name: group.name.clone(),
        op_version: group.op_version,
        command: vec![program.into(), "fetch".into()],
        mounts,
        uid: group.uid,
        slot: group.slot(),
    }
}

/// Gives `fetch` the `env` and `envFrom` of `apps`, tokens included, and its spec. `size` is the pod's so far.
pub fn hand_over<'a>(
    pod: &Pod<'_>,
    apps: &[&App<'a>],
    fetch: &mut ContainerChanges<'a>,
    config: &Config,
    mut size: Size,
) -> Result<(), Denial> {
    let mut shares = Vec::new();
    for app in apps {
        let entries = entries_for(app, fetch.id);
        // Describing them takes memory in proportion, so a pod that is too large stops here.
        let is_new = |entry: &&EnvEntry<'_>| !matches!(entry.origin, EnvOrigin::Copied(owner, _) if ContainerId::Existing(owner) == fetch.id);
        size.add(entries.iter().filter(is_new).map(EnvEntry::bytes).sum())?;
        shares.push(Share {
            app,
            spec: describe(pod, app, &entries),
            entries,
        });
    }
    instruct(fetch, shares, config);
    Ok(())
}

/// What a fetch, or the sidecar that repeats it, is told of one app.
pub struct Share<'s, 'a> {
    pub app: &'s App<'a>,
    /// Under their own names.
    pub entries: Vec<EnvEntry<'a>>,
    pub spec: ContainerSpec,
}

pub fn instruct<'a>(fetch: &mut ContainerChanges<'a>, shares: Vec<Share<'_, 'a>>, config: &Config) {
    let (mut env, mut sources, mut containers) = (Vec::new(), Sources::default(), Vec::new());
    for Share { app, entries, spec } in shares {
        containers.push(ContainerSpec {
            env_from: sources.add(app),
            ..spec
        });
        env.extend(entries.into_iter().enumerate().map(|(position, entry)| {
            let name = CopyName {
                container: app.target.name(),
                position,
                name: &entry.name,
            }
            .to_string();
            EnvEntry {
                name: name.into(),
                ..entry
            }
        }));
    }
    let spec = FetchSpec::new(
        config.ca_config_map.as_ref().map(|_| CA_DIR.into()),
        containers,
    );
    env.extend(
        spec.to_chunks()
            .into_iter()
            .map(|(name, text)| EnvEntry::literal(name, escape(&text).into_owned())),
    );

    // What another webhook gave the fetch container stays.
    let is_ours = |entry: &EnvEntry<'_>| entry.name.starts_with(RESERVED_PREFIX);
    if !fetch.env.iter().filter(|entry| is_ours(entry)).eq(&env) {
        fetch.env.retain(|entry| !is_ours(entry));
        fetch.env.extend(env);
    }
    let present = fetch.before.iter().flat_map(|fetch| fetch.env_from.iter());
    let is_copy = |source: &&&RawValue| {
        EnvFrom::read(source)
            .prefix
            .is_some_and(|prefix| prefix.starts_with(RESERVED_PREFIX))
    };
    let present: Vec<_> = present.filter(is_copy).collect();
    if !sources.are(&present) {
        (fetch.stale_sources, fetch.new_sources) = (present, sources.copies);
    }
}

/// The app's entries under their own names, and among them the credentials that only the fetch has by now.
pub fn entries_for<'a>(app: &App<'a>, fetch: ContainerId) -> Vec<EnvEntry<'a>> {
    let (observed, container) = (&app.target.observed, app.target.name());
    let entries: Vec<EnvEntry<'a>> = app
        .entries_to_hand_over()
        .map(|entry| entry.bound_to(container))
        .collect();
    let ContainerId::Existing(fetch) = fetch else {
        return entries;
    };

    let earlier = observed.copies.iter().map(|(name, copy)| EnvEntry {
        name: (*name).into(),
        ..EnvEntry::kept(copy).copy(fetch)
    });
    let mut earlier = earlier.peekable();
    let credentials: HashSet<String> = entries
        .iter()
        .filter(|entry| app.target.holds_credential(&entry.name))
        .map(|entry| entry.name.to_string())
        .collect();
    let was_moved = |entry: &EnvEntry<'_>| {
        app.target.holds_credential(&entry.name) && !credentials.contains(&*entry.name)
    };
    // A credential such as `$(MY_TOKEN)` depends on the entries before it, so it keeps its place as far as they do.
    let mut merged = Vec::new();
    for entry in entries {
        while let Some(moved) = earlier.next_if(was_moved) {
            merged.push(moved);
        }
        merged.push(earlier.next_if(|copy| *copy == entry).unwrap_or(entry));
    }
    merged.extend(earlier.filter(was_moved));
    merged
}

pub fn describe(pod: &Pod<'_>, app: &App<'_>, entries: &[EnvEntry<'_>]) -> ContainerSpec {
    let target = app.target;
    let mut spec = ContainerSpec {
        name: target.name().into(),
        values: matches!(target.delivery, Delivery::Isolated(_)),
        files: target
            .delivery
            .files()
            .filter(|files| !files.is_empty())
            .map(describe_files),
        values_mode: app.values_mode,
        env_items: target
            .options
            .env_items
            .iter()
            .map(|item| (*item).into())
            .collect(),
        volumes: rendering::describe(pod, target),
        reader: file_access::reader(pod, target),
        refresh: target.refresh.map(|interval| spec::Refresh {
            seconds: interval.as_secs(),
            token: None,
        }),
        ..ContainerSpec::default()
    };
    let has_env_from = !target.container().env_from.is_empty();
    let imported = Imported::with_items(target);
    let names = std::cell::LazyCell::new(|| {
        entries
            .iter()
            .map(|entry| &*entry.name)
            .collect::<HashSet<_>>()
    });
    let may_be_defined = |name: &str| imported.may_be_defined(name) || names.contains(name);
    // The kubelet fills a Service's variable in the copy too. It would also fill another container's copy, if named.
    let differs_in_the_fetch = |name: &str| {
        names.contains(name) || imported.may_include(name) || name.starts_with(RESERVED_PREFIX)
    };
    for (position, entry) in entries.iter().enumerate() {
        match &entry.content {
            EnvContent::Literal(text) if expansion::variables(text).any(differs_in_the_fetch) => {
                let parts =
                    variable_names::parts(text, |name| may_be_defined(name).then(|| name.into()));
                spec.composed.push((position, parts));
            }
            EnvContent::Secret { .. } => spec.from_secrets.push(position),
            EnvContent::From(source) => {
                let source = ValueFrom::read(source);
                spec.from_secrets
                    .extend(source.secret_key_ref.as_ref().map(|_| position));
                spec.has_keys |= source.may_change()
                    && spec.values
                    && !has_env_from
                    && !target.holds_token(&entry.name);
            }
            _ => {}
        }
    }
    spec
}

fn describe_files(files: &FileOptions<'_>) -> spec::Files {
    let owned = |list: &[(&str, &str)]| {
        list.iter()
            .map(|(name, text)| ((*name).into(), (*text).into()))
            .collect()
    };
    spec::Files {
        mode: files.mode,
        references: owned(&files.references),
        templates: owned(&files.templates),
        items: files.items.iter().map(|item| (*item).into()).collect(),
    }
}

/// The fetch's `envFrom`. A source that several apps import is copied once, as an environment's size is limited.
#[derive(Default)]
struct Sources<'a> {
    copies: Vec<EnvSource<'a>>,
    index_by_json: HashMap<&'a str, usize>,
}

impl<'a> Sources<'a> {
    fn add(&mut self, app: &App<'a>) -> Vec<spec::EnvFrom> {
        let mut imports = Vec::new();
        for source in app.target.container().env_from.iter() {
            let next = self.copies.len();
            let index = *self.index_by_json.entry(source.get()).or_insert(next);
            if index == next {
                self.copies.push(EnvSource {
                    container: app.target.observed.place,
                    source,
                    prefix: Some(source_prefix(index)),
                });
            }
            let EnvFrom { prefix, secret_ref } = EnvFrom::read(source);
            imports.push(spec::EnvFrom {
                source: index,
                prefix: prefix.unwrap_or_default(),
                is_secret: secret_ref.is_some(),
            });
        }
        imports
    }

    fn are(&self, present: &[&&RawValue]) -> bool {
        let fields = |json: &str| {
            serde_json::from_str::<serde_json::Map<String, Value>>(json).unwrap_or_default()
        };
        present
            .iter()
            .map(|source| fields(source.get()))
            .eq(self.copies.iter().map(|copy| {
                let mut wanted = fields(copy.source.get());
                wanted.insert("prefix".into(), copy.prefix.clone().into());
                wanted
            }))
    }
}
