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
}

impl Access {
    /// Makes no request.
    pub fn open(&self) -> Result<Box<dyn ItemStore>> {
        let connection = OpEnv::for_connection(&self.variables);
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
