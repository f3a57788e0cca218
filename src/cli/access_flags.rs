//! The flags by which a server reaches 1Password.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use op_contract::credentials::{CONNECT_HOST, CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN};
use op_contract::environment;
use op_onepassword::store::Access;

#[derive(clap::Args)]
pub struct AccessFlags {
    /// The Connect server. Without one, the token is a service account's, and op must be on the PATH
    #[arg(long, env = CONNECT_HOST, value_name = "URL")]
    connect_host: Option<String>,
    /// A file with the token, which may change at any time [default: the token's usual variable]
    #[arg(long, env = "OP_INJECTOR_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// A folder with the CA of a private Connect server
    #[arg(long, env = "OP_INJECTOR_CA_DIR", value_name = "DIR")]
    ca_dir: Option<PathBuf>,
}

impl AccessFlags {
    /// A token file does not say which kind of token it holds, so the host alone decides that.
    pub fn uses_connect(&self) -> bool {
        self.connect_host
            .as_ref()
            .is_some_and(|host| !host.is_empty())
    }

    pub fn into_access(self) -> Result<Access> {
        let token_variable = if self.uses_connect() {
            CONNECT_TOKEN
        } else {
            SERVICE_ACCOUNT_TOKEN
        };
        let mut variables = environment::variables(std::env::vars_os());
        ensure!(
            self.token_file.is_some() || variables.contains_key(token_variable.as_bytes()),
            "there is no token; pass --token-file, or set {token_variable}"
        );
        if let Some(host) = self.connect_host {
            variables.insert(CONNECT_HOST.into(), host.into());
        }
        Ok(Access {
            variables,
            ca_dir: self.ca_dir,
            token_file: self.token_file.map(|path| (token_variable, path)),
        })
    }
}
