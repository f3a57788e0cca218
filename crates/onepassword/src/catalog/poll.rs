//! Reads the catalog once.
//!
//! A poll makes one call for the list of vaults, and one call for each vault that is in use and
//! that the token sees. So whatever a pod writes in its receipt, it cannot make a poll cost more.

use std::collections::BTreeSet;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;

use super::versions::Catalog;
use crate::store::{ItemStore, QuotaLedger, Retries};

/// What one poll is to read.
pub struct Poll<'a> {
    /// The names or ids of the vaults that are in use, as pods have written them.
    pub vaults: BTreeSet<String>,
    /// The catalog from the last poll of the same store, if there was such a poll.
    pub earlier: Option<&'a Catalog>,
    /// With a ledger, the poll fails rather than use the half of a service account's quota that is
    /// kept for pods. A poll that a person has asked for has none.
    pub quota: Option<&'a mut QuotaLedger>,
}

/// A poll has a cost even if it fails.
pub struct PollOutcome {
    pub catalog: Result<Catalog>,
    /// The requests that the poll has made, with retries.
    pub requests: u64,
    /// The shortest time until the next poll that the quota allows.
    pub min_interval: Duration,
}

#[derive(Default)]
struct Cost {
    requests: u64,
    min_interval: Duration,
}

impl Poll<'_> {
    pub fn run(mut self, store: &dyn ItemStore) -> PollOutcome {
        let properties = store.properties();
        let mut quota = self.quota.take().filter(|_| properties.has_quota);
        if let Some(quota) = &mut quota {
            quota.update(store.rate_limits(properties.list_timeout), Instant::now());
        }
        let mut cost = Cost::default();
        let catalog = self.read_catalog(store, quota.as_deref(), &mut cost);
        if let Some(quota) = quota {
            quota.spend(cost.requests, Instant::now());
        }
        PollOutcome {
            catalog,
            requests: cost.requests,
            min_interval: cost.min_interval,
        }
    }

    fn read_catalog(
        &self,
        store: &dyn ItemStore,
        quota: Option<&QuotaLedger>,
        cost: &mut Cost,
    ) -> Result<Catalog> {
        let properties = store.properties();
        let retries = Retries::new(properties.list_timeout);

        cost.check_quota(quota, properties.cost_of_vaults)?;
        let vaults = retries.run(|timeout| {
            cost.requests += properties.cost_of_vaults;
            store.vaults(timeout)
        })?;
        let mut catalog = Catalog::new(vaults);

        let vault_ids = self.ids_of_vaults_in_use(&catalog);
        let cost_of_lists = properties.cost_of_item_versions * vault_ids.len() as u64;
        cost.check_quota(quota, properties.cost_of_vaults + cost_of_lists)?;
        for vault_id in vault_ids {
            let items = retries.run(|timeout| {
                cost.requests += properties.cost_of_item_versions;
                store.item_versions(&vault_id, timeout)
            });
            match items {
                Err(error) if !error.is_about_a_reference() => return Err(error.into()),
                // An error that is about this vault alone does not spoil the other vaults.
                items => catalog.add(&vault_id, items.map_err(|error| error.to_string())),
            }
        }

        if let Some(earlier) = self.earlier
            && properties.may_lag
        {
            catalog.allow_for_lag(earlier, SystemTime::now());
        }
        Ok(catalog)
    }

    fn ids_of_vaults_in_use(&self, catalog: &Catalog) -> BTreeSet<String> {
        self.vaults
            .iter()
            .flat_map(|name| catalog.vault_ids_named(name))
            .map(String::from)
            .collect()
    }
}

impl Cost {
    /// `planned` is the cost of the whole poll, as far as that is known yet.
    fn check_quota(&mut self, quota: Option<&QuotaLedger>, planned: u64) -> Result<()> {
        let Some(quota) = quota else {
            return Ok(());
        };
        self.min_interval = quota.min_interval(planned);
        quota.leaves_half(planned, Instant::now())
    }
}
