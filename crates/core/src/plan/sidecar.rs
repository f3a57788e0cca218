//! `op-refresh`, which repeats the part of a fetch that makes files. It runs as that fetch did, since it replaces its files.

use std::collections::BTreeMap;

use op_contract::credentials::{CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN};
use op_contract::paths::{OP_INJECTOR, OP_LAUNCH, OP_LAUNCH_IN_IMAGE};
use op_contract::spec::ContainerSpec;

use super::app::App;
use super::changes::ContainerId;
use super::env::{EnvContent, EnvEntry};
use super::fetch::{self, Share};
use super::groups::Group;
use super::helpers::Recipe;
use super::rendering;
use crate::config::Config;
use crate::message::Warnings;
use crate::mount::Mount;
use crate::names::{self, REFRESH, SECRETS_PREFIX};
use crate::observe::{HelperRole, Observation};
use crate::pod::{Pod, ValueFrom};

/// Gives each sidecar its name.
pub struct Names<'a> {
    /// Those from an earlier pass, by the secrets volumes that they mount.
    by_volume: BTreeMap<&'a str, &'a str>,
    is_first: bool,
}

impl<'a> Names<'a> {
    pub fn new(observation: &Observation<'a>) -> Self {
        let mut by_volume = BTreeMap::new();
        for sidecar in observation
            .containers
            .iter()
            .filter(|observed| observed.role == Some(HelperRole::Refresh))
        {
            let mounts = sidecar
                .container
                .volume_mounts
                .iter()
                .filter(|mount| mount.name.starts_with(SECRETS_PREFIX));
            by_volume.extend(mounts.map(|mount| (&*mount.name, sidecar.name())));
        }
        // One that has lost its mounts is the first's to mend.
        let is_first = !by_volume.values().any(|name| *name == REFRESH);
        Self {
            by_volume,
            is_first,
        }
    }

    pub fn of(&mut self, apps: &[&App<'_>]) -> String {
        let earlier = apps.iter().find_map(|app| {
            self.by_volume
                .get(&*names::secrets_volume(app.target.name()))
        });
        match earlier {
            Some(name) => (*name).into(),
            None if std::mem::take(&mut self.is_first) => REFRESH.into(),
            None => names::refresh_container(apps[0].target.name()),
        }
    }
}

/// `apps` are the refreshed ones of `group`, and `fetch` is its fetch, which may hold their only tokens.
pub fn plan<'s, 'a>(
    pod: &Pod<'_>,
    name: String,
    group: &Group<'a>,
    apps: &[&'s App<'a>],
    fetch: ContainerId,
    config: &Config,
) -> (Recipe<'a>, Vec<Share<'s, 'a>>) {
    let (command, mut mounts) = if group.op_version.is_some() {
        (
            [OP_LAUNCH, "refresh", OP_LAUNCH],
            vec![Mount::bin().read_only(), Mount::work(), Mount::passwd()],
        )
    } else {
        (
            [OP_LAUNCH_IN_IMAGE, "refresh", OP_INJECTOR],
            vec![Mount::work()],
        )
    };
    mounts.extend(config.ca_config_map.as_deref().map(Mount::ca));
    mounts.extend(rendering::mounts_in_fetch(
        pod,
        apps.iter().map(|app| app.target),
        |mounted| mounted.can_be_refreshed(),
    ));

    let mut shares = Vec::new();
    for app in apps {
        let (container, entries) = (app.target.name(), fetch::entries_for(app, fetch));
        let mut spec = files_only(fetch::describe(pod, app, &entries));
        mounts.push(Mount::secrets_in_fetch(container));
        if let Some(((variable, mount), refresh)) =
            token_mount(container, &entries).zip(spec.refresh.as_mut())
        {
            refresh.token = Some(variable.into());
            mounts.push(mount);
        }
        shares.push(Share { app, entries, spec });
    }
    let command = command.map(String::from).into();
    (
        Recipe {
            name,
            op_version: group.op_version,
            command,
            mounts,
            uid: group.uid,
            slot: None,
        },
        shares,
    )
}

fn files_only(mut spec: ContainerSpec) -> ContainerSpec {
    spec.volumes.retain(|volume| volume.is_refreshed);
    ContainerSpec {
        values: false,
        has_keys: false,
        values_mode: None,
        env_items: Vec::new(),
        ..spec
    }
}

/// With the token's variable, if that is a key of a Secret.
fn token_mount(container: &str, entries: &[EnvEntry<'_>]) -> Option<(&'static str, Mount)> {
    [CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN]
        .into_iter()
        .find_map(|variable| {
            let mount = match entries
                .iter()
                .rfind(|entry| entry.name == variable)?
                .content
            {
                EnvContent::Secret { name, key } => Mount::token(container, name, key),
                EnvContent::From(source) => {
                    let secret = ValueFrom::read(source).secret_key_ref?;
                    Mount::token(container, &secret.name, &secret.key)
                }
                _ => return None,
            };
            Some((variable, mount))
        })
}

/// A fetch has ended before any app starts, but a sidecar has not. `uid` is its own.
pub fn warn_of_shared_processes(
    pod: &Pod<'_>,
    apps: &[&App<'_>],
    uid: Option<i64>,
    warnings: &mut Warnings,
) {
    for app in apps
        .iter()
        .filter(|app| pod.shares_processes() && pod.uid_of(app.target.container()) == uid)
    {
        let message = "it shares its uid and the pod's processes with op-refresh, so it can read the token; share no processes";
        warnings.about(app.target.name(), message);
    }
}
