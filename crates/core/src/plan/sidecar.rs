//! Plans the sidecar `op-refresh`, which repeats the part of a fetch that makes files. It has the
//! same image and uid as that fetch, because it replaces the fetch's files.

use std::collections::BTreeMap;

use op_contract::backend::Backend;
use op_contract::credentials::{CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN};
use op_contract::diagnostic::Diagnostic;
use op_contract::paths::{OP_INJECTOR, OP_LAUNCH, OP_LAUNCH_IN_IMAGE};
use op_contract::spec::ContainerSpec;

use super::app::App;
use super::changes::ContainerId;
use super::env::{EnvContent, EnvEntry};
use super::fetch::{self, ServedApp};
use super::groups::FetchGroup;
use super::recipe::HelperRecipe;
use super::rendering;
use super::route::Route;
use crate::codes;
use crate::message::Warnings;
use crate::mount::Mount;
use crate::names::{self, REFRESH, SECRETS_PREFIX};
use crate::observe::{HelperRole, Observation};
use crate::pod::{Pod, ValueFrom};

/// Gives each group's sidecar its name.
pub struct SidecarNames<'a> {
    /// The names of the sidecars from an earlier pass, by the secrets volumes that they mount.
    existing_by_volume: BTreeMap<&'a str, &'a str>,
    /// Whether the plain name `op-refresh` belongs to no group yet.
    is_plain_name_free: bool,
}

impl<'a> SidecarNames<'a> {
    pub fn new(observation: &Observation<'a>) -> Self {
        let mut existing_by_volume = BTreeMap::new();
        for observed in &observation.containers {
            if observed.role != Some(HelperRole::Refresh) {
                continue;
            }
            for mount in observed.container.volume_mounts.iter() {
                if mount.name.starts_with(SECRETS_PREFIX) {
                    existing_by_volume.insert(&*mount.name, observed.name());
                }
            }
        }
        // If `op-refresh` exists but has lost its secrets mounts, its name counts as free. The
        // first group then takes that name, so the container is repaired and not duplicated.
        let is_plain_name_free = !existing_by_volume.values().any(|name| *name == REFRESH);
        Self {
            existing_by_volume,
            is_plain_name_free,
        }
    }

    pub fn for_apps(&mut self, apps: &[&App<'_>]) -> String {
        for app in apps {
            let volume = names::secrets_volume(app.target.name());
            if let Some(name) = self.existing_by_volume.get(&*volume) {
                return (*name).into();
            }
        }
        if self.is_plain_name_free {
            self.is_plain_name_free = false;
            return REFRESH.into();
        }
        names::refresh_container(apps[0].target.name())
    }
}

/// `apps` are those members of `group` whose files are refreshed. `fetch` is the group's fetch,
/// which may hold the only copies of their tokens.
pub fn plan<'s, 'a>(
    pod: &Pod<'_>,
    name: String,
    group: &FetchGroup<'a>,
    apps: &[&'s App<'a>],
    fetch: ContainerId,
    route: &Route<'_>,
) -> (HelperRecipe<'a>, Vec<ServedApp<'s, 'a>>) {
    // The last word names the program whose subcommand `fetch` runs each round.
    let (command, mut mounts) = match group.backend {
        Backend::Op => (
            [OP_LAUNCH, "refresh", OP_LAUNCH],
            vec![Mount::bin().read_only(), Mount::work(), Mount::passwd()],
        ),
        Backend::Connect | Backend::Gateway => (
            [OP_LAUNCH_IN_IMAGE, "refresh", OP_INJECTOR],
            vec![Mount::work()],
        ),
    };
    mounts.extend(route.mount());
    let targets = apps.iter().map(|app| app.target);
    mounts.extend(rendering::mounts_in_fetch(pod, targets, |mounted| {
        mounted.can_be_refreshed()
    }));

    let mut served = Vec::new();
    for app in apps {
        let container = app.target.name();
        let env = fetch::env_of(app, fetch);
        let mut spec = keep_only_refreshed_files(fetch::describe(pod, app, &env));
        mounts.push(Mount::secrets_in_fetch(container));
        if let Some(refresh) = &mut spec.refresh
            && let Some((variable, mount)) = token_mount(container, &env)
        {
            refresh.token = Some(variable.into());
            mounts.push(mount);
        }
        served.push(ServedApp { app, env, spec });
    }

    let recipe = HelperRecipe {
        role: HelperRole::Refresh,
        name,
        image: group.image,
        command: command.map(String::from).into(),
        mounts,
        uid: group.uid,
        enforces_uid: true,
        slot: None,
    };
    (recipe, served)
}

fn keep_only_refreshed_files(mut spec: ContainerSpec) -> ContainerSpec {
    spec.volumes.retain(|volume| volume.is_refreshed);
    for volume in &mut spec.volumes {
        volume.mounts_to_confirm.clear();
    }
    ContainerSpec {
        values: false,
        has_keys: false,
        values_mode: None,
        env_items: Vec::new(),
        timeout_seconds: None,
        ..spec
    }
}

/// If the container's token is a key of a Secret, this returns the token's variable and a mount of
/// that key. The sidecar reads the mount in each round, so that it follows a rotated token.
fn token_mount(container: &str, env: &[EnvEntry<'_>]) -> Option<(&'static str, Mount)> {
    [CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN]
        .into_iter()
        .find_map(|variable| {
            let entry = env.iter().rfind(|entry| entry.name == variable)?;
            Some((variable, secret_key_mount(container, entry)?))
        })
}

fn secret_key_mount(container: &str, entry: &EnvEntry<'_>) -> Option<Mount> {
    match entry.content {
        EnvContent::Secret { name, key } => Some(Mount::token(container, name, key)),
        EnvContent::ValueFrom(json) => {
            let selector = ValueFrom::read(json).secret_key_ref?;
            Some(Mount::token(container, &selector.name, &selector.key))
        }
        EnvContent::Literal(_) | EnvContent::EditedValueFrom(_) => None,
    }
}

/// A fetch has ended before any app starts, but a sidecar runs beside the apps. An app that has the
/// sidecar's uid and sees its process can read the token in its environment.
pub fn warn_of_shared_processes(
    pod: &Pod<'_>,
    apps: &[&App<'_>],
    sidecar_uid: Option<i64>,
    warnings: &mut Warnings,
) {
    if !pod.shares_processes() {
        return;
    }
    for app in apps
        .iter()
        .filter(|app| pod.uid_of(app.target.container()) == sidecar_uid)
    {
        let cause =
            "it shares its uid and the pod's processes with op-refresh, so it can read the token";
        warnings.push(
            Diagnostic::new(codes::SECRET_EXPOSED, cause)
                .with_remedy("share no processes")
                .in_container(app.target.name()),
        );
    }
}
