//! The list of vaults, whose content versions show which vaults have changed.

use std::sync::Arc;

use op_contract::quota::LIST_VAULTS;

use super::budget::Payer;
use super::freshness::{Freshness, is_fresh};
use super::item_cache::ItemCache;
use super::listing::{Listing, ListingEntry};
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
        let plan = || self.plan_vaults(requester, freshness);
        let turn = match self
            .upstream
            .step(requester, Resource::Vaults, plan)
            .await?
        {
            Step::Cached(listing) => return Ok(listing),
            Step::Read(turn) => turn,
        };
        let (vaults, listed_at) = turn
            .call(LIST_VAULTS, |store, timeout| store.vaults(timeout))
            .await?;
        let vaults = vaults.into_iter().map(ListingEntry::of_vault).collect();
        let listing = Arc::new(Listing::new(vaults, listed_at));
        self.store_vaults(&listing);
        Ok(listing)
    }

    fn plan_vaults(
        &self,
        requester: &Requester,
        freshness: Freshness,
    ) -> Result<Plan<Arc<Listing>>, EntryError> {
        let Some(cached) = self.vaults.load_full() else {
            return self
                .payer_of_first_list(requester, freshness)
                .map(Plan::Read);
        };
        if freshness == Freshness::Any || is_fresh(cached.listed_at, requester) {
            return Ok(Plan::UseCached(cached));
        }
        let budget = &self.upstream.budget;
        let is_affordable = match freshness {
            Freshness::Scheduled => budget.may_overdraw(),
            Freshness::Background => false,
            _ => budget.may_check(),
        };
        if is_affordable || budget.is_check_overdue(cached.listed_at) {
            return Ok(Plan::Read(Payer::Checks));
        }
        if freshness == Freshness::AfterMiss && budget.may_look_for_miss(&requester.namespace) {
            return Ok(Plan::Read(Payer::MissesOfNamespace));
        }
        Ok(Plan::UseCached(cached))
    }

    /// A gateway that keeps crashing needs a first list again and again.
    fn payer_of_first_list(
        &self,
        requester: &Requester,
        freshness: Freshness,
    ) -> Result<Payer, EntryError> {
        let is_for_no_pod = matches!(freshness, Freshness::Scheduled | Freshness::Background);
        if is_for_no_pod && !self.upstream.budget.may_overdraw() {
            return Err(EntryError::ShareSpent);
        }
        self.payer_of_needed_list(requester, LIST_VAULTS)
    }

    /// Once the checks are used up, each namespace pays for the lists that it cannot do without.
    pub(super) fn payer_of_needed_list(
        &self,
        requester: &Requester,
        cost: u64,
    ) -> Result<Payer, EntryError> {
        let budget = &self.upstream.budget;
        if budget.may_overdraw() {
            return Ok(Payer::Checks);
        }
        budget.check_share(&requester.namespace, cost)?;
        Ok(Payer::Namespace)
    }
}
