//! The listing of one vault, with the id, title and version of each item.

use std::sync::Arc;
use std::time::Duration;

use op_contract::quota::LIST_ITEMS;
use op_onepassword::store::StoreError;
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

pub struct Titles {
    pub listing: Arc<Listing>,
    /// The time at which the listing was last known to be current.
    pub confirmed_at: Instant,
}

impl ItemCache {
    /// `vault` is an entry of `vaults`.
    pub async fn titles(
        &self,
        requester: &Requester,
        vaults: &Listing,
        vault: &ListingEntry,
        freshness: Freshness,
    ) -> Result<Titles, EntryError> {
        let resource = Resource::Titles(vault.id.clone());
        let plan = || self.plan_titles(requester, vaults, vault, freshness);
        let turn = match self.upstream.step(requester, resource, plan).await? {
            Step::Cached(titles) => return Ok(titles),
            Step::Read(turn) => turn,
        };
        let vault_id = vault.id.clone();
        let outcome = turn
            .call(LIST_ITEMS, move |store, timeout| {
                store.item_versions(&vault_id, &|item| !item.state.is_gone(), timeout)
            })
            .await;
        if let Err(EntryError::Store(StoreError::Missing { .. })) = outcome {
            self.strike_from_listing(&vault.id, |_| true);
        }
        let (items, listed_at) = outcome?;
        let items = items.into_iter().map(ListingEntry::of_item).collect();
        let listing = Arc::new(Listing::new(items, listed_at));
        self.store_titles(&vault.id, CachedTitles::new(listing.clone(), vault.version));
        Ok(Titles {
            listing,
            confirmed_at: listed_at,
        })
    }

    fn plan_titles(
        &self,
        requester: &Requester,
        vaults: &Listing,
        vault: &ListingEntry,
        freshness: Freshness,
    ) -> Result<Plan<Titles>, EntryError> {
        let budget = &self.upstream.budget;
        let Some(cached) = self.titles.get(&vault.id) else {
            budget.check_share(&requester.namespace, LIST_ITEMS)?;
            return Ok(Plan::Read(Payer::Namespace));
        };
        let listed_at = cached.listing.listed_at;
        let has_moved = match (vault.version, cached.content_version) {
            (Some(current), Some(listed)) => current > listed,
            _ => vaults.listed_at > listed_at && !is_fresh(listed_at, requester),
        };
        let may_have_changed = has_moved || cached.is_doubted();
        let payer = match freshness {
            Freshness::Any => None,
            _ if !may_have_changed => self
                .is_due_unchanged(listed_at, requester, freshness)
                .then_some(Payer::Checks),
            Freshness::Scheduled | Freshness::Background => {
                budget.may_overdraw().then_some(Payer::Checks)
            }
            _ => Some(self.payer_of_needed_list(requester, LIST_ITEMS)?),
        };
        if let Some(payer) = payer {
            return Ok(Plan::Read(payer));
        }
        Ok(Plan::UseCached(Titles {
            listing: cached.listing.clone(),
            confirmed_at: if may_have_changed {
                listed_at
            } else {
                listed_at.max(vaults.listed_at)
            },
        }))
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
        let is_thorough = matches!(freshness, Freshness::AfterMiss | Freshness::Scheduled);
        is_thorough || listed_at.elapsed() > MAX_AGE_WITH_CONNECT
    }
}
