//! Reads the catalog once.
//!
//! A poll makes one call for the list of vaults, and at most one call for each vault that is in use
//! and that the token sees. So whatever a pod writes in its receipt, it cannot make a poll cost
//! more.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, bail};
use op_contract::item_path::ItemName;
use op_contract::records::{ListedItem, Summary};

use super::gateway_report::{GatewayReport, to_listed_item, to_summary};
use super::listing::{Listing, WantedItems};
use super::versions::Catalog;
use crate::store::{ItemStore, QuotaLedger, Retries, StoreError};

/// A vault's `content_version` is not known to move when an item is deleted or archived.
const MAX_LISTING_AGE: Duration = Duration::from_hours(24);

/// What one poll is to read.
pub struct Poll<'a> {
    /// The items that are in use, as pods have written their names.
    pub items: &'a BTreeSet<ItemName>,
    /// The catalog from the last poll of the same store, if there was such a poll.
    pub earlier: Option<&'a Catalog>,
    /// With a ledger, the poll fails rather than use the half of a service account's quota that is
    /// kept for pods. A poll that a person has asked for has none.
    pub quota: Option<&'a mut QuotaLedger>,
    pub clock: &'a dyn Fn() -> SystemTime,
}

/// A poll has a cost even if it fails.
pub struct PollOutcome {
    pub catalog: Result<Catalog>,
    /// The requests that the poll has made, with retries.
    pub requests: u64,
    /// The shortest time until the next poll that the quota allows.
    pub min_interval: Duration,
}

/// A poll that is under way.
struct Reading<'a> {
    poll: &'a Poll<'a>,
    store: &'a dyn ItemStore,
    retries: Retries,
    requests: u64,
    /// The cost of the calls that the poll has decided on so far, without retries.
    planned_requests: u64,
    min_interval: Duration,
    /// True once a listing has shown that an item in use has changed.
    has_seen_a_change: bool,
    /// An error that may be about the whole store, though it came from the listing of one vault.
    store_error: Option<StoreError>,
}

struct VaultInUse {
    summary: Summary,
    wanted: WantedItems,
}

impl Poll<'_> {
    pub fn run(mut self, store: &dyn ItemStore) -> PollOutcome {
        let properties = store.properties();
        self.quota = self.quota.take().filter(|_| properties.has_quota);
        if let Some(quota) = &mut self.quota {
            quota.update(store.rate_limits(properties.list_timeout), Instant::now());
        }
        let mut reading = Reading {
            poll: &self,
            store,
            retries: Retries::new(properties.list_timeout),
            requests: 0,
            planned_requests: 0,
            min_interval: Duration::ZERO,
            has_seen_a_change: false,
            store_error: None,
        };
        let outcome = PollOutcome {
            catalog: reading.read_catalog(),
            requests: reading.requests,
            min_interval: reading.min_interval,
        };
        if let Some(quota) = self.quota {
            quota.spend(outcome.requests, Instant::now());
        }
        outcome
    }

    /// Makes the catalog from the gateway's report about `self.items`, with no call.
    pub fn read_report(&self, mut report: GatewayReport) -> Result<Catalog> {
        if let Some(fault) = report.fault {
            bail!("the gateway cannot read 1Password: {}", fault.cause);
        }
        let mut catalog = Catalog::new(report.vaults.values().map(to_summary).collect());
        for vault in self.vaults_in_use(&catalog) {
            let id = vault.summary.id.clone();
            let reported = report
                .vaults
                .remove(&id)
                .expect("the catalog has its vaults");
            if let Some(reason) = reported.failure {
                self.add_failure(&id, reason, &mut catalog);
                continue;
            }
            let items = reported.items.into_iter().map(to_listed_item).collect();
            let (listing, _) = self.make_listing(vault, items);
            catalog.add_listing(&id, listing.into());
        }
        catalog.gateway = Some(report.coverage);
        Ok(catalog)
    }

    /// The second result is true if an item in use has changed.
    fn make_listing(&self, vault: VaultInUse, items: Vec<ListedItem>) -> (Listing, bool) {
        let mut listing = Listing::new(vault.wanted, items, (self.clock)());
        listing.content_version = vault.summary.content_version;
        let has_changed = self.date_changes(&vault.summary, &mut listing);
        (listing, has_changed)
    }

    fn add_failure(&self, vault_id: &str, reason: String, catalog: &mut Catalog) {
        catalog.add_failure(vault_id, reason);
        if let Some(listing) = self.earlier.and_then(|last| last.listing(vault_id)) {
            catalog.add_listing(vault_id, listing.clone());
        }
    }

    fn vaults_in_use(&self, catalog: &Catalog) -> Vec<VaultInUse> {
        let mut by_id = BTreeMap::new();
        for name in self.items {
            for summary in catalog.vaults_named(&name.vault) {
                let vault = by_id.entry(&summary.id).or_insert_with(|| VaultInUse {
                    summary: summary.clone(),
                    wanted: WantedItems::default(),
                });
                vault.wanted.insert(&name.item);
            }
        }
        by_id.into_values().collect()
    }

    /// The earlier listing of the vault, if a new listing would probably be the same.
    fn unchanged_listing(&self, vault: &VaultInUse) -> Option<&Arc<Listing>> {
        let earlier = self.earlier?;
        let listing = earlier.listing(&vault.summary.id)?;
        let is_unchanged = !earlier.has_failed(&vault.summary.id)
            && listing.content_version.is_some()
            && listing.content_version == vault.summary.content_version
            && listing.has_looked_for_all(&vault.wanted)
            && (self.clock)() < listing.listed_at + MAX_LISTING_AGE;
        is_unchanged.then_some(listing)
    }

    /// Compares a new listing with the earlier one. Returns true if an item in use has changed.
    fn date_changes(&self, vault: &Summary, listing: &mut Listing) -> bool {
        let Some(earlier) = self.earlier else {
            return false;
        };
        if let Some(previous) = earlier.listing(&vault.id) {
            return listing.date_changes(previous, true);
        }
        // The vault may have taken over the name of a vault that was in use.
        let name = vault.name.as_deref().unwrap_or_default();
        let replaced = earlier
            .vault_ids_named(name)
            .find_map(|id| earlier.listing(id));
        replaced.is_some_and(|previous| listing.date_changes(previous, false))
    }
}

impl Reading<'_> {
    fn read_catalog(&mut self) -> Result<Catalog> {
        let properties = self.store.properties();
        self.plan_requests(properties.cost_of_vaults)?;
        let vaults = self.retries.run(|timeout| {
            self.requests += properties.cost_of_vaults;
            self.store.vaults(timeout)
        })?;
        let mut catalog = Catalog::new(vaults);

        let mut changed_vaults = Vec::new();
        let mut unchanged_vaults = Vec::new();
        for vault in self.poll.vaults_in_use(&catalog) {
            match self.poll.unchanged_listing(&vault) {
                Some(listing) if properties.has_quota => {
                    catalog.add_listing(&vault.summary.id, listing.clone());
                    unchanged_vaults.push(vault);
                }
                _ => changed_vaults.push(vault),
            }
        }
        self.list_vaults(changed_vaults, &mut catalog)?;
        // A change leads to restarts, and their pods need their other items too. One of those may
        // have been deleted without a move of its vault's `content_version`.
        if self.has_seen_a_change {
            self.list_vaults(unchanged_vaults, &mut catalog)?;
        }

        // The failure of one vault does not spoil the others. If none can be listed, the fault is
        // more likely the store's.
        match self.store_error.take() {
            Some(error) if !catalog.has_a_readable_vault() => Err(error.into()),
            _ => Ok(catalog),
        }
    }

    fn list_vaults(&mut self, vaults: Vec<VaultInUse>, catalog: &mut Catalog) -> Result<()> {
        let cost_of_each = self.store.properties().cost_of_item_versions;
        self.plan_requests(cost_of_each * vaults.len() as u64)?;
        for vault in vaults {
            let id = vault.summary.id.clone();
            match self.list_vault(vault) {
                Ok(listing) => catalog.add_listing(&id, listing.into()),
                Err(error) => self.note_failure(&id, error, catalog),
            }
        }
        Ok(())
    }

    fn list_vault(&mut self, vault: VaultInUse) -> Result<Listing, StoreError> {
        let VaultInUse { summary, wanted } = &vault;
        let items = self.retries.run(|timeout| {
            self.requests += self.store.properties().cost_of_item_versions;
            self.store
                .item_versions(&summary.id, &|item| wanted.accepts(item), timeout)
        })?;
        let (listing, has_changed) = self.poll.make_listing(vault, items);
        self.has_seen_a_change |= has_changed;
        Ok(listing)
    }

    fn note_failure(&mut self, vault_id: &str, error: StoreError, catalog: &mut Catalog) {
        self.poll.add_failure(vault_id, error.to_string(), catalog);
        if !error.is_about_a_reference() {
            self.store_error = Some(error);
        }
    }

    /// Fails if the quota cannot afford the whole poll with `more` requests.
    fn plan_requests(&mut self, more: u64) -> Result<()> {
        self.planned_requests += more;
        let Some(quota) = &self.poll.quota else {
            return Ok(());
        };
        self.min_interval = quota.min_interval(self.planned_requests);
        quota.leaves_half(self.planned_requests, Instant::now())
    }
}
