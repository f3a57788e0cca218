//! The flag `--item`, which limits the list to one vault or one item.

use std::str::FromStr;

use op_contract::item_path::ItemName;
use op_contract::receipt::ReceiptEntry;
use op_contract::reference::SCHEME;
use op_onepassword::catalog::{Catalog, WhyUnknown};

const EXPECTED_FORM: &str = "expected op://VAULT or op://VAULT/ITEM, with no field";

/// A vault, and perhaps an item in it. Each may be given by name or by id.
#[derive(Clone)]
pub struct ListFilter {
    vault: String,
    item: Option<String>,
}

impl FromStr for ListFilter {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let path = text.strip_prefix(SCHEME).ok_or(EXPECTED_FORM)?;
        let mut segments = path.trim_end_matches('/').split('/');
        let vault = segments.next().unwrap_or_default();
        let item = segments.next();
        if vault.is_empty() || segments.next().is_some() {
            return Err(EXPECTED_FORM);
        }
        Ok(Self {
            vault: vault.into(),
            item: item.map(String::from),
        })
    }
}

impl ListFilter {
    /// Whether the entry is of this vault or item. There is a catalog only with `--stale`.
    pub fn matches(&self, entry: &ReceiptEntry, catalog: Option<&Catalog>) -> bool {
        self.matches_as_written(entry)
            || catalog.is_some_and(|catalog| self.matches_by_catalog(entry, catalog))
    }

    /// The reason, if 1Password has no such vault or item, as after a typing mistake.
    pub fn fault<'a>(&self, catalog: &'a Catalog) -> Option<&'a str> {
        if let Some(entry) = self.as_entry()
            && let Err(WhyUnknown::Item(reason)) = catalog.item_id_for(&entry)
        {
            return Some(reason);
        }
        if catalog.vault_ids_named(&self.vault).next().is_none() {
            return Some("the token sees no such vault");
        }
        None
    }

    /// Compares the filter with the names in the entry, and with its ids if it has any.
    fn matches_as_written(&self, entry: &ReceiptEntry) -> bool {
        let ids = entry.item_version.as_ref();
        let is_same_vault = entry.name.vault.eq_ignore_ascii_case(&self.vault)
            || ids.is_some_and(|ids| ids.vault_id == self.vault);
        let Some(item) = &self.item else {
            return is_same_vault;
        };
        let is_same_item = entry.name.item.eq_ignore_ascii_case(item)
            || ids.is_some_and(|ids| ids.item_id == *item);
        is_same_vault && is_same_item
    }

    /// Compares the ids that the catalog finds for both. The filter may give a name where the pod
    /// gives an id, or the other way round.
    fn matches_by_catalog(&self, entry: &ReceiptEntry, catalog: &Catalog) -> bool {
        let Some(wanted) = self.as_entry() else {
            return catalog.vault_ids_named(&self.vault).any(|id| {
                catalog
                    .vault_ids_named(&entry.name.vault)
                    .any(|other| other == id)
            });
        };
        catalog
            .item_id_for(&wanted)
            .is_ok_and(|id| catalog.item_id_for(entry) == Ok(id))
    }

    /// For a whole vault the item's name is empty, so that the poll looks for the vault alone.
    pub fn name_to_poll(&self) -> ItemName {
        ItemName {
            vault: self.vault.clone(),
            item: self.item.clone().unwrap_or_default(),
        }
    }

    /// This is `None` if the filter is a whole vault.
    fn item_name(&self) -> Option<ItemName> {
        Some(ItemName {
            vault: self.vault.clone(),
            item: self.item.clone()?,
        })
    }

    /// The item in the form that the catalog looks up.
    fn as_entry(&self) -> Option<ReceiptEntry> {
        Some(ReceiptEntry {
            is_refreshed: false,
            name: self.item_name()?,
            item_version: None,
        })
    }
}
