//! Calls of `op` outside a fetch, for those who list vaults and items.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow};
use op_contract::paths::WORK_DIR;

use super::blame;
use super::home::Home;
use super::op_cli::OpCli;
use super::passed::Passed;
use crate::orphans;

const TIME_LIMIT: Duration = Duration::from_mins(1);

/// Dropping it ends every child of this process, as `op` may have left a daemon.
pub struct Session<'a> {
    op: OpCli<'a>,
    credentials: &'a Passed<'a>,
    _home: Home,
}

impl<'a> Session<'a> {
    /// `folder` must be of no other use.
    pub fn open(op: &'a Path, folder: &Path, credentials: &'a Passed<'a>) -> Result<Self> {
        orphans::adopt();
        let home = Home::create(folder)?;
        home.register_user(Path::new(WORK_DIR))?;
        let op = OpCli::new(
            op,
            home.folder_for_account(0)?,
            credentials,
            None,
            TIME_LIMIT,
        );
        Ok(Self {
            op,
            credentials,
            _home: home,
        })
    }

    /// What `op` prints. An error quotes no credential.
    pub fn json(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        let mut command = self.op.command();
        command
            .args(arguments)
            .args(["--format", "json"])
            .stdout(fs::File::create(self.op.output())?);
        let private = self
            .credentials
            .iter()
            .map(|(name, value)| (*name, *value))
            .collect();
        self.op
            .output_of(command)
            .map_err(|failure| anyhow!(blame::why(&failure, self.credentials, private)))
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        orphans::end_all();
    }
}
