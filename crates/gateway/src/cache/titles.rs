//! The listing of one vault, with the id, title and version of each item.

use std::sync::Arc;
use std::time::Duration;

use op_contract::quota::LIST_ITEMS;
use op_onepassword::store::ItemFilter;
use tokio::time::Instant;

use super::budget::Payer;
use super::copies::CachedTitles;
use super::freshness::{Freshness, is_fresh};
use super::item_cache::ItemCache;
use super::listing::{Listing, ListingEntry};
use super::upstream::{Plan, Resource, Step};
use crate::error::EntryError;
use crate::requester::Requester;

/// A Connect replica that lags may have given the listing, so it is not trusted for longer.
const MAX_AGE_WITH_CONNECT: Duration = Duration::from_mins(1);

impl ItemCache {
    /// `vault` is an entry of `vaults`.
    pub async fn titles(
        &self,
        requester: &Requester,
        vaults: &Listing,
        vault: &ListingEntry,
        freshness: Freshness,
    ) -> Result<Arc<Listing>, EntryError> {
        let resource = Resource::Titles(vault.id.clone());
        let plan = || self.plan_titles(requester, vaults, vault, freshness);
        let turn = match self.upstream.step(requester, resource, plan).await? {
            Step::Cached(listing) => return Ok(listing),
            Step::Read(turn) => turn,
        };
        let vault_id = vault.id.clone();
        let (items, listed_at) = turn
            .call(LIST_ITEMS, move |store, timeout| {
                store.find_items(&vault_id, ItemFilter::Matching(&|_| true), timeout)
            })
            .await?;
        let listing = Arc::new(Listing::new(items, listed_at));
        let cached = CachedTitles {
            listing: listing.clone(),
            content_version: vault.version,
        };
        self.titles.insert(vault.id.clone(), Arc::new(cached));
        Ok(listing)
    }

    fn plan_titles(
        &self,
        requester: &Requester,
        vaults: &Listing,
        vault: &ListingEntry,
        freshness: Freshness,
    ) -> Result<Plan<Arc<Listing>>, EntryError> {
        let Some(cached) = self.titles.get(&vault.id) else {
            let budget = &self.upstream.budget;
            budget.check_share(&requester.namespace, LIST_ITEMS)?;
            return Ok(Plan::Read(Payer::Namespace));
        };
        let listed_at = cached.listing.listed_at;
        let may_have_changed = match (vault.version, cached.content_version) {
            (Some(current), Some(listed)) => current > listed,
            _ => vaults.listed_at > listed_at && !is_fresh(listed_at, requester),
        };
        let must_list = match freshness {
            Freshness::Any => false,
            Freshness::Scheduled => may_have_changed,
            Freshness::Current | Freshness::AfterMiss => {
                may_have_changed || self.is_due_unchanged(listed_at, requester, freshness)
            }
        };
        Ok(if must_list {
            Plan::Read(Payer::Checks)
        } else {
            Plan::UseCached(cached.listing.clone())
        })
    }

    /// A vault's content version may stay the same when an item is archived or deleted. So a vault
    /// that looks unchanged is listed now and then too.
    fn is_due_unchanged(
        &self,
        listed_at: Instant,
        requester: &Requester,
        freshness: Freshness,
    ) -> bool {
        if is_fresh(listed_at, requester) {
            return false;
        }
        if self.has_quota() {
            return self.upstream.budget.may_list_unchanged(listed_at);
        }
        freshness == Freshness::AfterMiss || listed_at.elapsed() > MAX_AGE_WITH_CONNECT
    }
}
