//! The vaults and items that one poll has listed, and how they are compared with a pod's receipt,
//! which says what the pod has fetched.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::Timestamp;
use op_contract::receipt::ReceiptEntry;
use op_contract::records::{ListedItem, Summary};

use crate::matching::{Candidate, Suggest, pick};
use crate::store::{NameKind, StoreError};

/// 1Password's Operator does not restart workloads for an item with this tag, and neither do we.
const IGNORE_TAG: &str = "operator.1password.io:ignore-secret";

#[derive(Default)]
pub struct Catalog {
    /// Every vault that the token sees.
    vaults: Vec<Summary>,
    /// The items of each vault that is in use, by the vault's id. An error says why that vault
    /// cannot be read.
    items_by_vault: BTreeMap<String, Result<VaultItems, String>>,
}

struct VaultItems {
    items: Vec<CatalogItem>,
    /// Indexes into `items`, by id and by title, both in lower case.
    by_name: HashMap<String, Vec<usize>>,
}

pub struct CatalogItem {
    pub id: String,
    title: Option<String>,
    version: Option<u64>,
    /// A number that rises with each change. It is the item's version, or if the server gives no
    /// version, the time of the last change.
    pub revision: u64,
    /// A fetch that began before this time may have got an older version.
    current_since: SystemTime,
    /// True if the item has [`IGNORE_TAG`].
    pub is_ignored: bool,
}

/// Whether a pod holds the current version of an item.
#[derive(Clone, Copy)]
pub enum Verdict<'a> {
    Current,
    /// The pod holds an older version of this item, or a different item that once had this name.
    Outdated(&'a CatalogItem),
    Unknown(WhyUnknown<'a>),
}

/// Why the catalog has no item for an entry of a receipt.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum WhyUnknown<'a> {
    /// The poll did not list the vault, because no receipt named it at that time.
    VaultNotListed,
    /// The vault cannot be read, for this reason.
    Vault(&'a str),
    /// A new pod would not find the item, for this reason.
    Item(&'static str),
}

impl Catalog {
    pub fn new(vaults: Vec<Summary>) -> Self {
        Self {
            vaults,
            items_by_vault: BTreeMap::new(),
        }
    }

    /// Adds the items of a vault, or the reason why they cannot be listed.
    pub fn add(&mut self, vault_id: &str, items: Result<Vec<ListedItem>, String>) {
        self.items_by_vault
            .insert(vault_id.into(), items.map(VaultItems::new));
    }

    /// The ids of the vaults that have `name` as their id or their name.
    pub fn vault_ids_named(&self, name: &str) -> impl Iterator<Item = &str> {
        self.vaults
            .iter()
            .filter(move |vault| is_named(vault, name))
            .map(|vault| vault.id.as_str())
    }

    /// Compares the item that a pod has fetched with the item that a new pod would get under the
    /// same names. `fetched_at` is the time in the pod's receipt.
    pub fn judge(&self, entry: &ReceiptEntry, fetched_at: SystemTime) -> Verdict<'_> {
        match self.find(entry) {
            Ok((vault_id, item)) if item.is_newer_than(entry, vault_id, fetched_at) => {
                Verdict::Outdated(item)
            }
            Ok(_) => Verdict::Current,
            Err(doubt) => Verdict::Unknown(doubt),
        }
    }

    /// The id of the item that a new pod would read.
    pub fn item_id_for(&self, entry: &ReceiptEntry) -> Result<&str, WhyUnknown<'_>> {
        self.find(entry).map(|(_, item)| item.id.as_str())
    }

    /// A Connect server goes on giving the old item for a while after the item's `updatedAt`. So an
    /// item that has changed since the `earlier` poll counts as current only from `now`.
    pub(super) fn allow_for_lag(&mut self, earlier: &Self, now: SystemTime) {
        // The time in a receipt has whole seconds.
        let now = UNIX_EPOCH + Duration::from_secs(unix_seconds(now));
        for (vault_id, vault) in &mut self.items_by_vault {
            if let (Ok(vault), Some(Ok(earlier))) = (vault, earlier.items_by_vault.get(vault_id)) {
                for item in &mut vault.items {
                    item.allow_for_lag(earlier, now);
                }
            }
        }
    }

    /// The id of the vault, and the item, that the entry's names lead to.
    fn find(&self, entry: &ReceiptEntry) -> Result<(&str, &CatalogItem), WhyUnknown<'_>> {
        let vault_id = self.find_vault_id(entry)?;
        match self.items_by_vault.get(vault_id) {
            None => Err(WhyUnknown::VaultNotListed),
            Some(Err(reason)) => Err(WhyUnknown::Vault(reason)),
            Some(Ok(vault)) => Ok((vault_id, vault.find(&entry.name.item)?)),
        }
    }

    fn find_vault_id(&self, entry: &ReceiptEntry) -> Result<&str, WhyUnknown<'_>> {
        let ids: Vec<&str> = self.vault_ids_named(&entry.name.vault).collect();
        match ids[..] {
            [] => Err(WhyUnknown::Vault("the token does not see it")),
            [only] => Ok(only),
            // The pod's own token may see only one of the vaults, and its receipt says which.
            _ => {
                let read_by_pod = entry.item_version.as_ref().map(|held| &*held.vault_id);
                ids.into_iter()
                    .find(|id| Some(*id) == read_by_pod)
                    .ok_or(WhyUnknown::Vault("the token sees several of that name"))
            }
        }
    }
}

fn is_named(vault: &Summary, name: &str) -> bool {
    let own_name = vault.name.as_ref();
    vault.id == name || own_name.is_some_and(|own_name| own_name.eq_ignore_ascii_case(name))
}

impl VaultItems {
    fn new(listed: Vec<ListedItem>) -> Self {
        let items: Vec<CatalogItem> = listed
            .into_iter()
            .filter(|item| !item.state.is_gone())
            .map(CatalogItem::new)
            .collect();
        let mut by_name: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, item) in items.iter().enumerate() {
            let title = item.title.as_ref().filter(|title| **title != item.id);
            for name in std::iter::once(&item.id).chain(title) {
                let indexes = by_name.entry(name.to_ascii_lowercase()).or_default();
                indexes.push(index);
            }
        }
        Self { items, by_name }
    }

    /// The items that have `name` as their id or title, in any case.
    fn named(&self, name: &str) -> impl Iterator<Item = &CatalogItem> {
        let indexes = self.by_name.get(&name.to_ascii_lowercase());
        indexes
            .into_iter()
            .flatten()
            .map(|index| &self.items[*index])
    }

    /// Chooses among the items of this name as a fetch would.
    fn find(&self, name: &str) -> Result<&CatalogItem, WhyUnknown<'static>> {
        let items: Vec<&CatalogItem> = self.named(name).collect();
        let candidates: Vec<Candidate<'_>> = items
            .iter()
            .map(|item| Candidate::new(&item.id, item.title.as_deref()))
            .collect();
        match pick(NameKind::Item, name, &candidates, Suggest::Nothing) {
            Ok(index) => Ok(items[index]),
            Err(StoreError::Ambiguous { .. }) => Err(WhyUnknown::Item(
                "its vault has several items of that title",
            )),
            Err(_) => Err(WhyUnknown::Item("its vault has no such item")),
        }
    }
}

impl CatalogItem {
    fn new(listed: ListedItem) -> Self {
        let updated_at = listed
            .updated_at
            .and_then(|time| time.parse::<Timestamp>().ok())
            .map_or(0, |time| unix_seconds(time.into()));
        Self {
            id: listed.id,
            title: listed.title,
            version: listed.version,
            revision: listed.version.unwrap_or(updated_at),
            // A fetch in the same second as the edit may have come before the edit.
            current_since: UNIX_EPOCH + Duration::from_secs(updated_at + 1),
            is_ignored: listed.tags.iter().any(|tag| tag == IGNORE_TAG),
        }
    }

    /// Goes by versions if the receipt has them, and otherwise by the time of the fetch.
    fn is_newer_than(&self, entry: &ReceiptEntry, vault_id: &str, fetched_at: SystemTime) -> bool {
        // The pod's token may be of another account, where the same name means another vault. The
        // pod's ids and version then say nothing about this item.
        if let Some(held) = &entry.item_version
            && held.vault_id == vault_id
        {
            if held.item_id != self.id {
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

    fn allow_for_lag(&mut self, earlier: &VaultItems, now: SystemTime) {
        let previous_item = earlier.named(&self.id).find(|item| item.id == self.id);
        let was_title_in_use = self
            .title
            .as_ref()
            .is_some_and(|title| earlier.named(title).next().is_some());
        let served_since = match previous_item {
            Some(previous_item) if previous_item.revision >= self.revision => {
                previous_item.current_since
            }
            // If both the item and its title are new, no pod can hold an older version.
            None if !was_title_in_use => return,
            // The item has changed, or has taken over the title of another item.
            _ => now,
        };
        self.current_since = self.current_since.max(served_since);
    }
}

fn unix_seconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs()
}
