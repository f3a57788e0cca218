//! Works out what the pod must become. Every denial that the settings alone do not cause is raised here, so writing
//! the patch cannot fail.

mod app;
mod changes;
mod command;
mod entrypoint;
mod env;
mod fetch;
mod file_access;
mod file_key_refs;
mod format_1;
mod groups;
mod helpers;
mod layout;
mod op_folders;
mod order;
mod recipe;
mod rendering;
mod resources;
mod sidecar;
mod sidecar_resources;
mod uids;
mod variable_names;
mod volumes;

use super::config::Config;
use super::observe::{HelperRole, Observation};
use super::size::Size;
use super::targets::Target;
use crate::message::{Denial, Warnings};
use crate::pod::Entrypoints;
use file_key_refs::Writers;
use helpers::Helpers;
use order::Slot;

pub use changes::{CommandChange, ContainerChanges, ContainerId, Plan};
pub use entrypoint::images_to_look_up;
pub use env::{EnvContent, EnvEntry, EnvOrigin};
pub use uids::OP_USER;

/// `pod_bytes` is the size of the pod as JSON.
pub fn plan<'a>(
    observation: &'a Observation<'a>,
    targets: &'a [Target<'a>],
    entrypoints: &'a Entrypoints,
    config: &'a Config,
    pod_bytes: usize,
    warnings: &mut Warnings,
) -> Result<Plan<'a>, Denial> {
    let pod = observation.pod;
    let mut size = Size::starting_at(pod_bytes);
    let read_only_volumes = op_folders::read_only_volumes(pod);
    let mut apps = Vec::new();
    for target in targets {
        let app = app::plan(target, entrypoints, &read_only_volumes)?;
        size.add(app.changes.bytes())?;
        apps.push(app);
    }

    let mut helpers = Helpers::new(observation, targets, config);
    helpers.add_copies()?;
    helpers.warn_of_too_little_memory(warnings);
    let writers = Writers::new(observation);
    if observation.is_format_1 {
        for (app, files) in apps
            .iter()
            .filter_map(|app| Some((app, app.target.delivery.files()?)))
        {
            let uid = uids::for_fetch(pod, app.target, config);
            let owner = app
                .target
                .observed
                .fetch
                .map_or(uid.or(pod.uid()), |fetch| pod.uid_of(fetch));
            file_access::check(pod, app.target, owner, warnings)?;
            let slot = writers.last_before(app.target).map(|writer| Slot {
                writer,
                reader: app.target.observed.place,
            });
            let changes = helpers.add(
                HelperRole::Fetch,
                format_1::recipe(app.target, files, uid, slot, config),
            )?;
            format_1::hand_over(app, changes);
            size.add(changes.bytes())?;
        }
    } else {
        let mut sidecar_names = sidecar::Names::new(observation);
        for group in groups::form(pod, targets, &writers, config) {
            let owner = group.uid.or(pod.uid());
            for index in &group.members {
                let app = &mut apps[*index];
                file_access::check(pod, app.target, owner, warnings)?;
                file_access::check_copies(pod, app.target, owner, warnings);
                app.values_mode =
                    file_access::mode_of_values_alone(pod, app.target, owner, warnings);
            }
            let members: Vec<_> = group.members.iter().map(|index| &apps[*index]).collect();
            let changes = helpers.add(
                HelperRole::Fetch,
                fetch::recipe(pod, &group, &members, config),
            )?;
            fetch::hand_over(pod, &members, changes, config, size)?;
            size.add(changes.bytes())?;

            let fetch = changes.id;
            let refreshed: Vec<_> = members
                .into_iter()
                .filter(|app| app.target.refresh.is_some())
                .collect();
            if !refreshed.is_empty() {
                sidecar::warn_of_shared_processes(pod, &refreshed, owner, warnings);
                let (recipe, shares) = sidecar::plan(
                    pod,
                    sidecar_names.of(&refreshed),
                    &group,
                    &refreshed,
                    fetch,
                    config,
                );
                let changes = helpers.add(HelperRole::Refresh, recipe)?;
                fetch::instruct(changes, shares, config);
                size.add(changes.bytes())?;
            }
        }
    }
    for app in &mut apps {
        app.give_up_tokens();
    }

    let init_containers = order::wanted(observation, targets, &helpers.all)?;
    helpers
        .all
        .sort_by_key(|helper| helper.role != HelperRole::Refresh);
    let helper_changes = helpers.all.into_iter().map(|helper| helper.changes);
    let mut containers: Vec<ContainerChanges<'a>> = helper_changes
        .chain(apps.into_iter().map(|app| app.changes))
        .collect();
    let volumes = volumes::missing_volumes(observation, &containers)?;
    containers
        .iter_mut()
        .try_for_each(volumes::keep_missing_mounts)?;

    let is_missing = |name: &&String| {
        !pod.spec
            .image_pull_secrets
            .iter()
            .any(|secret| *secret.name == **name)
    };
    let pull_secrets = config
        .init_pull_secrets
        .iter()
        .filter(is_missing)
        .map(String::as_str)
        .collect();
    Ok(Plan {
        pod,
        volumes,
        pull_secrets,
        new_containers: helpers.new,
        init_containers,
        containers,
    })
}
