//! The vaults of the token, or the items of one vault, indexed by name and by id.

use op_contract::records::{ListedItem, Summary};
use op_contract::rules::Subject;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::memory::{MemoryUse, bytes_of_list, bytes_of_text};

pub struct Listing {
    /// The entries are sorted by `lower_case_name`.
    entries: Vec<ListingEntry>,
    /// The positions in `entries`, sorted by the entries' ids.
    by_id: Vec<usize>,
    /// The time at which the call for the listing began.
    pub listed_at: Instant,
}

/// Replicas send entries to each other, also across an upgrade, so the fields keep their names.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListingEntry {
    pub id: String,
    pub name: String,
    #[serde(skip)]
    lower_case_name: String,
    /// An item's version, or the version of a vault's content.
    pub version: Option<u64>,
    /// This and `is_ignored` are only for the restarter.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub updated_at: Option<Box<str>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_ignored: bool,
}

impl Listing {
    pub fn new(mut entries: Vec<ListingEntry>, listed_at: Instant) -> Self {
        for entry in &mut entries {
            entry.lower_case_name = entry.name.to_ascii_lowercase();
        }
        entries.shrink_to_fit();
        entries.sort_by(|one, other| one.lower_case_name.cmp(&other.lower_case_name));
        let mut by_id: Vec<usize> = (0..entries.len()).collect();
        by_id.sort_by_key(|position| &entries[*position].id);
        Self {
            entries,
            by_id,
            listed_at,
        }
    }

    pub fn entries(&self) -> &[ListingEntry] {
        &self.entries
    }

    pub fn with_id(&self, id: &str) -> Option<&ListingEntry> {
        let by_id = &self.by_id;
        let found = by_id.binary_search_by_key(&id, |position| &self.entries[*position].id);
        Some(&self.entries[by_id[found.ok()?]])
    }

    /// The entries that a reference with this text could mean.
    pub fn with_name_or_id(&self, text: &str) -> impl Iterator<Item = &ListingEntry> {
        let by_id = self.with_id(&text.to_ascii_lowercase());
        self.namesakes(text).iter().chain(by_id)
    }

    /// The entries whose names differ from `name` at most in case.
    pub fn namesakes(&self, name: &str) -> &[ListingEntry] {
        let name = name.to_ascii_lowercase();
        let entries = &self.entries;
        let start = entries.partition_point(|entry| entry.lower_case_name < name);
        let end = entries.partition_point(|entry| entry.lower_case_name <= name);
        &entries[start..end]
    }
}

impl ListingEntry {
    /// Only the version of the vault's content is kept. Any other version of a vault would not move
    /// when an item does, and so would hide every edit.
    pub fn of_vault(vault: Summary) -> Self {
        Self {
            id: vault.id,
            name: vault.name.unwrap_or_default(),
            lower_case_name: String::new(),
            version: vault.content_version,
            updated_at: None,
            is_ignored: false,
        }
    }

    pub fn of_item(item: ListedItem) -> Self {
        Self {
            is_ignored: item.is_ignored(),
            id: item.id,
            name: item.title.unwrap_or_default(),
            lower_case_name: String::new(),
            version: item.version,
            updated_at: item.updated_at.map(Into::into),
        }
    }

    /// The entry as the rules see it.
    pub fn subject(&self) -> Subject<'_> {
        Subject {
            id: &self.id,
            name: &self.name,
        }
    }
}

impl MemoryUse for Listing {
    fn bytes(&self) -> usize {
        let of_texts = self.entries.iter().map(|entry| {
            let of_time = entry.updated_at.as_deref().map_or(0, bytes_of_text);
            bytes_of_text(&entry.id) + 2 * bytes_of_text(&entry.name) + of_time
        });
        bytes_of_list(&self.entries) + bytes_of_list(&self.by_id) + of_texts.sum::<usize>()
    }
}
