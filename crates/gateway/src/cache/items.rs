//! The items, which are read by their ids and only after a listing has shown them.

use std::sync::Arc;

use op_contract::quota::READ_BY_IDS;
use op_contract::records::Item;
use op_onepassword::store::StoreError;
use tokio::time::Instant;

use super::budget::Payer;
use super::copies::{CachedItem, ItemIds};
use super::freshness::is_fresh;
use super::item_cache::ItemCache;
use super::listing::ListingEntry;
use super::upstream::{Plan, Resource, Step, Turn};
use crate::error::EntryError;
use crate::requester::Requester;

/// An item as its vault's listing shows it.
pub struct ListedItem<'a> {
    pub vault_id: &'a str,
    pub entry: &'a ListingEntry,
    /// The time at which the listing was last known to be current.
    pub confirmed_at: Instant,
}

/// An item that has the title under which it is listed, and so the title that the rules have judged.
pub struct CurrentItem {
    pub ids: ItemIds,
    pub item: Arc<Item>,
    /// The time at which this version was last known to be current.
    pub confirmed_at: Instant,
}

impl ListedItem<'_> {
    pub fn ids(&self) -> ItemIds {
        ItemIds {
            vault: self.vault_id.into(),
            item: self.entry.id.clone(),
        }
    }

    fn has_title_of(&self, item: &Item) -> bool {
        let title = item.title.as_ref();
        title.is_none_or(|title| *title == self.entry.name)
    }

    fn confirm(&self, cached: &CachedItem) {
        cached.confirm_if_listed(self.entry, self.confirmed_at);
    }

    fn current(&self, item: Arc<Item>, confirmed_at: Instant) -> CurrentItem {
        CurrentItem {
            ids: self.ids(),
            item,
            confirmed_at,
        }
    }
}

impl ItemCache {
    /// The codes of one-time passwords are never cached, so asking for them always costs a call.
    ///
    /// If the item turns out to be renamed or gone, its vault's listing is doubted, and the error
    /// is [`EntryError::ChangedMeanwhile`].
    pub async fn item(
        &self,
        requester: &Requester,
        listed: &ListedItem<'_>,
        with_one_time_codes: bool,
    ) -> Result<CurrentItem, EntryError> {
        let resource = Resource::Item(listed.ids());
        let plan = || self.plan_item(requester, listed, with_one_time_codes);
        let turn = match self.upstream.step(requester, resource, plan).await? {
            Step::Cached(item) => return Ok(item),
            Step::Read(turn) => turn,
        };
        let outcome = self.read_item(&turn, listed, with_one_time_codes).await;
        let contradiction = match outcome {
            Ok(current) if listed.has_title_of(&current.item) => return Ok(current),
            Ok(_) => StoreError::OtherItem,
            Err(EntryError::Store(error @ StoreError::Missing { .. })) => {
                self.strike_from_listing(listed.vault_id, |entry| entry.id == listed.entry.id);
                error
            }
            Err(error) => return Err(error),
        };
        // If the new listing is contradicted too, this keeps it from being paid for again and again.
        turn.remember_failure(contradiction);
        if let Some(titles) = self.titles.peek(listed.vault_id) {
            titles.doubt();
        }
        Err(EntryError::ChangedMeanwhile)
    }

    /// The copy of the item, even if the listing shows a newer version, unless it is below its floor.
    pub fn last_known_item(&self, listed: &ListedItem<'_>) -> Option<CurrentItem> {
        let cached = self.items.get(&listed.ids())?;
        listed.confirm(&cached);
        let current = listed.current(cached.item.clone(), cached.confirmed_at());
        let is_below_floor = cached.item.is_older_than(self.floor_of(&listed.ids()));
        (listed.has_title_of(&cached.item) && !is_below_floor).then_some(current)
    }

    /// The version that a copy must have in order to count as current.
    fn required_version(&self, listed: &ListedItem<'_>) -> Option<u64> {
        listed.entry.version.max(self.floor_of(&listed.ids()))
    }

    /// Confirms the item's copy if there is one, or reads the item again if that is affordable.
    pub(super) async fn renew_item(
        &self,
        requester: &Requester,
        listed: &ListedItem<'_>,
    ) -> Result<(), EntryError> {
        let plan = || {
            let Some(cached) = self.items.peek(&listed.ids()) else {
                return Ok(Plan::UseCached(()));
            };
            listed.confirm(&cached);
            let is_outdated = cached.item.is_older_than(self.required_version(listed));
            if is_outdated && self.upstream.budget.may_overdraw() {
                return Ok(Plan::Read(Payer::Checks));
            }
            Ok(Plan::UseCached(()))
        };
        let resource = Resource::Item(listed.ids());
        if let Step::Read(turn) = self.upstream.step(requester, resource, plan).await? {
            self.read_item(&turn, listed, false).await?;
        }
        Ok(())
    }

    fn plan_item(
        &self,
        requester: &Requester,
        listed: &ListedItem<'_>,
        with_one_time_codes: bool,
    ) -> Result<Plan<CurrentItem>, EntryError> {
        let cached = self
            .items
            .get(&listed.ids())
            .filter(|cached| !with_one_time_codes && listed.has_title_of(&cached.item));
        if let Some(cached) = &cached
            && let Some(confirmed_at) = self.time_of_confirmation(cached, listed, requester)
        {
            cached.confirm(confirmed_at);
            let item = listed.current(cached.item.clone(), confirmed_at);
            return Ok(Plan::UseCached(item));
        }
        let budget = &self.upstream.budget;
        budget.check_share(&requester.namespace, READ_BY_IDS)?;
        Ok(Plan::Read(Payer::Namespace))
    }

    /// The time at which the copy was last known to be current, or `None` if it must be read again.
    fn time_of_confirmation(
        &self,
        cached: &CachedItem,
        listed: &ListedItem<'_>,
        requester: &Requester,
    ) -> Option<Instant> {
        if cached.item.is_older_than(self.required_version(listed)) {
            return None;
        }
        if !self.has_quota() {
            return is_fresh(cached.read_at, requester).then_some(cached.read_at);
        }
        let has_versions = cached.item.version.is_some() && listed.entry.version.is_some();
        let is_confirmed = has_versions || cached.read_at >= listed.confirmed_at;
        is_confirmed.then(|| cached.read_at.max(listed.confirmed_at))
    }

    async fn read_item(
        &self,
        turn: &Turn<'_>,
        listed: &ListedItem<'_>,
        with_one_time_codes: bool,
    ) -> Result<CurrentItem, EntryError> {
        let ids = listed.ids();
        let required_version = self.required_version(listed);
        let (item, read_at) = turn
            .call(READ_BY_IDS, move |store, timeout| {
                let item = store.item(&ids.vault, &ids.item, timeout)?;
                if item.is_older_than(required_version) {
                    return Err(StoreError::OlderVersion);
                }
                Ok(item)
            })
            .await?;
        // A Connect replica that lags gives an older version than another replica has given.
        let newer_copy = self
            .items
            .peek(&listed.ids())
            .filter(|cached| item.is_older_than(cached.item.version));
        let copy = match newer_copy {
            Some(_) if with_one_time_codes => return Err(StoreError::OlderVersion.into()),
            Some(cached) => cached.item.clone(),
            None => Arc::new(without_one_time_codes(&item)),
        };
        self.store_item(listed.ids(), CachedItem::new(copy.clone(), read_at));
        let served = if with_one_time_codes {
            item.into()
        } else {
            copy
        };
        Ok(listed.current(served, read_at))
    }
}

fn without_one_time_codes(item: &Item) -> Item {
    let mut copy = item.clone();
    for field in &mut copy.fields {
        field.totp = None;
    }
    copy
}
