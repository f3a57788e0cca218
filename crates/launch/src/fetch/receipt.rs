//! Writes the receipt, which tells `op-injector list` and the restarter which items a pod has read.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;
use std::time::SystemTime;

use op_contract::document::Document;
use op_contract::item_path::ItemName;
use op_contract::receipt::{MAX_REPORT_BYTES, Receipt, ReceiptEntry};
use op_contract::value::Piece;
use op_onepassword::resolver::Resolver;

use super::answers::Answers;
use super::groups::{ContainerShare, CredentialGroup};
use super::notes::note;
use crate::files::write_atomically;

/// A file at the top of a refreshed secrets volume. The app mounts only a folder beside it.
pub const SIDECAR_RECEIPT: &str = "..receipt";

/// How the containers of one group use each item.
#[derive(Default)]
struct ItemUses(BTreeMap<ItemName, ItemUse>);

#[derive(Default)]
struct ItemUse {
    /// True if a reference names one of the item's fields.
    by_reference: bool,
    /// True if the item reaches a variable, or a file that no sidecar refreshes.
    needs_restart: bool,
    is_in_refreshed_file: bool,
}

/// The slices have one element for each group. `started` is the time just before the first call.
pub fn of_reading(
    started: SystemTime,
    groups: &[CredentialGroup<'_>],
    answers: &[Answers<'_>],
    resolvers: &[Box<dyn Resolver + '_>],
) -> Receipt {
    let mut entries = BTreeSet::new();
    for (index, group) in groups.iter().enumerate() {
        entries.extend(entries_of_group(group, &answers[index], &*resolvers[index]));
    }
    Receipt {
        fetched: started,
        entries: entries.into_iter().collect(),
        is_partial: false,
    }
}

fn entries_of_group(
    group: &CredentialGroup<'_>,
    answers: &Answers<'_>,
    resolver: &dyn Resolver,
) -> Vec<ReceiptEntry> {
    let mut uses = ItemUses::default();
    for share in &group.shares {
        uses.add_share(share);
    }
    let mut entries = Vec::new();
    for (name, item_use) in uses.0 {
        let mut item_version = resolver.item_version(&name);
        // `op` reads references in another call than the whole item, and so perhaps from another
        // version. The whole item's version is then not known to be the one that the pod holds.
        if item_version.is_none() && !item_use.by_reference {
            item_version = answers
                .items
                .get(&name)
                .and_then(|item| item.version.clone());
        }
        entries.push(ReceiptEntry {
            is_refreshed: !item_use.needs_restart,
            name,
            item_version,
        });
    }
    entries
}

impl ItemUses {
    fn add_share(&mut self, share: &ContainerShare<'_>) {
        let job = share.job;
        // A variable is never refreshed.
        for reference in &share.references {
            self.add_reference(reference, false);
        }
        for path in &job.env_items {
            self.add_item(path.name.clone(), false);
        }
        for (_, file) in &share.files {
            for reference in file.references() {
                self.add_reference(reference.as_bytes(), job.is_refreshed);
            }
        }
        for path in &job.file_items {
            self.add_item(path.name.clone(), job.is_refreshed);
        }
        for (volume, documents) in job.volumes_to_render.iter().zip(&share.documents) {
            for reference in documents.iter().flat_map(references_in) {
                self.add_reference(reference, volume.is_refreshed);
            }
        }
    }

    fn add_reference(&mut self, reference: &[u8], is_refreshed: bool) {
        if let Some(name) = ItemName::of_reference(&String::from_utf8_lossy(reference)) {
            self.add_item(name, is_refreshed).by_reference = true;
        }
    }

    fn add_item(&mut self, name: ItemName, is_refreshed: bool) -> &mut ItemUse {
        let item_use = self.0.entry(name).or_default();
        item_use.needs_restart |= !is_refreshed;
        item_use.is_in_refreshed_file |= is_refreshed;
        item_use
    }
}

fn references_in<'a>(document: &Document<'a>) -> Vec<&'a [u8]> {
    match document {
        Document::Reference(reference) => vec![reference],
        Document::Pieces(pieces) => pieces.iter().filter_map(Piece::reference).collect(),
    }
}

/// The secrets have been delivered by now, so a receipt that cannot be written gives only a note.
pub fn write(path: &Path, receipt: &Receipt) {
    if let Err(error) = std::fs::write(path, receipt.encode()) {
        note(format_args!(
            "no receipt can be written to {}, so list and the restarter see less: {error}",
            path.display()
        ));
    }
}

/// Writes what the container's refreshed files hold, for the sidecar to report.
pub fn write_for_sidecar(share: &ContainerShare<'_>, reading: &Receipt) -> io::Result<()> {
    let mut uses = ItemUses::default();
    uses.add_share(share);
    let mut receipt = reading.clone();
    receipt.entries.retain(|entry| {
        let item_use = uses.0.get(&entry.name);
        item_use.is_some_and(|item_use| item_use.is_in_refreshed_file)
    });
    for entry in &mut receipt.entries {
        entry.is_refreshed = true;
    }
    let path = share.job.secrets_dir.with_file_name(SIDECAR_RECEIPT);
    write_atomically(
        receipt.encode_within(MAX_REPORT_BYTES).as_bytes(),
        &path,
        0o600,
    )
}
