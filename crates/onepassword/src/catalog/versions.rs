//! The vaults and items that one poll has listed, and how they are compared with a pod's receipt,
//! which says what the pod has fetched.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use op_contract::receipt::ReceiptEntry;
use op_contract::records::Summary;

use super::gateway_report::GatewayCoverage;
use super::listing::{CatalogItem, Listing};

#[derive(Default)]
pub struct Catalog {
    /// Every vault that the token sees.
    vaults: Vec<Summary>,
    /// The last listing of each vault that is in use, by the vault's id.
    listings: BTreeMap<String, Arc<Listing>>,
    /// Why the latest attempt to list a vault has failed, by the vault's id. The vault's listing is
    /// then kept only to be compared with the next one.
    failures: BTreeMap<String, String>,
    /// This is set if the versions come from a gateway.
    pub gateway: Option<GatewayCoverage>,
}

/// Whether a pod holds the current version of an item.
#[derive(Clone, Copy)]
pub enum Verdict<'a> {
    Current(&'a CatalogItem),
    /// The pod holds an older version of this item, or a different item that once had this name.
    Outdated(&'a CatalogItem),
    Unknown(WhyUnknown<'a>),
}

/// Why the catalog has no item for an entry of a receipt.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum WhyUnknown<'a> {
    /// The poll did not look for the item, because no receipt named it at that time.
    NotPolled,
    /// The vault cannot be read, for this reason.
    Vault(&'a str),
    /// A new pod would not find the item, for this reason.
    Item(&'static str),
}

impl Catalog {
    pub fn new(vaults: Vec<Summary>) -> Self {
        Self {
            vaults,
            ..Self::default()
        }
    }

    pub fn add_listing(&mut self, vault_id: &str, listing: Arc<Listing>) {
        self.listings.insert(vault_id.into(), listing);
    }

    /// Records why the items of a vault cannot be listed.
    pub fn add_failure(&mut self, vault_id: &str, reason: String) {
        self.failures.insert(vault_id.into(), reason);
    }

    pub(super) fn vaults_named(&self, name: &str) -> impl Iterator<Item = &Summary> {
        self.vaults
            .iter()
            .filter(move |vault| is_named(vault, name))
    }

    pub(super) fn listing(&self, vault_id: &str) -> Option<&Arc<Listing>> {
        self.listings.get(vault_id)
    }

    pub(super) fn has_failed(&self, vault_id: &str) -> bool {
        self.failures.contains_key(vault_id)
    }

    pub(super) fn has_a_readable_vault(&self) -> bool {
        self.listings.keys().any(|id| !self.has_failed(id))
    }

    /// The ids of the vaults that have `name` as their id or their name.
    pub fn vault_ids_named(&self, name: &str) -> impl Iterator<Item = &str> {
        self.vaults_named(name).map(|vault| vault.id.as_str())
    }

    /// Compares the item that a pod has fetched with the item that a new pod would get under the
    /// same names. `fetched_at` is the time in the pod's receipt.
    pub fn judge(&self, entry: &ReceiptEntry, fetched_at: SystemTime) -> Verdict<'_> {
        match self.find(entry) {
            Ok((vault_id, item)) if item.is_newer_than(entry, vault_id, fetched_at) => {
                Verdict::Outdated(item)
            }
            Ok((_, item)) => Verdict::Current(item),
            Err(doubt) => Verdict::Unknown(doubt),
        }
    }

    /// The id of the item that a new pod would read.
    pub fn item_id_for(&self, entry: &ReceiptEntry) -> Result<&str, WhyUnknown<'_>> {
        self.find(entry).map(|(_, item)| item.id.as_str())
    }

    /// The id of the vault, and the item, that the entry's names lead to.
    fn find(&self, entry: &ReceiptEntry) -> Result<(&str, &CatalogItem), WhyUnknown<'_>> {
        let vault_id = self.find_vault_id(entry)?;
        if let Some(reason) = self.failures.get(vault_id) {
            return Err(WhyUnknown::Vault(reason));
        }
        let name = &entry.name.item;
        match self.listings.get(vault_id) {
            Some(listing) if listing.has_looked_for(name) => {
                Ok((vault_id, listing.find(name).map_err(WhyUnknown::Item)?))
            }
            _ => Err(WhyUnknown::NotPolled),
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
