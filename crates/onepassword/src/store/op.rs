//! The item store of a service account, which only the `op` CLI can use.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use op_contract::diagnostic::Diagnostic;
use op_contract::failure_codes::OP_FAILED;
use op_contract::op_error::OpErrorKind;
use op_contract::paths::WORK_DIR;
use op_contract::quota::{self, RATE_LIMIT_ARGUMENTS, RateLimit};
use op_contract::records::{BoundedList, File, Item, ListedItem, Summary, is_id};
use op_contract::reference::SCHEME;
use serde::de::{DeserializeOwned, DeserializeSeed};

use super::error::{NameKind, StoreError};
use super::item_store::{
    ATTACHMENT_TOO_LARGE, ItemFilter, ItemStore, MAX_ATTACHMENT_BYTES, StoreProperties, check_item,
};
use crate::error::{PrivateValue, ReadError};
use crate::op::{OpCli, home, orphans};
use crate::op_env::OpEnv;

/// Each call runs one `op`, in a folder of its own. Before the call returns, it removes that
/// folder, and ends any daemon that its `op` has started.
pub struct OpStore {
    program: PathBuf,
    connection_env: OpEnv,
}

impl OpStore {
    /// `program` is the path of the `op` CLI.
    pub fn new(program: PathBuf, connection_env: OpEnv) -> anyhow::Result<Self> {
        orphans::adopt();
        home::register_user(Path::new(WORK_DIR), &std::env::temp_dir())?;
        Ok(Self {
            program,
            connection_env,
        })
    }

    /// Runs the command that `build` makes, and returns its output.
    fn call(
        &self,
        timeout: Duration,
        build: impl FnOnce(&OpCli<'_>) -> io::Result<Command>,
    ) -> Result<Vec<u8>, ReadError> {
        let parent_folder = tempfile::tempdir()?;
        let op = OpCli {
            program: &self.program,
            folder: parent_folder.path().join("op"),
            connection_env: &self.connection_env,
            ca_dir: None,
            time_limit: timeout,
            logs_long_waits: false,
        };
        home::make_op_folder(&op.folder)?;

        let mut command = build(&op)?;
        let mut child = orphans::start_call(|| op.spawn(&mut command))?;
        let outcome = op.wait(&mut child);
        orphans::end_call(&child, &self.program, &op.config_folder());
        outcome?;
        Ok(op.take_output()?)
    }

    fn json(&self, arguments: &[&str], timeout: Duration) -> Result<Vec<u8>, ReadError> {
        let arguments = [arguments, &["--format", "json"]].concat();
        self.call(timeout, |op| op.printing_command(&arguments))
    }

    fn list<T: DeserializeOwned>(
        &self,
        arguments: &[&str],
        keeps: &dyn Fn(&T) -> bool,
        timeout: Duration,
    ) -> Result<Vec<T>, StoreError> {
        self.json(arguments, timeout)
            .and_then(|json| decode_list(&json, keeps))
            .map_err(|error| self.classify(&error))
    }

    fn list_items<T: DeserializeOwned>(
        &self,
        vault_id: &str,
        keeps: &dyn Fn(&T) -> bool,
        timeout: Duration,
    ) -> Result<Vec<T>, StoreError> {
        self.list(
            &["item", "list", "--vault", checked(vault_id)?],
            keeps,
            timeout,
        )
    }

    /// Tells a missing vault, item or attachment from other errors, as Connect's store does.
    fn classify(&self, error: &ReadError) -> StoreError {
        let ReadError::OpFailed(op_error) = error else {
            return self.redact(error);
        };
        match op_error.cause {
            OpErrorKind::NoVault(_) => StoreError::missing(NameKind::Vault),
            OpErrorKind::NoItem(_) => StoreError::missing(NameKind::Item),
            OpErrorKind::NoField(..) => StoreError::missing(NameKind::Member),
            _ => self.redact(error),
        }
    }

    fn redact(&self, error: &ReadError) -> StoreError {
        let private: Vec<PrivateValue<'_>> = self.connection_env.iter().collect();
        StoreError::Op(error.explain(&self.connection_env, &private).into())
    }
}

impl ItemStore for OpStore {
    fn vaults(&self, timeout: Duration) -> Result<Vec<Summary>, StoreError> {
        self.list(&["vault", "list"], &|_| true, timeout)
    }

    fn item_versions(
        &self,
        vault_id: &str,
        keeps: &dyn Fn(&ListedItem) -> bool,
        timeout: Duration,
    ) -> Result<Vec<ListedItem>, StoreError> {
        self.list_items(vault_id, keeps, timeout)
    }

    fn find_items(
        &self,
        vault_id: &str,
        filter: ItemFilter<'_>,
        timeout: Duration,
    ) -> Result<Vec<Summary>, StoreError> {
        self.list_items(
            vault_id,
            &|item: &Summary| !item.state.is_gone() && filter.accepts(item),
            timeout,
        )
    }

    fn item(&self, vault_id: &str, item_id: &str, timeout: Duration) -> Result<Item, StoreError> {
        let (vault_id, item_id) = (checked(vault_id)?, checked(item_id)?);
        let item = self
            .call(timeout, |op| op.item_command(vault_id, item_id))
            .and_then(|json| OpCli::decode_item(&json))
            .map_err(|error| self.classify(&error))?;
        check_item(item, vault_id, item_id)
    }

    fn attachment(
        &self,
        vault_id: &str,
        item_id: &str,
        file: &File,
        timeout: Duration,
    ) -> Result<Vec<u8>, StoreError> {
        if file.size.is_some_and(|size| size > MAX_ATTACHMENT_BYTES) {
            return Err(ATTACHMENT_TOO_LARGE);
        }
        let ids = [checked(vault_id)?, checked(item_id)?, checked(&file.id)?];
        let reference = format!("{SCHEME}{}", ids.join("/"));
        let content = self
            .call(timeout, |op| Ok(op.read_command(reference.as_bytes())))
            .map_err(|error| self.classify(&error))?;
        // Some versions of `op` exit with 0 after a server's error.
        if !file.has_size_of(&content) {
            return Err(StoreError::AttachmentOfWrongSize);
        }
        Ok(content)
    }

    fn rate_limits(&self, timeout: Duration) -> Result<Vec<RateLimit>, StoreError> {
        self.call(timeout, |op| op.printing_command(&RATE_LIMIT_ARGUMENTS))
            .and_then(|json| RateLimit::all_in(&json).ok_or_else(not_a_list))
            .map_err(|error| self.redact(&error))
    }

    fn properties(&self) -> StoreProperties {
        StoreProperties {
            has_quota: true,
            cost_of_vaults: quota::LIST_VAULTS,
            cost_of_item_versions: quota::LIST_ITEMS,
            list_timeout: Duration::from_mins(1),
        }
    }
}

fn checked(id: &str) -> Result<&str, StoreError> {
    if is_id(id) {
        Ok(id)
    } else {
        Err(StoreError::MalformedId)
    }
}

fn decode_list<T: DeserializeOwned>(
    json: &[u8],
    keeps: &dyn Fn(&T) -> bool,
) -> Result<Vec<T>, ReadError> {
    let list = BoundedList {
        keeps,
        // The whole list is in memory already.
        max_entries: usize::MAX,
    };
    let mut decoder = serde_json::Deserializer::from_slice(json);
    // The decoder's own error may quote a value.
    list.deserialize(&mut decoder)
        .and_then(|entries| decoder.end().map(|()| entries))
        .map_err(|_| not_a_list())
}

fn not_a_list() -> ReadError {
    Diagnostic::new(OP_FAILED, "op printed something other than a list")
        .with_remedy("try another version")
        .into()
}
