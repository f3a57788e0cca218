//! The versions of the items that a container's refreshed files hold. A Connect replica that lags
//! gives an older version, and the sidecar must not go back to it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{fs, io};

use op_contract::receipt::{ItemVersion, ReceiptEntry};

use super::job::Job;
use crate::files::write_atomically;

/// The file lies beside the folder that the app mounts, so the app does not see it. Only the pod's
/// own helpers read it, and they all have the same image.
const FILE_NAME: &str = "..versions";

/// The key is `<vault id>/<item id>`, because an item that is made again counts from 1.
pub struct HeldVersions(BTreeMap<String, u64>);

impl HeldVersions {
    pub fn of(entries: &[ReceiptEntry]) -> Self {
        let known = entries.iter().filter_map(|entry| {
            let ItemVersion {
                vault_id,
                item_id,
                version,
            } = entry.item_version.as_ref()?;
            Some((format!("{vault_id}/{item_id}"), (*version)?))
        });
        Self(known.collect())
    }

    /// A file that is missing or damaged holds no version.
    pub fn read(job: &Job) -> Self {
        let json = fs::read(path(job)).unwrap_or_default();
        Self(serde_json::from_slice(&json).unwrap_or_default())
    }

    pub fn write(&self, job: &Job) -> io::Result<()> {
        write_atomically(&*serde_json::to_vec(&self.0)?, &path(job), 0o600)
    }

    pub fn has_any_older_than(&self, other: &Self) -> bool {
        self.0
            .iter()
            .any(|(ids, version)| other.0.get(ids).is_some_and(|held| version < held))
    }
}

fn path(job: &Job) -> PathBuf {
    job.secrets_dir.with_file_name(FILE_NAME)
}
