//! The vaults of the token, or the items of one vault, indexed by name and by id.

use op_contract::records::Summary;
use op_contract::rules::Subject;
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

#[derive(Clone)]
pub struct ListingEntry {
    pub id: String,
    pub name: String,
    lower_case_name: String,
    /// An item's version, or the version of a vault's content.
    pub version: Option<u64>,
}

impl Listing {
    pub fn new(summaries: Vec<Summary>, listed_at: Instant) -> Self {
        let mut entries: Vec<ListingEntry> = summaries.into_iter().map(Into::into).collect();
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
    /// The entry as the rules see it.
    pub fn subject(&self) -> Subject<'_> {
        Subject {
            id: &self.id,
            name: &self.name,
        }
    }
}

impl From<Summary> for ListingEntry {
    fn from(summary: Summary) -> Self {
        let name = summary.name.unwrap_or_default();
        Self {
            id: summary.id,
            lower_case_name: name.to_ascii_lowercase(),
            name,
            version: summary.content_version.or(summary.version),
        }
    }
}

impl MemoryUse for Listing {
    fn bytes(&self) -> usize {
        let of_texts = self
            .entries
            .iter()
            .map(|entry| bytes_of_text(&entry.id) + 2 * bytes_of_text(&entry.name));
        bytes_of_list(&self.entries) + bytes_of_list(&self.by_id) + of_texts.sum::<usize>()
    }
}
