//! Writes the receipt, which tells `op-injector list` and the restarter which items a pod has read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::SystemTime;

use op_contract::document::Document;
use op_contract::item_path::ItemName;
use op_contract::receipt::{Receipt, ReceiptEntry};
use op_contract::value::Piece;
use op_onepassword::resolver::Resolver;

use super::answers::Answers;
use super::groups::{ContainerShare, CredentialGroup};
use super::notes::note;

/// How the containers of one group use each item.
#[derive(Default)]
struct ItemUses(BTreeMap<ItemName, ItemUse>);

#[derive(Default)]
struct ItemUse {
    /// True if a reference names one of the item's fields.
    by_reference: bool,
    /// True if the item reaches a variable, or a file that no sidecar refreshes.
    needs_restart: bool,
}

/// The slices have one element for each group.
pub fn entries(
    groups: &[CredentialGroup<'_>],
    answers: &[Answers<'_>],
    resolvers: &[Box<dyn Resolver + '_>],
) -> Vec<ReceiptEntry> {
    let mut entries = BTreeSet::new();
    for (index, group) in groups.iter().enumerate() {
        entries.extend(entries_of_group(group, &answers[index], &*resolvers[index]));
    }
    entries.into_iter().collect()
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
pub fn write(path: &Path, fetched: SystemTime, entries: Vec<ReceiptEntry>) {
    let receipt = Receipt {
        fetched,
        entries,
        is_partial: false,
    };
    if let Err(error) = std::fs::write(path, receipt.encode()) {
        note(format_args!(
            "no receipt can be written to {}, so list and the restarter see less: {error}",
            path.display()
        ));
    }
}
