//! Adds the helpers of today's pod format, in which a group of containers shares one fetch and one
//! sidecar.

use super::app::App;
use super::file_key_refs::FileWriters;
use super::groups::{self, FetchGroup};
use super::planner::Planner;
use super::route::Route;
use super::sidecar::{self, SidecarNames};
use super::{fetch, fetch_env, file_access, own_tokens};
use crate::message::{Denial, Warnings};
use crate::mount::Mount;

pub fn add_helpers(planner: &mut Planner<'_>, warnings: &mut Warnings) -> Result<(), Denial> {
    planner.helpers.add_op_copy()?;
    // `op-launch install` makes the passwd file on the work volume.
    planner
        .helpers
        .add_launch_copy(&[Mount::bin(), Mount::work()])?;
    planner.helpers.warn_of_too_little_memory(warnings);

    let observation = planner.observation;
    let writers = FileWriters::new(observation);
    let mut sidecar_names = SidecarNames::new(observation);
    let pod_uid = own_tokens::uid_to_keep(observation, planner.targets, warnings);
    for group in groups::form(
        observation.pod,
        planner.targets,
        &writers,
        pod_uid,
        planner.config,
    ) {
        check_file_access(planner, &group, warnings)?;
        add_fetch_and_sidecar(planner, &group, &mut sidecar_names, warnings)?;
    }
    Ok(())
}

/// Checks that each member of the group can read the files that the group's fetch writes.
fn check_file_access(
    planner: &mut Planner<'_>,
    group: &FetchGroup<'_>,
    warnings: &mut Warnings,
) -> Result<(), Denial> {
    let pod = planner.observation.pod;
    let owner = group.effective_uid(pod);
    for index in &group.members {
        let app = &mut planner.apps[*index];
        file_access::check_files(pod, app.target, owner, warnings)?;
        file_access::check_private_copies(pod, app.target, owner, warnings);
        app.values_mode = file_access::mode_of_values_alone(pod, app.target, owner, warnings);
    }
    Ok(())
}

fn add_fetch_and_sidecar<'a>(
    planner: &mut Planner<'a>,
    group: &FetchGroup<'a>,
    sidecar_names: &mut SidecarNames<'_>,
    warnings: &mut Warnings,
) -> Result<(), Denial> {
    let Planner {
        observation,
        config,
        gateway,
        apps,
        helpers,
        size,
        ..
    } = planner;
    let pod = observation.pod;
    let members: Vec<&App<'a>> = group.members.iter().map(|index| &apps[*index]).collect();

    let route = Route::of(group, observation, config, *gateway)?;
    let fetch_changes = helpers.add(fetch::recipe(pod, group, &members, &route))?;
    let fetch_id = fetch_changes.id;
    let served = fetch::describe_apps(pod, &members, fetch_id, *size)?;
    fetch_env::write(fetch_changes, served, &route);
    size.add(fetch_changes.json_bytes())?;

    let refreshed: Vec<&App<'a>> = members
        .into_iter()
        .filter(|app| app.target.refresh.is_some())
        .collect();
    if refreshed.is_empty() {
        return Ok(());
    }
    sidecar::warn_of_shared_processes(pod, &refreshed, group.effective_uid(pod), warnings);
    let name = sidecar_names.for_apps(&refreshed);
    let (recipe, served) = sidecar::plan(pod, name, group, &refreshed, fetch_id, &route);
    helpers.warn_of_large_sidecar(&recipe, warnings);
    let sidecar_changes = helpers.add(recipe)?;
    fetch_env::write(sidecar_changes, served, &route);
    size.add(sidecar_changes.json_bytes())
}
