//! Mends the fetch containers of a pod of format 1, whose image may not know a fetch spec.
//!
//! Each serves one app. It has a plain copy of that app's env, and flags tell it what files to write.

use std::collections::HashSet;

use op_contract::credentials::{CONNECT_HOST, CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN, is_credential};
use op_contract::expansion::escape;
use op_contract::layout::RESERVED_PREFIX;
use op_contract::paths::{CA_DIR, OP_LAUNCH};
use op_contract::reference::SCHEME;

use super::app::App;
use super::changes::{ContainerChanges, ContainerId, EnvSource};
use super::env::EnvEntry;
use super::helpers::Recipe;
use super::order::Slot;
use crate::config::Config;
use crate::mount::Mount;
use crate::names;
use crate::pod::ContainerIndex;
use crate::settings::options::{Delivery, FileOptions};
use crate::targets::Target;

pub fn recipe<'a>(
    target: &Target<'a>,
    files: &FileOptions<'_>,
    uid: Option<i64>,
    slot: Option<Slot>,
    config: &Config,
) -> Recipe<'a> {
    let mut mounts = vec![Mount::bin().read_only(), Mount::secrets(target.name())];
    mounts.extend(config.ca_config_map.as_deref().map(Mount::ca));
    let (name, command) = (
        names::fetch_container(target.name()),
        command(target, files, config),
    );
    Recipe {
        name,
        op_version: Some(target.options.version),
        command,
        mounts,
        uid,
        slot,
    }
}

fn command(target: &Target<'_>, files: &FileOptions<'_>, config: &Config) -> Vec<String> {
    let mut command: Vec<String> = vec![OP_LAUNCH.into(), "fetch".into()];
    if let Delivery::Files(_) = target.delivery {
        command.push("--files-only".into());
    }
    if config.ca_config_map.is_some() {
        command.extend(["--ca-dir".into(), CA_DIR.into()]);
    }
    if !files.is_empty() {
        command.extend(["--file-mode".into(), format!("{:04o}", files.mode)]);
    }
    // The kubelet fills `$(VAR)` in a reference. A template is `op`'s to read, and arrives as written.
    for (name, reference) in &files.references {
        command.extend(["--file", name, reference].map(String::from));
    }
    for (name, text) in &files.templates {
        command.extend(["--template", name, &escape(text)].map(String::from));
    }
    command
}

/// Gives `fetch` the app's `env` and `envFrom`, tokens included.
pub fn hand_over<'a>(app: &App<'a>, fetch: &mut ContainerChanges<'a>) {
    let place = app.target.observed.place;
    let handed: Vec<EnvEntry<'a>> = app.entries_to_hand_over().collect();
    match fetch.id {
        ContainerId::Existing(fetch_place) if !fetch.env.is_empty() => {
            catch_up(&mut fetch.env, fetch_place, handed)
        }
        _ => fetch.env = handed,
    }

    let sources = &app.target.container().env_from;
    let present: HashSet<&str> = fetch
        .before
        .iter()
        .flat_map(|fetch| fetch.env_from.iter())
        .map(|source| source.get())
        .collect();
    if !sources.iter().all(|source| present.contains(source.get())) {
        fetch.stale_sources = fetch
            .before
            .iter()
            .flat_map(|fetch| fetch.env_from.iter())
            .collect();
        fetch.new_sources = sources
            .iter()
            .map(|source| EnvSource {
                container: place,
                source,
                prefix: None,
            })
            .collect();
    }
}

/// Follows what changed in the app since the first pass. Entries that only the fetch has stay: the tokens, and what
/// another webhook gave it.
fn catch_up<'a>(env: &mut Vec<EnvEntry<'a>>, place: ContainerIndex, handed: Vec<EnvEntry<'a>>) {
    let names: HashSet<String> = handed.iter().map(|entry| entry.name.to_string()).collect();
    let is_shared = |entry: &EnvEntry<'_>| {
        names.contains(&*entry.name)
            || entry.name.starts_with(RESERVED_PREFIX)
            || (!is_credential(&entry.name)
                && entry.text().is_some_and(|text| text.contains(SCHEME)))
    };
    if env.iter().filter(|entry| is_shared(entry)).eq(&handed) {
        return;
    }
    // Order decides what `$(…)` sees, so the shared entries are laid down again as a whole.
    env.retain(|entry| !is_shared(entry));
    env.extend(handed);
    // A credential such as `$(MY_TOKEN)` must stay behind the entry that it reads.
    for name in [CONNECT_HOST, CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN] {
        let index = env
            .iter()
            .rposition(|entry| entry.name == name && entry.is_kept());
        if let Some(index) =
            index.filter(|index| env[*index].text().is_some_and(|text| text.contains("$(")))
        {
            let moved = env.remove(index).copy(place);
            env.push(moved);
        }
    }
}
