//! The receipt: a fetch's termination message, which tells in the pod's status what it read.
//!
//! ```text
//! op-injector receipt 1: fetched 2026-01-02T03:04:05Z, items: 2
//! op://shop/postgres⇥<vault id>/<item id>⇥7
//! op://shop/web⇥⇥⇥refreshed
//! ```
//!
//! The kubelet keeps only the start of a message, and less of it the more containers a pod has. So the count comes
//! first, and a line counts only if it ends.

use std::time::SystemTime;

use crate::item_path::ItemName;
use crate::records::is_id;

const HEADER: &str = "op-injector receipt 1: fetched ";
const COUNT: &str = ", items: ";
const REFRESHED: &str = "refreshed";
/// Of a longer file, the kubelet would read the end.
const LONGEST: usize = 4096;

#[derive(Clone, PartialEq, Debug)]
pub struct Receipt {
    /// Before its first request, so that no value is older.
    pub fetched: SystemTime,
    pub entries: Vec<ReceiptEntry>,
    /// Whether it may have read more.
    pub is_partial: bool,
}

/// In their order, those that only a restart renews come first, and so survive a cut.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct ReceiptEntry {
    /// Whether all that the pod has of it is in files that a sidecar keeps current.
    pub is_refreshed: bool,
    /// As the pod wrote it.
    pub name: ItemName,
    /// `op run` and `op read` do not tell.
    pub item_version: Option<ItemVersion>,
}

/// An item has changed if any of these has.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct ItemVersion {
    pub vault_id: String,
    pub item_id: String,
    pub version: Option<u64>,
}

impl Receipt {
    pub fn encode(&self) -> String {
        let time = humantime::format_rfc3339_seconds(self.fetched);
        let mut text = format!(
            "{HEADER}{time}{COUNT}{}\n",
            self.entries.len() + usize::from(self.is_partial)
        );
        for line in self.entries.iter().map(ReceiptEntry::encode) {
            if text.len() + line.len() <= LONGEST {
                text.push_str(&line);
            }
        }
        text
    }

    /// `None` if `text` is no receipt. It is a pod's own word, and may be anything.
    pub fn decode(text: &str) -> Option<Self> {
        let mut lines = text[..text.floor_char_boundary(LONGEST)].split_inclusive('\n');
        let (time, count) = lines
            .next()?
            .strip_suffix('\n')?
            .strip_prefix(HEADER)?
            .split_once(COUNT)?;
        let entries: Vec<ReceiptEntry> = lines.filter_map(ReceiptEntry::decode).collect();
        let is_partial = count.parse() != Ok(entries.len());
        Some(Self {
            fetched: humantime::parse_rfc3339(time).ok()?,
            entries,
            is_partial,
        })
    }
}

impl ReceiptEntry {
    fn encode(&self) -> String {
        let item_version = self
            .item_version
            .as_ref()
            .filter(|item_version| is_id(&item_version.vault_id) && is_id(&item_version.item_id));
        let columns = [
            self.name.to_string(),
            item_version
                .map(|item_version| format!("{}/{}", item_version.vault_id, item_version.item_id))
                .unwrap_or_default(),
            item_version
                .and_then(|item_version| item_version.version)
                .map(|version| version.to_string())
                .unwrap_or_default(),
            if self.is_refreshed {
                REFRESHED.into()
            } else {
                String::new()
            },
        ];
        format!("{}\n", columns.join("\t").trim_end_matches('\t'))
    }

    fn decode(line: &str) -> Option<Self> {
        let mut columns = line.strip_suffix('\n')?.split('\t');
        let name = ItemName::parse(columns.next()?)?;
        let [ids, version, mark] = [(); 3].map(|()| columns.next().unwrap_or_default());
        let item_version = ids
            .split_once('/')
            .filter(|(vault, item)| is_id(vault) && is_id(item))
            .map(|(vault, item)| ItemVersion {
                vault_id: vault.into(),
                item_id: item.into(),
                version: version.parse().ok(),
            });
        Some(Self {
            is_refreshed: mark == REFRESHED,
            name,
            item_version,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{ItemVersion, LONGEST, Receipt, ReceiptEntry};
    use crate::item_path::ItemName;

    fn receipt(count: u64) -> Receipt {
        let entry = |number: u64| ReceiptEntry {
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
        };
        let fetched = humantime::parse_rfc3339("2026-01-02T03:04:05Z").unwrap();
        Receipt {
            fetched,
            entries: (0..count).map(entry).collect(),
            is_partial: false,
        }
    }

    #[test]
    fn wherever_it_is_cut_it_gives_only_true_entries_and_says_that_it_is_partial() {
        let (whole, text) = (receipt(7), receipt(7).encode());
        assert_eq!(Receipt::decode(&text).as_ref(), Some(&whole));
        for length in 0..text.len() {
            let cut = String::from_utf8_lossy(&text.as_bytes()[..length]);
            match Receipt::decode(&cut) {
                Some(read) => assert!(
                    read.is_partial && whole.entries.starts_with(&read.entries),
                    "{cut}"
                ),
                None => assert!(!cut.contains('\n')),
            }
        }
    }

    #[test]
    fn a_long_one_keeps_its_start() {
        let text = receipt(500).encode();
        let read = Receipt::decode(&text).unwrap();
        assert!(text.len() <= LONGEST && read.is_partial && read.entries.len() > 50);
    }
}
