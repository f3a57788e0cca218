//! The list of vaults, whose content versions show which vaults have changed.

use std::sync::Arc;

use op_contract::quota::LIST_VAULTS;
use op_contract::records::Summary;

use super::budget::Payer;
use super::freshness::{Freshness, is_fresh};
use super::item_cache::ItemCache;
use super::listing::Listing;
use super::upstream::{Plan, Resource, Step, is_free};
use crate::error::EntryError;
use crate::requester::Requester;

impl ItemCache {
    /// With a quota, checks are skipped whenever they are not affordable. So a check that has failed
    /// counts as skipped, unless the failure is one such as a revoked token.
    pub async fn vaults(
        &self,
        requester: &Requester,
        freshness: Freshness,
    ) -> Result<Arc<Listing>, EntryError> {
        match self.check_vaults(requester, freshness).await {
            Err(EntryError::Store(error)) if self.has_quota() && !is_free(&error) => {
                self.vaults.load_full().ok_or(error.into())
            }
            outcome => outcome,
        }
    }

    async fn check_vaults(
        &self,
        requester: &Requester,
        freshness: Freshness,
    ) -> Result<Arc<Listing>, EntryError> {
        let plan = || Ok(self.plan_vaults(requester, freshness));
        let turn = match self
            .upstream
            .step(requester, Resource::Vaults, plan)
            .await?
        {
            Step::Cached(listing) => return Ok(listing),
            Step::Read(turn) => turn,
        };
        let (mut vaults, listed_at) = turn
            .call(LIST_VAULTS, |store, timeout| store.vaults(timeout))
            .await?;
        vaults.iter_mut().for_each(keep_only_content_version);
        let listing = Arc::new(Listing::new(vaults, listed_at));
        let earlier = self.vaults.swap(Some(listing.clone()));
        let is_gone = |vault_id: &str| listing.with_id(vault_id).is_none();
        if earlier.is_some_and(|earlier| earlier.entries().iter().any(|vault| is_gone(&vault.id))) {
            self.forget_vaults(is_gone);
        }
        Ok(listing)
    }

    fn plan_vaults(&self, requester: &Requester, freshness: Freshness) -> Plan<Arc<Listing>> {
        let Some(cached) = self.vaults.load_full() else {
            return Plan::Read(Payer::Checks);
        };
        if freshness == Freshness::Any || is_fresh(cached.listed_at, requester) {
            return Plan::UseCached(cached);
        }
        let budget = &self.upstream.budget;
        if budget.may_check() || (freshness == Freshness::Scheduled && budget.may_overdraw()) {
            return Plan::Read(Payer::Checks);
        }
        if freshness == Freshness::AfterMiss && budget.may_look_for_miss(&requester.namespace) {
            return Plan::Read(Payer::MissesOfNamespace);
        }
        Plan::UseCached(cached)
    }
}

/// Any other version of a vault would not move when an item does, and so would hide every edit.
fn keep_only_content_version(vault: &mut Summary) {
    vault.version = None;
}
