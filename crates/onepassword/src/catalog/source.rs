//! The two ways to list vaults and items: Connect's API, and `op` with a service account.

use std::cell::Cell;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use op_contract::credentials::{CONNECT_HOST, CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN};
use op_contract::environment::Variables;
use op_contract::records::{Listed, Summary, is_id};
use op_launch::fetch::{Session, for_every_call};
use serde::de::DeserializeOwned;

use super::quota::Quota;
use crate::connect::{Api, Transport};

/// What each call of `op` takes from a service account's quota.
pub const COST_OF_VAULTS: u64 = 1;
pub const COST_OF_ITEMS: u64 = 2;
const PATIENCE_WITH_CONNECT: Duration = Duration::from_secs(15);

/// How to reach 1Password.
#[derive(Clone)]
pub struct Access {
    /// An environment with the `OP_*` credentials, any proxy, and the `PATH` on which `op` is.
    pub variables: Variables,
    /// A folder with the CA of a private Connect server.
    pub ca_dir: Option<PathBuf>,
}

pub enum Source<'a> {
    Connect(Api),
    Op {
        session: Session<'a>,
        spent: Cell<u64>,
    },
}

impl Access {
    pub(super) fn with_source<T>(&self, work: impl FnOnce(&Source<'_>) -> Result<T>) -> Result<T> {
        let credentials = for_every_call(&self.variables);
        // With both kinds, Connect wins, as in `op`.
        if credentials.contains_key(CONNECT_HOST) && credentials.contains_key(CONNECT_TOKEN) {
            let transport =
                Transport::new(&credentials, self.ca_dir.as_deref(), PATIENCE_WITH_CONNECT)?;
            return work(&Source::Connect(Api(transport.quiet())));
        }
        ensure!(
            credentials.contains_key(SERVICE_ACCOUNT_TOKEN),
            "there are no credentials; set {CONNECT_HOST} and {CONNECT_TOKEN}, or {SERVICE_ACCOUNT_TOKEN}"
        );
        let (op, folder) = (self.find_op()?, tempfile::tempdir()?);
        work(&Source::Op {
            session: Session::open(&op, folder.path(), &credentials)?,
            spent: Cell::new(0),
        })
    }

    fn find_op(&self) -> Result<PathBuf> {
        let path =
            String::from_utf8_lossy(self.variables.get(&b"PATH"[..]).map_or(&[], Vec::as_slice));
        let found = std::env::split_paths(&*path)
            .map(|folder| folder.join("op"))
            .find(|program| program.is_file());
        found.context("a service account needs the op CLI, which is not on the PATH; install it, or use Connect")
    }
}

impl Source<'_> {
    /// `None` for Connect, which has no limit on reads. Asking is free.
    pub fn quota(&self) -> Option<Quota> {
        let Self::Op { session, .. } = self else {
            return None;
        };
        Some(Quota::read(
            session
                .json(&["service-account", "ratelimit"])
                .ok()
                .as_deref(),
        ))
    }

    pub fn vaults(&self) -> Result<Vec<Summary>> {
        match self {
            Self::Connect(api) => Ok(api.vaults().map_err(|fault| api.0.with_its_route(fault))?),
            Self::Op { session, spent } => list(session, &["vault", "list"], spent, COST_OF_VAULTS),
        }
    }

    /// The inner error is about this vault alone.
    pub fn items(&self, vault_id: &str) -> Result<Result<Vec<Listed>, String>> {
        match self {
            Self::Connect(api) => match api.listing(vault_id) {
                Err(fault) if !fault.is_about_a_reference() => Err(fault.into()),
                outcome => Ok(outcome.map_err(|fault| fault.to_string())),
            },
            Self::Op { .. } if !is_id(vault_id) => Ok(Err("its id is malformed".into())),
            Self::Op { session, spent } => list(
                session,
                &["item", "list", "--vault", vault_id],
                spent,
                COST_OF_ITEMS,
            )
            .map(Ok),
        }
    }

    /// So far.
    pub fn requests(&self) -> u64 {
        match self {
            Self::Connect(api) => api.0.requests(),
            Self::Op { spent, .. } => spent.get(),
        }
    }
}

fn list<T: DeserializeOwned>(
    session: &Session<'_>,
    arguments: &[&str],
    spent: &Cell<u64>,
    cost: u64,
) -> Result<Vec<T>> {
    spent.update(|spent| spent + cost);
    let list: Option<Vec<T>> = serde_json::from_slice(&session.json(arguments)?)
        .ok()
        .context("op printed something other than a list; try another version")?;
    Ok(list.unwrap_or_default())
}
