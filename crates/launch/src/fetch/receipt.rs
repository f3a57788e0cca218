//! Tells which items a fetch has read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::SystemTime;

use op_contract::document::Document;
use op_contract::item_path::ItemName;
use op_contract::receipt::{ItemVersion, Receipt, ReceiptEntry};
use op_contract::value::Piece;

use super::answers::Answers;
use super::notes::note;
use super::resolver::Resolver;
use super::wanted::{Account, Share};

/// How an account's containers use one item.
#[derive(Default)]
struct Use {
    by_reference: bool,
    needs_restart: bool,
}

pub fn entries(
    account: &Account<'_>,
    answers: &Answers<'_>,
    resolver: &dyn Resolver,
) -> Vec<ReceiptEntry> {
    let mut uses: BTreeMap<ItemName, Use> = BTreeMap::new();
    for share in &account.shares {
        let job = share.job;
        for (reference, is_refreshed) in references(share) {
            if let Some(used) =
                ItemName::of_reference(&reference).map(|name| uses.entry(name).or_default())
            {
                used.by_reference = true;
                used.needs_restart |= !is_refreshed;
            }
        }
        for (paths, is_refreshed) in [(&job.env_items, false), (&job.file_items, job.is_refreshed)]
        {
            for path in paths {
                uses.entry(path.name.clone()).or_default().needs_restart |= !is_refreshed;
            }
        }
    }
    let entry = |(name, used): (ItemName, Use)| {
        // What `op` read by reference, in another call, may be of another version than the whole item.
        let whole = answers
            .items
            .get(&name)
            .filter(|_| !used.by_reference)
            .and_then(|item| {
                Some(ItemVersion {
                    vault_id: item.vault.clone()?.id,
                    item_id: item.id.clone(),
                    version: item.version,
                })
            });
        ReceiptEntry {
            is_refreshed: !used.needs_restart,
            item_version: resolver.item_version(&name).or(whole),
            name,
        }
    };
    uses.into_iter().map(entry).collect()
}

/// Each with whether its place is refreshed.
fn references(share: &Share<'_>) -> Vec<(String, bool)> {
    let text = |reference: &[u8]| String::from_utf8_lossy(reference).into_owned();
    let mut all: Vec<_> = share
        .references
        .iter()
        .map(|reference| (text(reference), false))
        .collect();
    let in_files = share.files.iter().flat_map(|(_, file)| file.references());
    all.extend(in_files.map(|reference| (reference, share.job.is_refreshed)));
    for (source, documents) in share.job.sources.iter().zip(&share.documents) {
        let entry = |reference: &[u8]| (text(reference), source.is_refreshed);
        for document in documents {
            match document {
                Document::Reference(reference) => all.push(entry(reference)),
                Document::Pieces(pieces) => {
                    all.extend(pieces.iter().filter_map(Piece::reference).map(entry))
                }
            }
        }
    }
    all
}

/// The secrets are delivered by now, so a receipt that cannot be written does not stop the pod.
pub fn write(path: &Path, fetched: SystemTime, entries: BTreeSet<ReceiptEntry>) {
    let receipt = Receipt {
        fetched,
        entries: entries.into_iter().collect(),
        is_partial: false,
    };
    if let Err(error) = std::fs::write(path, receipt.encode()) {
        note(format_args!(
            "no receipt can be written to {}, so list and the restarter see less: {error}",
            path.display()
        ));
    }
}
