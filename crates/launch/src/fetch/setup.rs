//! What a resolver is told when it is made.

use std::path::{Path, PathBuf};
use std::time::Duration;

use op_contract::item_path::ItemName;

use super::passed::Passed;
use super::request::Request;
use super::wanted::{Account, File};

pub struct Setup<'a> {
    /// Tokens, Connect's host and proxies.
    pub credentials: &'a Passed<'a>,
    /// A folder with more CA certificates.
    pub ca_dir: Option<&'a Path>,
    pub time_limit: Duration,
    pub(super) op: &'a Path,
    /// Private to these credentials.
    pub(super) folder: PathBuf,
    account: &'a Account<'a>,
}

impl<'a> Setup<'a> {
    pub(super) fn new(request: &'a Request, account: &'a Account<'a>, folder: PathBuf) -> Self {
        let (ca_dir, time_limit) = (request.ca_dir.as_deref().map(Path::new), request.time_limit);
        Self {
            credentials: &account.credentials,
            ca_dir,
            time_limit,
            op: &request.op,
            folder,
            account,
        }
    }

    /// All that the calls will ask for, so that a resolver can read ahead.
    pub fn references(&self) -> Vec<String> {
        let values = self
            .account
            .values
            .keys()
            .map(|reference| String::from_utf8_lossy(reference).into());
        values
            .chain(self.account.files.keys().flat_map(File::references))
            .collect()
    }

    /// Those that will be asked for whole.
    pub fn items(&self) -> impl Iterator<Item = &ItemName> {
        self.account.items.keys().copied()
    }
}
