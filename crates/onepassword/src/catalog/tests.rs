//! Polls a store whose vaults a test can edit, with the test's own clock.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use op_contract::item_path::ItemName;
use op_contract::quota::RateLimit;
use op_contract::receipt::{ItemVersion, ReceiptEntry};
use op_contract::records::{File, Item, ListedItem, Summary};
use serde_json::{from_value, json};

use super::{Catalog, Poll, Verdict, WhyUnknown};
use crate::store::{ItemFilter, ItemStore, StoreError, StoreProperties};

const HOUR: Duration = Duration::from_hours(1);

struct TestVault {
    id: &'static str,
    content_version: u64,
    /// The version of each item. An item's id is its title.
    items: BTreeMap<&'static str, u64>,
    is_failing: bool,
}

/// A service account with the vaults `a` and `b`. Pods use the item `x` of each.
struct Account {
    vaults: BTreeMap<&'static str, TestVault>,
    in_use: BTreeSet<ItemName>,
    /// The ids of the vaults that the last poll listed, and the number of items that it kept.
    listed: Mutex<Vec<(String, usize)>>,
    /// The time that every item claims for its last edit.
    updated_at: &'static str,
    now: SystemTime,
    catalog: Option<Catalog>,
}

impl Account {
    fn new() -> Self {
        let vaults = ["a", "b"].map(|name| {
            let vault = TestVault {
                id: name,
                content_version: 1,
                items: BTreeMap::from([("x", 1), ("y", 1)]),
                is_failing: false,
            };
            (name, vault)
        });
        Self {
            vaults: vaults.into(),
            in_use: [name("op://a/x"), name("op://b/x")].into(),
            listed: Mutex::default(),
            updated_at: "2001-01-01T00:00:00Z",
            now: UNIX_EPOCH + 500_000 * HOUR,
            catalog: None,
        }
    }

    fn vault(&mut self, name: &str) -> &mut TestVault {
        self.vaults.get_mut(name).unwrap()
    }

    fn edit(&mut self, vault: &str, item: &str) {
        self.vault(vault).content_version += 1;
        *self.vault(vault).items.get_mut(item).unwrap() += 1;
    }

    /// Polls an hour later, and returns the ids of the vaults whose items were asked for.
    fn poll(&mut self) -> anyhow::Result<Vec<String>> {
        self.now += HOUR;
        self.listed.lock().unwrap().clear();
        let poll = Poll {
            items: &self.in_use,
            earlier: self.catalog.as_ref(),
            quota: None,
            clock: &|| self.now,
        };
        self.catalog = Some(poll.run(self).catalog?);
        let listed = self.listed.lock().unwrap();
        Ok(listed.iter().map(|(id, _)| id.clone()).collect())
    }

    /// The verdict on a pod that has fetched `item` at that time, from the vault `held_vault` if its
    /// receipt has ids.
    fn verdict(&self, item: &str, held_vault: Option<&str>, fetched: SystemTime) -> &'static str {
        let entry = ReceiptEntry {
            is_refreshed: false,
            name: name(item),
            item_version: held_vault.map(|id| ItemVersion {
                vault_id: id.into(),
                item_id: name(item).item,
                version: Some(1),
            }),
        };
        match self.catalog.as_ref().unwrap().judge(&entry, fetched) {
            Verdict::Current(_) => "current",
            Verdict::Outdated(_) => "outdated",
            Verdict::Unknown(WhyUnknown::NotPolled) => "not polled",
            Verdict::Unknown(WhyUnknown::Vault(_)) => "unreadable",
            Verdict::Unknown(WhyUnknown::Item(_)) => "missing",
        }
    }
}

fn name(text: &str) -> ItemName {
    ItemName::parse(text).unwrap()
}

impl ItemStore for Account {
    fn vaults(&self, _: Duration) -> Result<Vec<Summary>, StoreError> {
        let summaries = self.vaults.iter().map(|(name, vault)| {
            json!({"id": vault.id, "name": name, "content_version": vault.content_version})
        });
        Ok(from_value(summaries.collect()).unwrap())
    }

    fn item_versions(
        &self,
        vault_id: &str,
        keeps: &dyn Fn(&ListedItem) -> bool,
        _: Duration,
    ) -> Result<Vec<ListedItem>, StoreError> {
        let vault = self.vaults.values().find(|v| v.id == vault_id).unwrap();
        if vault.is_failing {
            return Err(StoreError::NotSynced(500));
        }
        let items = vault.items.iter().map(|(id, version)| {
            json!({"id": id, "title": id, "version": version, "updated_at": self.updated_at})
        });
        let mut items: Vec<ListedItem> = from_value(items.collect()).unwrap();
        items.retain(keeps);
        let mut listed = self.listed.lock().unwrap();
        listed.push((vault_id.into(), items.len()));
        Ok(items)
    }

    fn find_items(
        &self,
        _: &str,
        _: ItemFilter<'_>,
        _: Duration,
    ) -> Result<Vec<Summary>, StoreError> {
        panic!("a poll searches for no item")
    }

    fn item(&self, _: &str, _: &str, _: Duration) -> Result<Item, StoreError> {
        panic!("a poll reads no item")
    }

    fn attachment(&self, _: &str, _: &str, _: &File, _: Duration) -> Result<Vec<u8>, StoreError> {
        panic!("a poll reads no attachment")
    }

    fn rate_limits(&self, _: Duration) -> Result<Vec<RateLimit>, StoreError> {
        Ok(Vec::new())
    }

    fn properties(&self) -> StoreProperties {
        StoreProperties {
            has_quota: true,
            cost_of_vaults: 1,
            cost_of_item_versions: 2,
            list_timeout: Duration::ZERO,
        }
    }
}

#[test]
fn only_the_items_in_use_are_kept_and_no_other_is_called_missing() {
    let mut account = Account::new();
    account.poll().unwrap();
    assert_eq!(
        *account.listed.lock().unwrap(),
        [("a".into(), 1), ("b".into(), 1)]
    );
    assert_eq!(account.verdict("op://a/y", None, account.now), "not polled");

    account.in_use.extend([name("op://a/Y"), name("op://a/z")]);
    assert_eq!(account.poll().unwrap(), ["a"]);
    assert_eq!(account.verdict("op://a/y", None, account.now), "current");
    assert_eq!(account.verdict("op://a/z", None, account.now), "missing");
}

#[test]
fn a_vault_is_listed_when_its_content_version_moves_and_once_a_day() {
    let mut account = Account::new();
    assert_eq!(account.poll().unwrap(), ["a", "b"]);
    account.edit("b", "y");
    assert_eq!(account.poll().unwrap(), ["b"]);
    for _hour in 2..24 {
        assert!(account.poll().unwrap().is_empty());
    }
    assert_eq!(account.poll().unwrap(), ["a"]);
}

#[test]
fn a_change_of_an_item_in_use_has_every_vault_checked_for_deleted_items() {
    let mut account = Account::new();
    account.poll().unwrap();
    account.vault("a").items.remove("x");
    account.edit("b", "x");
    assert_eq!(account.poll().unwrap(), ["b", "a"]);
    assert_eq!(account.verdict("op://a/x", None, account.now), "missing");
}

#[test]
fn a_changed_version_counts_even_if_its_time_is_in_the_past() {
    let mut account = Account::new();
    account.poll().unwrap();
    let fetched = account.now + HOUR / 2;
    account.edit("a", "x");
    for _ in 0..2 {
        account.poll().unwrap();
        assert_eq!(account.verdict("op://a/x", None, fetched), "outdated");
        assert_eq!(account.verdict("op://b/x", None, fetched), "current");
        assert_eq!(account.verdict("op://a/x", None, account.now), "current");
    }
}

#[test]
fn a_vault_that_is_replaced_by_another_of_its_name_is_a_change() {
    let mut account = Account::new();
    account.poll().unwrap();
    let fetched = account.now;
    account.vault("a").id = "new";
    account.poll().unwrap();
    assert_eq!(account.verdict("op://a/x", Some("a"), fetched), "outdated");
    assert_eq!(account.verdict("op://a/x", None, fetched), "outdated");
    assert_eq!(account.verdict("op://a/x", Some("new"), fetched), "current");
}

#[test]
fn a_vault_that_fails_spoils_no_other_and_hides_no_change() {
    let mut account = Account::new();
    account.poll().unwrap();
    let fetched = account.now;
    account.vault("a").is_failing = true;
    account.edit("a", "x");
    account.edit("b", "x");
    account.poll().unwrap();
    assert_eq!(account.verdict("op://a/x", None, fetched), "unreadable");
    assert_eq!(account.verdict("op://b/x", None, fetched), "outdated");

    account.poll().expect("the other vault needs no listing");
    account.vault("a").is_failing = false;
    account.poll().unwrap();
    assert_eq!(account.verdict("op://a/x", None, fetched), "outdated");
}

#[test]
fn the_poll_fails_if_no_vault_can_be_listed() {
    let mut account = Account::new();
    account.vault("a").is_failing = true;
    account.vault("b").is_failing = true;
    assert!(account.poll().unwrap_err().to_string().contains("500"));
}

#[test]
fn a_change_that_is_dated_in_the_future_counts_from_its_poll_too() {
    let mut account = Account::new();
    account.poll().unwrap();
    account.updated_at = "2099-01-01T00:00:00Z";
    account.edit("a", "x");
    account.poll().unwrap();
    let fetched_after = account.now + Duration::from_secs(1);
    for _ in 0..2 {
        assert_eq!(account.verdict("op://a/x", None, fetched_after), "current");
        account.edit("a", "y");
        account.poll().unwrap();
    }
}
