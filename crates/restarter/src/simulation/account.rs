//! The simulated 1Password account: one vault, whose items change rarely, rapidly or to bad values.

use std::collections::BTreeSet;

use fastrand::Rng;
use op_contract::item_path::ItemName;
use op_contract::receipt::{ItemVersion, ReceiptEntry};
use op_onepassword::catalog::{Catalog, Listing, WantedItems};
use serde_json::{from_value, json};

use super::clock::{Seconds, happens_every, time};

pub const ITEMS: usize = 30;
const VAULT: &str = "v";

/// The version of each item, or `None` for an item that is gone.
pub type Versions = Vec<Option<u64>>;

struct Item {
    version: u64,
    /// No pod becomes ready with one of these versions.
    bad_versions: BTreeSet<u64>,
    exists: bool,
    /// The mean time between two edits.
    pace: Seconds,
}

pub struct Account {
    items: Vec<Item>,
}

pub fn title(item: usize) -> String {
    format!("item{item}")
}

pub fn receipt_entry(item: usize, version: u64) -> ReceiptEntry {
    ReceiptEntry {
        is_refreshed: false,
        name: ItemName {
            vault: VAULT.into(),
            item: title(item),
        },
        item_version: Some(ItemVersion {
            vault_id: VAULT.into(),
            item_id: title(item),
            version: Some(version),
        }),
    }
}

/// The catalog of a poll that has seen these versions.
pub fn catalog(versions: &Versions, now: Seconds) -> Catalog {
    let mut wanted = WantedItems::default();
    let mut listed = Vec::new();
    for (item, version) in versions.iter().enumerate() {
        wanted.insert(&title(item));
        if let Some(version) = version {
            listed.push(from_value(json!({"id": title(item), "version": version})).unwrap());
        }
    }
    let mut catalog = Catalog::new(from_value(json!([{"id": VAULT}])).unwrap());
    catalog.add_listing(VAULT, Listing::new(wanted, listed, time(now)).into());
    catalog
}

impl Account {
    pub fn new(rng: &mut Rng) -> Self {
        let items = (0..ITEMS).map(|_| Item {
            version: 1,
            bad_versions: BTreeSet::new(),
            exists: true,
            pace: match rng.u8(..10) {
                0 => 30,
                1 => 240,
                _ => 3 * 3600,
            },
        });
        Self {
            items: items.collect(),
        }
    }

    pub fn step(&mut self, rng: &mut Rng) {
        for item in &mut self.items {
            if happens_every(item.pace, rng) {
                item.version += 1;
                if rng.u8(..5) == 0 {
                    item.bad_versions.insert(item.version);
                }
            }
            let mean_time_in_this_state = if item.exists { 30 * 3600 } else { 1800 };
            if happens_every(mean_time_in_this_state, rng) {
                item.exists = !item.exists;
            }
        }
    }

    pub fn version(&self, item: usize) -> Option<u64> {
        let item = &self.items[item];
        item.exists.then_some(item.version)
    }

    pub fn versions(&self) -> Versions {
        (0..ITEMS).map(|item| self.version(item)).collect()
    }

    pub fn is_bad(&self, item: usize, version: u64) -> bool {
        self.items[item].bad_versions.contains(&version)
    }
}
