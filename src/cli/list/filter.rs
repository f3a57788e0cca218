//! `--item`

use std::str::FromStr;

use op_contract::item_path::ItemName;
use op_contract::receipt::ReceiptEntry;
use op_contract::reference::SCHEME;

use op_onepassword::catalog::{Catalog, Doubt};

#[derive(Clone)]
pub struct Filter {
    pub vault: String,
    item: Option<String>,
}

impl FromStr for Filter {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts: Vec<&str> = text
            .strip_prefix(SCHEME)
            .unwrap_or_default()
            .trim_end_matches('/')
            .split('/')
            .collect();
        match parts[..] {
            [vault] if !vault.is_empty() => Ok(Self {
                vault: vault.into(),
                item: None,
            }),
            [vault, item] if !vault.is_empty() => Ok(Self {
                vault: vault.into(),
                item: Some(item.into()),
            }),
            _ => Err("expected op://VAULT or op://VAULT/ITEM, with no field"),
        }
    }
}

impl Filter {
    pub fn admits(&self, entry: &ReceiptEntry, catalog: Option<&Catalog>) -> bool {
        self.matches_as_written(entry)
            || catalog.is_some_and(|catalog| self.means_the_same(entry, catalog))
    }

    /// Why 1Password has nothing by this name, as after a slip of the pen.
    pub fn fault<'a>(&self, catalog: &'a Catalog) -> Option<&'a str> {
        match self.as_entry().map(|entry| catalog.id_of(&entry)) {
            Some(Err(Doubt::Item(why))) => Some(why),
            _ => catalog
                .ids_of(&self.vault)
                .next()
                .is_none()
                .then_some("the token sees no such vault"),
        }
    }

    fn matches_as_written(&self, entry: &ReceiptEntry) -> bool {
        let is = |wanted: &str, name: &str, id: Option<&String>| {
            name.eq_ignore_ascii_case(wanted) || id.is_some_and(|id| id == wanted)
        };
        let item_version = entry.item_version.as_ref();
        is(
            &self.vault,
            &entry.name.vault,
            item_version.map(|item_version| &item_version.vault_id),
        ) && self.item.as_ref().is_none_or(|item| {
            is(
                item,
                &entry.name.item,
                item_version.map(|item_version| &item_version.item_id),
            )
        })
    }

    /// One may give a name, and the other an id.
    fn means_the_same(&self, entry: &ReceiptEntry, catalog: &Catalog) -> bool {
        match self.as_entry() {
            Some(own) => catalog
                .id_of(&own)
                .is_ok_and(|id| catalog.id_of(entry) == Ok(id)),
            None => catalog
                .ids_of(&self.vault)
                .any(|id| catalog.ids_of(&entry.name.vault).any(|other| other == id)),
        }
    }

    fn as_entry(&self) -> Option<ReceiptEntry> {
        let name = ItemName {
            vault: self.vault.clone(),
            item: self.item.clone()?,
        };
        Some(ReceiptEntry {
            is_refreshed: false,
            name,
            item_version: None,
        })
    }
}
