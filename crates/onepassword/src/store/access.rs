//! Chooses an item store from the credentials in an environment.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use op_contract::credentials::{CONNECT_HOST, CONNECT_TOKEN, Credentials, SERVICE_ACCOUNT_TOKEN};
use op_contract::environment::Variables;

use super::connect::ConnectStore;
use super::item_store::ItemStore;
use super::op::OpStore;
use crate::op_env::OpEnv;

const CONNECTION_TIMEOUT: Duration = Duration::from_secs(5);

/// How a command or a server reaches 1Password.
#[derive(Clone)]
pub struct Access {
    /// An environment with the `OP_*` credentials, any proxy, and the `PATH` that leads to `op`.
    pub variables: Variables,
    /// A folder with the CA of a private Connect server.
    pub ca_dir: Option<PathBuf>,
    /// The name of the token's variable, and a file that holds the token. The file is read anew
    /// each time, because the token's Secret may be rotated.
    pub token_file: Option<(&'static str, PathBuf)>,
}

impl Access {
    /// Makes no request.
    pub fn open(&self) -> Result<Box<dyn ItemStore>> {
        self.open_with(self.read_connection()?)
    }

    /// The credentials and the proxy settings, as they are now.
    pub fn read_connection(&self) -> Result<OpEnv> {
        let mut variables = self.variables.clone();
        if let Some((variable, path)) = &self.token_file {
            let token = std::fs::read(path)
                .with_context(|| format!("cannot read the token in {}", path.display()))?;
            variables.insert((*variable).into(), token);
        }
        Ok(OpEnv::for_connection(&variables))
    }

    pub fn open_with(&self, connection: OpEnv) -> Result<Box<dyn ItemStore>> {
        match connection.credentials() {
            Credentials::Connect { .. } => {
                let ca_dir = self.ca_dir.as_deref();
                let store = ConnectStore::new(&connection, ca_dir, CONNECTION_TIMEOUT)?;
                Ok(Box::new(store))
            }
            Credentials::ServiceAccount { .. } => {
                Ok(Box::new(OpStore::new(self.find_op()?, connection)?))
            }
            Credentials::Missing => bail!(
                "there are no credentials; \
                 set {CONNECT_HOST} and {CONNECT_TOKEN}, or {SERVICE_ACCOUNT_TOKEN}"
            ),
        }
    }

    fn find_op(&self) -> Result<PathBuf> {
        let path = self.variables.get(&b"PATH"[..]).cloned();
        std::env::split_paths(OsStr::from_bytes(&path.unwrap_or_default()))
            .map(|folder| folder.join("op"))
            .find(|program| program.is_file())
            .context(
                "a service account needs the op CLI, which is not on the PATH; \
                 install it, or use Connect",
            )
    }
}
