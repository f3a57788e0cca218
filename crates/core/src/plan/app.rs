//! The changes to an injected container.

use std::collections::BTreeSet;

use op_contract::credentials::{CONNECT_HOST, CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN};
use op_contract::layout::LAYOUT_VARIABLE;

use super::changes::{ContainerChanges, ContainerId};
use super::env::EnvEntry;
use super::variable_names::Imported;
use super::{command, layout, op_folders, rendering};
use crate::message::Denial;
use crate::mount::Mount;
use crate::pod::Entrypoints;
use crate::settings::options::Delivery;
use crate::targets::Target;

pub struct App<'a> {
    pub target: &'a Target<'a>,
    pub changes: ContainerChanges<'a>,
    /// Of its saved values, if it has no files and asks for one.
    pub values_mode: Option<u32>,
}

/// The env still holds the tokens, until a fetch has taken them over.
pub fn plan<'a>(
    target: &'a Target<'a>,
    entrypoints: &'a Entrypoints,
    read_only_volumes: &BTreeSet<&str>,
) -> Result<App<'a>, Denial> {
    let container = target.container();
    let mut changes = ContainerChanges::none(
        ContainerId::Existing(target.observed.place),
        Some(container),
    );
    let (before, after) = target.additions_around();
    changes.env.splice(..0, before.iter().map(EnvEntry::from));
    // The layout of an earlier pass stays last, so that a mended pod comes out as the whole one did.
    let end = changes.env.len()
        - usize::from(
            changes
                .env
                .last()
                .is_some_and(|entry| entry.name == LAYOUT_VARIABLE),
        );
    changes
        .env
        .splice(end..end, after.iter().map(EnvEntry::from));

    let secrets = if target.refresh.is_some() {
        Mount::refreshed_secrets
    } else {
        Mount::secrets
    };
    let (bin, secrets) = (Mount::bin().read_only(), || {
        secrets(target.name()).read_only()
    });
    match &target.delivery {
        Delivery::Run(options) => {
            changes.command = command::in_op_run(target, options, entrypoints)?;
            changes.mounts.push(bin);
            op_folders::supply(target, read_only_volumes, &mut changes);
        }
        Delivery::Isolated(_) => {
            let launch = command::in_op_launch(target, entrypoints)?;
            layout::describe(target, launch.argv.as_deref(), &mut changes.env)?;
            changes.command = launch.command;
            changes.wrapped_handlers = command::unwrapped_handlers(container);
            changes.mounts = vec![bin, secrets()];
        }
        Delivery::Files(_) => {
            changes.command = command::unwrapped(target);
            changes.mounts = vec![secrets()];
        }
    }
    changes.moved_mounts = rendering::moved_mounts(target);
    Ok(App {
        target,
        changes,
        values_mode: None,
    })
}

impl<'a> App<'a> {
    /// Copies of the entries that its fetch needs, tokens included.
    pub fn entries_to_hand_over(&self) -> impl Iterator<Item = EnvEntry<'a>> {
        let own = self
            .changes
            .env
            .iter()
            .filter(|entry| !self.is_our_blank(entry));
        own.map(|entry| entry.copy(self.target.observed.place))
    }

    /// Whether an earlier pass put `entry` there, to hide a token that may come by `envFrom`.
    fn is_our_blank(&self, entry: &EnvEntry<'_>) -> bool {
        self.target.observed.was_injected()
            && self.target.holds_token(&entry.name)
            && entry.text() == Some("")
    }

    /// Whether only the fetch is to have `entry`.
    fn gives_up(&self, entry: &EnvEntry<'_>) -> bool {
        (self.target.holds_token(&entry.name) && !self.is_our_blank(entry))
            || (entry.name == CONNECT_HOST && !entry.is_kept())
    }

    /// In mode `run` it keeps them, as `op` runs inside it.
    pub fn give_up_tokens(&mut self) {
        if self.target.delivery.files().is_none() {
            return;
        }
        let mut env = std::mem::take(&mut self.changes.env);
        env.retain(|entry| !self.gives_up(entry));
        if !self.target.container().env_from.is_empty() {
            // `env` beats `envFrom`. In front, the blanks also keep a token out of `$(…)`.
            let imported = Imported::by(self.target.container());
            let parts = self
                .target
                .token_parts
                .iter()
                .copied()
                .filter(|name| imported.may_include(name));
            let present: BTreeSet<&str> = env.iter().map(|entry| &*entry.name).collect();
            let hidden = [CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN]
                .into_iter()
                .chain(parts);
            let blanks: Vec<_> = hidden
                .filter(|name| !present.contains(name))
                .map(|name| EnvEntry::literal(name, ""))
                .collect();
            env.splice(..0, blanks);
        }
        self.changes.env = env;
    }
}
