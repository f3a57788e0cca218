//! Writes the `env` and `envFrom` of a fetch or sidecar: a copy of each app's environment under
//! names that cannot collide, and the fetch spec.

use std::collections::HashMap;

use op_contract::expansion::escape;
use op_contract::layout::RESERVED_PREFIX;
use op_contract::spec::{self, ContainerSpec, CopyName, source_prefix};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::changes::{ContainerChanges, EnvFromCopy};
use super::env::EnvEntry;
use super::fetch::ServedApp;
use super::route::Route;
use super::variable_names::EnvFromSource;
use crate::observe;
use crate::targets::Target;

pub fn write<'a>(
    helper: &mut ContainerChanges<'a>,
    served: Vec<ServedApp<'_, 'a>>,
    route: &Route<'_>,
) {
    let mut env = Vec::new();
    let mut env_from = SharedEnvFrom::default();
    let mut containers = Vec::new();
    for ServedApp {
        app,
        env: app_env,
        spec,
    } in served
    {
        containers.push(ContainerSpec {
            env_from: env_from.add(app.target),
            ..spec
        });
        for (position, entry) in app_env.into_iter().enumerate() {
            let container = app.target.name();
            let copy_name = CopyName {
                container,
                position,
                name: &entry.name,
            }
            .to_string();
            env.push(entry.renamed(copy_name));
        }
    }

    let spec = route.spec(containers, !has_spec_without_backend(helper));
    for (name, text) in spec.to_chunks() {
        env.push(EnvEntry::literal(name, escape(&text).into_owned()));
    }
    replace_our_env(helper, env);
    replace_our_env_from(helper, env_from);
}

/// Whether the helper is from 0.2.0, which recorded neither the format nor the back end. Its spec
/// stays that way, so that a pod of 0.2.0 that needs no repair gets an empty patch.
fn has_spec_without_backend(helper: &ContainerChanges<'_>) -> bool {
    helper
        .before
        .and_then(observe::read_spec)
        .is_some_and(|spec| spec.backend.is_none())
}

/// Entries that another webhook gave the helper stay as they are.
fn replace_our_env<'a>(helper: &mut ContainerChanges<'a>, wanted: Vec<EnvEntry<'a>>) {
    let is_current = helper.env.iter().filter(|entry| is_ours(entry)).eq(&wanted);
    if !is_current {
        helper.env.retain(|entry| !is_ours(entry));
        helper.env.extend(wanted);
    }
}

fn is_ours(entry: &EnvEntry<'_>) -> bool {
    entry.name.starts_with(RESERVED_PREFIX)
}

fn replace_our_env_from<'a>(helper: &mut ContainerChanges<'a>, wanted: SharedEnvFrom<'a>) {
    let present: Vec<&&RawValue> = helper
        .present_env_from()
        .iter()
        .filter(|source| has_our_prefix(source))
        .collect();
    let present_fields = present.iter().map(|source| fields_of(source));
    if !present_fields.eq(wanted.copies.iter().map(fields_of_copy)) {
        helper.removed_env_from = present;
        helper.added_env_from = wanted.copies;
    }
}

fn has_our_prefix(source: &RawValue) -> bool {
    EnvFromSource::read(source)
        .prefix
        .is_some_and(|prefix| prefix.starts_with(RESERVED_PREFIX))
}

fn fields_of(source: &RawValue) -> Map<String, Value> {
    serde_json::from_str(source.get()).unwrap_or_default()
}

fn fields_of_copy(copy: &EnvFromCopy<'_>) -> Map<String, Value> {
    let mut fields = fields_of(copy.original);
    fields.insert("prefix".into(), copy.prefix.clone().into());
    fields
}

/// The helper's `envFrom`. An entry that several apps have is copied only once, because Linux
/// limits the size of an environment.
#[derive(Default)]
struct SharedEnvFrom<'a> {
    copies: Vec<EnvFromCopy<'a>>,
    index_by_json: HashMap<&'a str, usize>,
}

impl<'a> SharedEnvFrom<'a> {
    /// Adds the target's entries, and returns how the fetch spec describes them.
    fn add(&mut self, target: &Target<'a>) -> Vec<spec::EnvFrom> {
        let mut described = Vec::new();
        for original in target.container().env_from.iter() {
            let index = *self.index_by_json.entry(original.get()).or_insert_with(|| {
                let index = self.copies.len();
                self.copies.push(EnvFromCopy {
                    container: target.observed.place,
                    original,
                    prefix: Some(source_prefix(index)),
                });
                index
            });
            let EnvFromSource { prefix, secret_ref } = EnvFromSource::read(original);
            described.push(spec::EnvFrom {
                source: index,
                prefix: prefix.unwrap_or_default(),
                is_secret: secret_ref.is_some(),
            });
        }
        described
    }
}
