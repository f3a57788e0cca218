//! Repairs the helpers of a pod of format 1, whose `op-launch` may not know a fetch spec.
//!
//! Each fetch serves one app. It has a plain copy of that app's env, and its flags say which files
//! to write.

use std::collections::HashSet;

use op_contract::credentials::{CONNECT_HOST, CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN, is_credential};
use op_contract::expansion::escape;
use op_contract::layout::RESERVED_PREFIX;
use op_contract::paths::{CA_DIR, OP_LAUNCH};
use op_contract::reference::SCHEME;

use super::app::App;
use super::changes::{ContainerChanges, ContainerId, EnvFromCopy};
use super::env::EnvEntry;
use super::file_key_refs::FileWriters;
use super::order::Slot;
use super::planner::Planner;
use super::recipe::{HelperImage, HelperRecipe};
use super::{file_access, uids};
use crate::config::Config;
use crate::message::{Denial, Warnings};
use crate::mount::Mount;
use crate::names;
use crate::observe::HelperRole;
use crate::pod::ContainerIndex;
use crate::settings::options::{Delivery, FileOptions};
use crate::targets::Target;

pub fn add_helpers(planner: &mut Planner<'_>, warnings: &mut Warnings) -> Result<(), Denial> {
    let Planner {
        observation,
        config,
        apps,
        helpers,
        size,
        ..
    } = planner;
    let pod = observation.pod;
    helpers.add_op_copy()?;
    helpers.add_launch_copy(&[Mount::bin()])?;

    let writers = FileWriters::new(observation);
    for app in apps.iter() {
        let target = app.target;
        let Some(files) = target.delivery.file_options() else {
            continue;
        };
        let uid = uids::for_fetch(pod, target, config);
        let owner = match target.observed.fetch {
            Some(fetch) => pod.uid_of(fetch),
            None => uid.or(pod.uid()),
        };
        file_access::check_files(pod, target, owner, warnings)?;

        let mut mounts = vec![Mount::bin().read_only(), Mount::secrets(target.name())];
        mounts.extend(config.ca_config_map.as_deref().map(Mount::ca));
        let reader = target.observed.place;
        let fetch = helpers.add(HelperRecipe {
            role: HelperRole::Fetch,
            name: names::fetch_container(target.name()),
            image: HelperImage::Op {
                tag: target.options.version,
            },
            command: fetch_command(target, files, config),
            mounts,
            uid,
            enforces_uid: false,
            slot: writers
                .last_before(target)
                .map(|writer| Slot { writer, reader }),
        })?;
        copy_env(app, fetch);
        copy_env_from(target, fetch);
        size.add(fetch.json_bytes())?;
    }
    Ok(())
}

fn fetch_command(target: &Target<'_>, files: &FileOptions<'_>, config: &Config) -> Vec<String> {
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
    // The kubelet is to fill `$(VAR)` in a reference. A template must reach `op` as it was written.
    for (name, reference) in &files.references {
        command.extend(["--file", name, reference].map(String::from));
    }
    for (name, text) in &files.templates {
        command.extend(["--template", name, &escape(text)].map(String::from));
    }
    command
}

/// Gives the fetch the app's `env`, including the tokens.
fn copy_env<'a>(app: &App<'a>, fetch: &mut ContainerChanges<'a>) {
    let app_env: Vec<EnvEntry<'a>> = app.env_for_fetch().collect();
    match fetch.id {
        ContainerId::Existing(index) if !fetch.env.is_empty() => {
            update_copies(&mut fetch.env, index, app_env);
        }
        _ => fetch.env = app_env,
    }
}

/// Brings the fetch's env up to date with what has changed in the app since the first pass. The
/// entries that only the fetch has stay: its tokens, and whatever another webhook gave it.
fn update_copies<'a>(
    fetch_env: &mut Vec<EnvEntry<'a>>,
    fetch: ContainerIndex,
    app_env: Vec<EnvEntry<'a>>,
) {
    let app_names: HashSet<&str> = app_env.iter().map(|entry| &*entry.name).collect();
    if fetch_env
        .iter()
        .filter(|entry| is_copy(entry, &app_names))
        .eq(&app_env)
    {
        return;
    }
    // The order of entries decides what `$(VAR)` sees, so all the copies are replaced together.
    fetch_env.retain(|entry| !is_copy(entry, &app_names));
    fetch_env.extend(app_env);

    // A credential such as `$(MY_TOKEN)` must come after the entry that it reads.
    for name in [CONNECT_HOST, CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN] {
        let position = fetch_env
            .iter()
            .rposition(|entry| entry.name == name && entry.is_kept());
        if let Some(position) = position
            && fetch_env[position]
                .text()
                .is_some_and(|text| text.contains("$("))
        {
            let moved = fetch_env.remove(position).copy(fetch);
            fetch_env.push(moved);
        }
    }
}

/// Whether an entry of the fetch's was copied from the app. A reference that the app has since
/// dropped counts too, so that the fetch stops reading it.
fn is_copy(entry: &EnvEntry<'_>, app_names: &HashSet<&str>) -> bool {
    app_names.contains(&*entry.name)
        || entry.name.starts_with(RESERVED_PREFIX)
        || (!is_credential(&entry.name) && entry.text().is_some_and(|text| text.contains(SCHEME)))
}

/// If the fetch lacks any of the app's `envFrom` entries, its whole list is replaced by the app's.
fn copy_env_from<'a>(target: &Target<'a>, fetch: &mut ContainerChanges<'a>) {
    let wanted = &target.container().env_from;
    let present: HashSet<&str> = fetch
        .present_env_from()
        .iter()
        .map(|json| json.get())
        .collect();
    if wanted.iter().all(|json| present.contains(json.get())) {
        return;
    }
    let container = target.observed.place;
    fetch.removed_env_from = fetch.present_env_from().iter().collect();
    fetch.added_env_from = wanted
        .iter()
        .map(|original| EnvFromCopy {
            container,
            original,
            prefix: None,
        })
        .collect();
}
