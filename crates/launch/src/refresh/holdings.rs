//! Reports in the sidecar's log which versions the apps' files hold, for `list` and `check`.
//!
//! A sidecar cannot write to its pod's status while it runs, and it has no right to the API.

use std::fs;
use std::path::PathBuf;

use op_contract::log_record::{LogRecord, RefreshedContainer};
use op_contract::refresh::FOLDER;

use crate::fetch::SIDECAR_RECEIPT;
use crate::notify;
use crate::tree::DATA_LINK;

/// Readers look only at the end of the log, so even a report that has not changed is repeated.
const MAX_ROUNDS_BETWEEN_REPORTS: u32 = 10;

#[derive(Default)]
pub struct Holdings {
    /// The folder in which each container has its secrets volume.
    secrets_dir: PathBuf,
    containers: Vec<String>,
    last_report: Vec<RefreshedContainer>,
    rounds_since_report: u32,
}

impl Holdings {
    pub fn in_folder(secrets_dir: PathBuf) -> Self {
        Self {
            secrets_dir,
            ..Self::default()
        }
    }

    /// Returns false if the container's files are gone, as they are after a reboot of the node.
    pub fn add_container(&mut self, name: &str) -> bool {
        self.containers.push(name.into());
        self.secrets_dir
            .join(name)
            .join(FOLDER)
            .join(DATA_LINK)
            .exists()
    }

    pub fn report_after_round(&mut self, has_succeeded: bool) {
        self.rounds_since_report += 1;
        // A failure writes several lines.
        if !has_succeeded || self.rounds_since_report >= MAX_ROUNDS_BETWEEN_REPORTS {
            self.last_report.clear();
        }
        self.report_if_changed();
    }

    pub fn report_if_changed(&mut self) {
        let containers: Vec<RefreshedContainer> =
            self.containers.iter().map(|name| self.read(name)).collect();
        let mut pairs = containers.iter().zip(&self.last_report);
        if containers.len() == self.last_report.len() && pairs.all(|(a, b)| say_the_same(a, b)) {
            return;
        }
        self.last_report.clone_from(&containers);
        self.rounds_since_report = 0;
        eprintln!("{}", LogRecord::RefreshReport { containers }.encode());
    }

    fn read(&self, name: &str) -> RefreshedContainer {
        let volume = self.secrets_dir.join(name);
        RefreshedContainer {
            name: name.into(),
            receipt: fs::read_to_string(volume.join(SIDECAR_RECEIPT)).unwrap_or_default(),
            has_watcher: notify::has_watcher(&volume.join(FOLDER)),
        }
    }
}

/// The time of a round matters only if some item has no version, so that a reader goes by the clock.
fn say_the_same(one: &RefreshedContainer, other: &RefreshedContainer) -> bool {
    let (Some(receipt), Some(other_receipt)) = (one.decode_receipt(), other.decode_receipt())
    else {
        return one == other;
    };
    let mut versions = receipt
        .entries
        .iter()
        .map(|entry| entry.item_version.as_ref());
    let has_all_versions = versions.all(|ids| ids.is_some_and(|ids| ids.version.is_some()));
    one.has_watcher == other.has_watcher
        && receipt.entries == other_receipt.entries
        && (has_all_versions || receipt.fetched == other_receipt.fetched)
}
