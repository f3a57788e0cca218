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
    pub entries: Vec<Entry>,
    /// Whether it may have read more.
    pub is_partial: bool,
}

/// In their order, those that only a restart renews come first, and so survive a cut.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Entry {
    /// Whether all that the pod has of it is in files that a sidecar keeps current.
    pub is_refreshed: bool,
    /// As the pod wrote it.
    pub name: ItemName,
    /// `op run` and `op read` do not tell.
    pub edition: Option<Edition>,
}

/// An item has changed if any of these has.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Edition {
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
        for line in self.entries.iter().map(Entry::encode) {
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
        let entries: Vec<Entry> = lines.filter_map(Entry::decode).collect();
        let is_partial = count.parse() != Ok(entries.len());
        Some(Self {
            fetched: humantime::parse_rfc3339(time).ok()?,
            entries,
            is_partial,
        })
    }
}

impl Entry {
    fn encode(&self) -> String {
        let edition = self
            .edition
            .as_ref()
            .filter(|edition| is_id(&edition.vault_id) && is_id(&edition.item_id));
        let columns = [
            self.name.to_string(),
            edition
                .map(|edition| format!("{}/{}", edition.vault_id, edition.item_id))
                .unwrap_or_default(),
            edition
                .and_then(|edition| edition.version)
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
        let edition = ids
            .split_once('/')
            .filter(|(vault, item)| is_id(vault) && is_id(item))
            .map(|(vault, item)| Edition {
                vault_id: vault.into(),
                item_id: item.into(),
                version: version.parse().ok(),
            });
        Some(Self {
            is_refreshed: mark == REFRESHED,
            name,
            edition,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{Edition, Entry, LONGEST, Receipt};
    use crate::item_path::ItemName;

    fn receipt(count: u64) -> Receipt {
        let entry = |number: u64| Entry {
            is_refreshed: number.is_multiple_of(3),
            name: ItemName {
                vault: "Café shop ".into(),
                item: format!("item {number}"),
            },
            edition: (!number.is_multiple_of(2)).then(|| Edition {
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
