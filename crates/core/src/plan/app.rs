//! The changes to a container that is injected.

use std::collections::BTreeSet;

use op_contract::credentials::{CONNECT_HOST, CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN};
use op_contract::layout::LAYOUT_VARIABLE;

use super::changes::{ContainerChanges, ContainerId};
use super::env::EnvEntry;
use super::variable_names::ImportedNames;
use super::{command, layout, op_folders, rendering};
use crate::message::Denial;
use crate::mount::Mount;
use crate::pod::Entrypoints;
use crate::settings::options::Delivery;
use crate::targets::Target;

pub struct App<'a> {
    pub target: &'a Target<'a>,
    pub changes: ContainerChanges<'a>,
    /// The file mode of the container's saved values, if it has no files and sets `file-mode`.
    pub values_mode: Option<u32>,
}

impl<'a> App<'a> {
    /// The planned env still holds the tokens, so that a fetch can copy them. They leave it with
    /// [`Self::remove_tokens`].
    pub fn plan(
        target: &'a Target<'a>,
        entrypoints: &'a Entrypoints,
        read_only_volumes: &BTreeSet<&str>,
    ) -> Result<Self, Denial> {
        let id = ContainerId::Existing(target.observed.place);
        let mut changes = ContainerChanges::none(id, Some(target.container()));
        insert_additions(target, &mut changes.env);
        match &target.delivery {
            Delivery::Run(options) => {
                changes.command = command::wrap_in_op_run(target, options, entrypoints)?;
                changes.mounts.push(Mount::bin().read_only());
                op_folders::add(target, read_only_volumes, &mut changes);
            }
            Delivery::Isolated(_) => {
                let wrapped = command::wrap_in_op_launch(target, entrypoints)?;
                layout::update(target, wrapped.argv.as_deref(), &mut changes.env)?;
                changes.command = wrapped.change;
                changes.wrapped_handlers = command::unwrapped_handlers(target.container());
                changes.mounts = vec![Mount::bin().read_only(), secrets_mount(target)];
            }
            Delivery::Files(_) => {
                changes.command = command::without_wrapper(target);
                changes.mounts = vec![secrets_mount(target)];
            }
        }
        changes.moved_mounts = rendering::moved_mounts(target);
        Ok(Self {
            target,
            changes,
            values_mode: None,
        })
    }

    /// Copies of the env entries that the container's fetch needs, including the tokens.
    pub fn env_for_fetch(&self) -> impl Iterator<Item = EnvEntry<'a>> {
        self.changes
            .env
            .iter()
            .filter(|entry| !self.is_placeholder(entry))
            .map(|entry| entry.copy(self.target.observed.place))
    }

    /// Leaves the tokens to the fetch alone. In mode `run` the container keeps them, because `op`
    /// runs inside it.
    pub fn remove_tokens(&mut self) {
        if !self.target.has_fetch() {
            return;
        }
        let mut env = std::mem::take(&mut self.changes.env);
        env.retain(|entry| !self.is_only_for_fetch(entry));
        if !self.target.container().env_from.is_empty() {
            // At the front, the placeholders also keep the token out of any `$(VAR)`.
            let placeholders = self.missing_placeholders(&env);
            env.splice(..0, placeholders);
        }
        self.changes.env = env;
    }

    /// A token that may come by `envFrom` cannot be removed. So the container gets a *placeholder*:
    /// an empty `env` entry of the same name, which beats `envFrom`.
    fn missing_placeholders(&self, env: &[EnvEntry<'a>]) -> Vec<EnvEntry<'a>> {
        let imported = ImportedNames::of_env_from(self.target.container());
        let imported_parts = self
            .target
            .token_parts
            .names()
            .filter(|name| imported.may_include(name));
        let present: BTreeSet<&str> = env.iter().map(|entry| &*entry.name).collect();
        [CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN]
            .into_iter()
            .chain(imported_parts)
            .filter(|name| !present.contains(name))
            .map(|name| EnvEntry::literal(name, ""))
            .collect()
    }

    /// Whether `entry` is a placeholder from an earlier pass.
    fn is_placeholder(&self, entry: &EnvEntry<'_>) -> bool {
        self.target.observed.was_injected()
            && self.target.token_parts.is_token_or_part(&entry.name)
            && entry.text() == Some("")
    }

    /// Connect's host is no secret, so the container keeps it if the pod's author put it there.
    fn is_only_for_fetch(&self, entry: &EnvEntry<'_>) -> bool {
        let is_token =
            self.target.token_parts.is_token_or_part(&entry.name) && !self.is_placeholder(entry);
        is_token || (entry.name == CONNECT_HOST && !entry.is_kept())
    }
}

fn insert_additions<'a>(target: &Target<'a>, env: &mut Vec<EnvEntry<'a>>) {
    let (before, after) = target.additions_around();
    env.splice(..0, before.iter().map(EnvEntry::from));
    // The layout of an earlier pass stays last, so that a repaired pod equals an undamaged one.
    let ends_in_layout = env
        .last()
        .is_some_and(|entry| entry.name == LAYOUT_VARIABLE);
    let end = if ends_in_layout {
        env.len() - 1
    } else {
        env.len()
    };
    env.splice(end..end, after.iter().map(EnvEntry::from));
}

fn secrets_mount(target: &Target<'_>) -> Mount {
    match target.refresh {
        Some(_) => Mount::refreshed_secrets(target.name()).read_only(),
        None => Mount::secrets(target.name()).read_only(),
    }
}
