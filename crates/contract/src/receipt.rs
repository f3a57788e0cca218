//! The receipt, in which a fetch tells which items it read. It is the fetch's termination message,
//! so it appears in the pod's status.
//!
//! ```text
//! op-injector receipt 1: fetched 2026-01-02T03:04:05Z, items: 2
//! op://shop/postgres⇥<vault id>/<item id>⇥7
//! op://shop/web⇥⇥⇥refreshed
//! ```
//!
//! Each item has a line with up to four columns, which are separated by tabs (`⇥`): its name, its
//! ids, its version, and a mark if it is refreshed. All but the name may be empty.
//!
//! The kubelet keeps only the start of a message, and the more containers a pod has, the less it
//! keeps. So that a reader can tell what was lost, the number of items comes first, and a line
//! counts only if it ends in a line break.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::item_path::ItemName;
use crate::records::is_id;

const HEADER: &str = "op-injector receipt 1: fetched ";
const COUNT_LABEL: &str = ", items: ";
const REFRESHED_MARK: &str = "refreshed";
/// If the file were longer, the kubelet would read only its end, and so lose the header.
const MAX_RECEIPT_BYTES: usize = 4096;
/// The limit for a receipt in the log of `op-refresh`. It has room for about 400 items.
pub const MAX_REPORT_BYTES: usize = 32 * 1024;

#[derive(Clone, PartialEq, Debug)]
pub struct Receipt {
    /// The time just before the fetch's first request, so every value is at least this new.
    pub fetched: SystemTime,
    pub entries: Vec<ReceiptEntry>,
    /// True if the fetch may have read items that are not in `entries`.
    pub is_partial: bool,
}

/// One item that a fetch read.
///
/// The order of the fields matters. It sorts the items that only a restart renews first, so that
/// they are the last to be lost if the receipt is cut short.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct ReceiptEntry {
    /// True if the pod uses the item only in files that a sidecar keeps current.
    pub is_refreshed: bool,
    /// The vault and the item, as the pod names them.
    pub name: ItemName,
    /// This is `None` if the item was read by `op run` or `op read`, which do not report it.
    pub item_version: Option<ItemVersion>,
}

/// Which item was read, and in which version. The item has changed if any of these fields differs.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ItemVersion {
    pub vault_id: String,
    pub item_id: String,
    pub version: Option<u64>,
}

impl Receipt {
    /// Leaves out the entries that do not fit.
    pub fn encode(&self) -> String {
        self.encode_within(MAX_RECEIPT_BYTES)
    }

    pub fn encode_within(&self, max_bytes: usize) -> String {
        let time = humantime::format_rfc3339_seconds(self.fetched);
        // A count above the number of lines is how a reader learns that the receipt is partial.
        let count = self.entries.len() + usize::from(self.is_partial);
        let mut text = format!("{HEADER}{time}{COUNT_LABEL}{count}\n");
        for line in self.entries.iter().map(ReceiptEntry::encode) {
            if text.len() + line.len() <= max_bytes {
                text.push_str(&line);
            }
        }
        text
    }

    /// Returns `None` if `text` is no receipt. A pod can put anything in its termination message,
    /// so no more is read than a real receipt could hold.
    pub fn decode(text: &str) -> Option<Self> {
        Self::decode_within(text, MAX_RECEIPT_BYTES)
    }

    pub fn decode_within(text: &str, max_bytes: usize) -> Option<Self> {
        let text = &text[..text.floor_char_boundary(max_bytes)];
        let (first_line, rest) = text.split_once('\n')?;
        let (time, count) = first_line.strip_prefix(HEADER)?.split_once(COUNT_LABEL)?;
        let entries: Vec<ReceiptEntry> = rest
            .split_inclusive('\n')
            .filter_map(ReceiptEntry::decode)
            .collect();
        Some(Self {
            fetched: humantime::parse_rfc3339(time).ok()?,
            is_partial: count.parse() != Ok(entries.len()),
            entries,
        })
    }
}

impl ReceiptEntry {
    fn encode(&self) -> String {
        let mut ids = String::new();
        let mut version = String::new();
        // The ids come from a server, and a tab or a line break in one would break the format.
        if let Some(item) = &self.item_version
            && is_id(&item.vault_id)
            && is_id(&item.item_id)
        {
            ids = format!("{}/{}", item.vault_id, item.item_id);
            if let Some(number) = item.version {
                version = number.to_string();
            }
        }
        let mark = if self.is_refreshed {
            REFRESHED_MARK
        } else {
            ""
        };
        let columns = format!("{}\t{ids}\t{version}\t{mark}", self.name);
        format!("{}\n", columns.trim_end_matches('\t'))
    }

    fn decode(line: &str) -> Option<Self> {
        let mut columns = line.strip_suffix('\n')?.split('\t');
        let name = ItemName::parse(columns.next()?)?;
        let ids = columns.next().unwrap_or_default();
        let version = columns.next().unwrap_or_default();
        let mark = columns.next().unwrap_or_default();
        Some(Self {
            is_refreshed: mark == REFRESHED_MARK,
            name,
            item_version: ItemVersion::decode(ids, version),
        })
    }
}

impl ItemVersion {
    fn decode(ids: &str, version: &str) -> Option<Self> {
        let (vault_id, item_id) = ids.split_once('/')?;
        if !is_id(vault_id) || !is_id(item_id) {
            return None;
        }
        Some(Self {
            vault_id: vault_id.into(),
            item_id: item_id.into(),
            version: version.parse().ok(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{ItemVersion, MAX_RECEIPT_BYTES, Receipt, ReceiptEntry};
    use crate::item_path::ItemName;

    fn entry(number: u64) -> ReceiptEntry {
        ReceiptEntry {
            is_refreshed: number.is_multiple_of(3),
            name: ItemName {
                vault: "Café shop ".into(),
                item: format!("item {number}"),
            },
            item_version: (!number.is_multiple_of(2)).then(|| ItemVersion {
                vault_id: "v".repeat(26),
                item_id: "i".repeat(26),
                version: (number > 1).then_some(number * 10),
            }),
        }
    }

    fn receipt(count: u64) -> Receipt {
        let fetched = humantime::parse_rfc3339("2026-01-02T03:04:05Z").unwrap();
        Receipt {
            fetched,
            entries: (0..count).map(entry).collect(),
            is_partial: false,
        }
    }

    #[test]
    fn a_receipt_that_is_cut_anywhere_is_partial_and_has_only_true_entries() {
        let whole = receipt(7);
        let text = whole.encode();
        assert_eq!(Receipt::decode(&text).as_ref(), Some(&whole));
        for length in 0..text.len() {
            let cut = String::from_utf8_lossy(&text.as_bytes()[..length]);
            match Receipt::decode(&cut) {
                Some(read) => {
                    let whole_lines = cut.matches('\n').count() - 1;
                    assert!(read.is_partial, "{cut}");
                    assert_eq!(read.entries, whole.entries[..whole_lines], "{cut}");
                }
                None => assert!(!cut.contains('\n')),
            }
        }
    }

    #[test]
    fn a_long_receipt_keeps_its_start() {
        let text = receipt(500).encode();
        let read = Receipt::decode(&text).unwrap();
        assert!((MAX_RECEIPT_BYTES - 100..=MAX_RECEIPT_BYTES).contains(&text.len()));
        assert!(read.is_partial && read.entries.len() > 50);
        assert_eq!(read.entries[..50], receipt(50).entries);
    }
}
