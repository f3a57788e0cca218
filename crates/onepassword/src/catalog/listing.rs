//! The items of one vault that pods use, as one poll has listed them.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::Timestamp;
use op_contract::receipt::ReceiptEntry;
use op_contract::records::ListedItem;

use crate::matching::{Candidate, Suggest, pick};
use crate::store::{NameKind, StoreError};

/// The titles and ids by which pods name the items of one vault, in lower case.
#[derive(Clone, Default)]
pub struct WantedItems(BTreeSet<String>);

impl WantedItems {
    pub fn insert(&mut self, name: &str) {
        self.0.insert(name.to_ascii_lowercase());
    }

    pub(super) fn accepts(&self, item: &ListedItem) -> bool {
        let mut names = std::iter::once(&item.id).chain(&item.title);
        !item.state.is_gone() && names.any(|name| self.contains(name))
    }

    fn contains(&self, name: &str) -> bool {
        self.0.contains(&name.to_ascii_lowercase())
    }
}

pub struct Listing {
    wanted: WantedItems,
    items: Vec<CatalogItem>,
    /// Indexes into `items`, by id and by title, both in lower case.
    by_name: HashMap<String, Vec<usize>>,
    /// The vault's `content_version` just before its items were listed.
    pub(super) content_version: Option<u64>,
    pub(super) listed_at: SystemTime,
}

pub struct CatalogItem {
    pub id: String,
    title: Option<String>,
    version: Option<u64>,
    /// A number that rises with each change. It is the item's version, or if the server gives no
    /// version, the time of the last change.
    pub revision: u64,
    /// A fetch that began before this time may have got an older version.
    pub current_since: SystemTime,
    /// True if the item has [`ListedItem::IGNORE_TAG`].
    pub is_ignored: bool,
}

impl Listing {
    /// Keeps those of the `listed` items that are `wanted`.
    pub fn new(wanted: WantedItems, listed: Vec<ListedItem>, listed_at: SystemTime) -> Self {
        let items: Vec<CatalogItem> = listed
            .into_iter()
            .filter(|item| wanted.accepts(item))
            .map(|item| CatalogItem::new(item, listed_at))
            .collect();
        let mut by_name: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, item) in items.iter().enumerate() {
            let title = item.title.as_ref().filter(|title| **title != item.id);
            for name in std::iter::once(&item.id).chain(title) {
                let indexes = by_name.entry(name.to_ascii_lowercase()).or_default();
                indexes.push(index);
            }
        }
        Self {
            wanted,
            items,
            by_name,
            content_version: None,
            listed_at,
        }
    }

    /// Whether the listing would have the item of this title or id, if the vault had it.
    pub(super) fn has_looked_for(&self, name: &str) -> bool {
        self.wanted.contains(name)
    }

    pub(super) fn has_looked_for_all(&self, wanted: &WantedItems) -> bool {
        self.wanted.0.is_superset(&wanted.0)
    }

    /// Chooses among the items of this name as a fetch would. An error says why a fetch would fail.
    pub(super) fn find(&self, name: &str) -> Result<&CatalogItem, &'static str> {
        let items: Vec<&CatalogItem> = self.named(name).collect();
        let candidates: Vec<Candidate<'_>> = items
            .iter()
            .map(|item| Candidate::new(&item.id, item.title.as_deref()))
            .collect();
        match pick(NameKind::Item, name, &candidates, Suggest::Nothing) {
            Ok(index) => Ok(items[index]),
            Err(StoreError::Ambiguous { .. }) => Err("its vault has several items of that title"),
            Err(_) => Err("its vault has no such item"),
        }
    }

    /// Makes each item that has changed since the `earlier` listing count as current only from the
    /// time of this listing. Returns true if there is such an item.
    ///
    /// An item's own time of change cannot be trusted. It comes from the editor's clock, and a
    /// Connect server goes on giving the old item for a while after that time.
    pub(super) fn date_changes(&mut self, earlier: &Self, is_same_vault: bool) -> bool {
        // The time in a receipt has whole seconds.
        let now = UNIX_EPOCH + Duration::from_secs(unix_seconds(self.listed_at));
        let mut has_changed = false;
        for item in &mut self.items {
            let previous = earlier.named(&item.id).find(|other| other.id == item.id);
            item.current_since = match previous {
                Some(previous) if is_same_vault && previous.revision >= item.revision => {
                    previous.current_since
                }
                // If both the item and its title are new, no pod can hold an older version.
                None if !earlier.has_title_of(item) => continue,
                _ => {
                    has_changed = true;
                    item.current_since.max(now)
                }
            };
        }
        has_changed
    }

    fn has_title_of(&self, item: &CatalogItem) -> bool {
        let title = item.title.as_ref();
        title.is_some_and(|title| self.named(title).next().is_some())
    }

    /// The items that have `name` as their id or title, in any case.
    fn named(&self, name: &str) -> impl Iterator<Item = &CatalogItem> {
        let indexes = self.by_name.get(&name.to_ascii_lowercase());
        indexes
            .into_iter()
            .flatten()
            .map(|index| &self.items[*index])
    }
}

impl CatalogItem {
    fn new(listed: ListedItem, listed_at: SystemTime) -> Self {
        let updated_at = listed
            .updated_at
            .as_ref()
            .and_then(|time| time.parse::<Timestamp>().ok())
            .map_or(0, |time| unix_seconds(time.into()));
        // The editor's clock may be ahead.
        let edited_at = updated_at.min(unix_seconds(listed_at));
        Self {
            is_ignored: listed.is_ignored(),
            id: listed.id,
            title: listed.title,
            version: listed.version,
            revision: listed.version.unwrap_or(updated_at),
            // A fetch in the same second as the edit may have come before the edit.
            current_since: UNIX_EPOCH + Duration::from_secs(edited_at + 1),
        }
    }

    /// Goes by ids and versions if the receipt has them, and otherwise by the time of the fetch.
    pub(super) fn is_newer_than(
        &self,
        entry: &ReceiptEntry,
        vault_id: &str,
        fetched_at: SystemTime,
    ) -> bool {
        if let Some(held) = &entry.item_version {
            if held.vault_id != vault_id || held.item_id != self.id {
                return true;
            }
            if let (Some(held_version), Some(listed_version)) = (held.version, self.version) {
                // A held version above the listed one is no change: our server lags behind the
                // pod's.
                return held_version < listed_version;
            }
        }
        fetched_at < self.current_since
    }
}

fn unix_seconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs()
}
