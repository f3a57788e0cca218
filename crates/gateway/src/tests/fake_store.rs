//! A store whose account a test can edit, and which counts what it is asked.

use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::Duration;

use op_contract::quota::RateLimit;
use op_contract::records::{File, Item, ListedItem, Summary};
use op_onepassword::store::{ItemFilter, ItemStore, NameKind, StoreError, StoreProperties};
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Kind {
    Connect,
    ServiceAccount,
}

pub const BOTH: [Kind; 2] = [Kind::Connect, Kind::ServiceAccount];

pub struct FakeStore {
    kind: Kind,
    account: Mutex<Account>,
    released: Condvar,
}

#[derive(Default)]
pub struct Account {
    pub vaults: Vec<FakeVault>,
    pub calls: usize,
    /// What the calls would have taken from a service account's quota.
    pub cost: u64,
    pub outage: Option<StoreError>,
    /// Every call hangs.
    pub hangs: bool,
    /// Only the report of the rate limits fails.
    pub report_error: Option<StoreError>,
    /// Each list of vaults, or of items, fails after it has been paid for.
    pub vault_lists_fail: bool,
    pub item_lists_fail: bool,
    /// What `op` reports of the limits, in its JSON.
    pub rate_limits: Value,
    /// Each read of an item in the vault of this name hangs.
    pub hanging_vault: Option<String>,
    pub hanging_calls: usize,
    next_id: usize,
}

#[derive(Clone)]
pub struct FakeVault {
    pub id: String,
    pub name: String,
    pub content_version: Option<u64>,
    pub items: Vec<Value>,
}

impl Account {
    fn new_id(&mut self) -> String {
        self.next_id += 1;
        format!("{:a>26}", self.next_id)
    }

    pub fn add_vault(&mut self, name: &str) -> usize {
        let vault = FakeVault {
            id: self.new_id(),
            name: name.into(),
            content_version: Some(0),
            items: Vec::new(),
        };
        self.vaults.push(vault);
        self.vaults.len() - 1
    }

    /// The item has one field, `f`. Returns the item's id.
    pub fn add_item_at(&mut self, vault: usize, title: &str, value: &str) -> String {
        let id = self.new_id();
        let fields = json!([{"id": "f", "label": "f", "value": value}]);
        let vault = &mut self.vaults[vault];
        vault
            .items
            .push(json!({"id": id, "title": title, "version": 1, "fields": fields}));
        vault.content_version = vault.content_version.map(|version| version + 1);
        id
    }

    /// Makes the vault if there is none of this name. The value is `vault.title`.
    pub fn add_item(&mut self, vault: &str, title: &str) -> String {
        let found = self.vaults.iter().position(|own| own.name == vault);
        let index = found.unwrap_or_else(|| self.add_vault(vault));
        self.add_item_at(index, title, &format!("{vault}.{title}"))
    }

    /// Gives the first item of this title for a change that moves no version.
    pub fn item(&mut self, title: &str) -> &mut Value {
        let mut items = self.vaults.iter_mut().flat_map(|vault| &mut vault.items);
        items.find(|item| item["title"] == title).unwrap()
    }

    /// Gives the item for a change that moves its version and its vault's.
    pub fn edit(&mut self, title: &str) -> &mut Value {
        for vault in &mut self.vaults {
            if vault.items.iter().any(|item| item["title"] == title) {
                vault.content_version = vault.content_version.map(|version| version + 1);
            }
        }
        let item = self.item(title);
        item["version"] = (item["version"].as_u64().unwrap() + 1).into();
        item
    }

    pub fn set_value(&mut self, title: &str, value: &str) {
        self.edit(title)["fields"][0]["value"] = value.into();
    }

    fn vault(&self, id: &str) -> Result<&FakeVault, StoreError> {
        let vault = self.vaults.iter().find(|vault| vault.id == id);
        vault.ok_or(StoreError::missing(NameKind::Vault))
    }
}

impl FakeStore {
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            account: Mutex::default(),
            released: Condvar::new(),
        }
    }

    pub fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock().unwrap()
    }

    pub fn release_hanging_calls(&self) {
        self.account().hanging_vault = None;
        self.account().hangs = false;
        self.released.notify_all();
    }

    fn begin_call(&self, cost: u64) -> Result<MutexGuard<'_, Account>, StoreError> {
        self.account().calls += 1;
        let mut account = self.connect()?;
        account.cost += cost;
        Ok(account)
    }

    fn connect(&self) -> Result<MutexGuard<'_, Account>, StoreError> {
        let mut account = self.account();
        if account.hangs {
            account.hanging_calls += 1;
            // The limit lets the runtime of a failed test end.
            let limit = Duration::from_secs(20);
            let waited = self
                .released
                .wait_timeout_while(account, limit, |account| account.hangs);
            account = waited.unwrap().0;
        }
        match &account.outage {
            Some(error) => Err(error.clone()),
            None => Ok(account),
        }
    }
}

fn decode<T: serde::de::DeserializeOwned>(json: &Value) -> T {
    T::deserialize(json).unwrap()
}

impl ItemStore for FakeStore {
    fn vaults(&self, _: Duration) -> Result<Vec<Summary>, StoreError> {
        let account = self.begin_call(1)?;
        if account.vault_lists_fail {
            return Err(StoreError::BadReply);
        }
        let vaults = account.vaults.iter().map(|vault| {
            decode(&json!({"id": vault.id, "name": vault.name, "content_version": vault.content_version}))
        });
        Ok(vaults.collect())
    }

    fn item_versions(
        &self,
        vault_id: &str,
        keeps: &dyn Fn(&ListedItem) -> bool,
        _: Duration,
    ) -> Result<Vec<ListedItem>, StoreError> {
        let account = self.begin_call(2)?;
        if account.item_lists_fail {
            return Err(StoreError::BadReply);
        }
        let items = account.vault(vault_id)?.items.iter().map(decode);
        Ok(items.filter(keeps).collect())
    }

    fn find_items(
        &self,
        _: &str,
        _: ItemFilter<'_>,
        _: Duration,
    ) -> Result<Vec<Summary>, StoreError> {
        unreachable!("the gateway lists items with item_versions")
    }

    fn item(&self, vault_id: &str, item_id: &str, _: Duration) -> Result<Item, StoreError> {
        let mut account = self.begin_call(2)?;
        let name = account.vault(vault_id)?.name.clone();
        if account.hanging_vault.as_ref() == Some(&name) {
            account.hanging_calls += 1;
            let is_hanging = |account: &mut Account| account.hanging_vault.is_some();
            account = self.released.wait_while(account, is_hanging).unwrap();
        }
        let mut items = account.vault(vault_id)?.items.iter();
        let item = items.find(|item| item["id"] == item_id && item["state"].is_null());
        item.map(decode).ok_or(StoreError::missing(NameKind::Item))
    }

    fn attachment(
        &self,
        _: &str,
        _: &str,
        file: &File,
        _: Duration,
    ) -> Result<Vec<u8>, StoreError> {
        drop(self.begin_call(2)?);
        Ok(vec![b'x'; file.size.unwrap().try_into().unwrap()])
    }

    /// With no report, the gateway counts the smallest plan down by itself.
    fn rate_limits(&self, _: Duration) -> Result<Vec<RateLimit>, StoreError> {
        let account = self.connect()?;
        if let Some(error) = &account.report_error {
            return Err(error.clone());
        }
        let report = account.rate_limits.to_string();
        Ok(RateLimit::all_in(report.as_bytes()).unwrap_or_default())
    }

    fn properties(&self) -> StoreProperties {
        StoreProperties {
            has_quota: self.kind == Kind::ServiceAccount,
            cost_of_vaults: 1,
            cost_of_item_versions: 2,
            list_timeout: Duration::from_secs(1),
        }
    }
}
