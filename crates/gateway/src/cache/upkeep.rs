//! Keeps the cache roughly current while no request does.
//!
//! A reference by id is judged from cached listings alone, because a request outside a pod's grants
//! must cost nothing. So without upkeep, the id of a new item could stay unknown for ever. And an
//! item that no pod has fetched for months would be too old to serve in an outage.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::freshness::Freshness;
use super::item_cache::ItemCache;
use super::items::ListedItem;
use super::listing::{Listing, ListingEntry};
use super::probe::Probe;
use super::upstream::is_free;
use crate::error::EntryError;
use crate::requester::{Lanes, Requester};

const INTERVAL_WITH_CONNECT: Duration = Duration::from_mins(1);
const INTERVAL_WITH_QUOTA: Duration = Duration::from_hours(1);
const INTERVAL_AFTER_FREE_FAILURE: Duration = Duration::from_secs(10);

impl ItemCache {
    /// Runs the probe and the upkeep whenever this replica reads 1Password. Never returns.
    pub async fn follow_vaults(self: Arc<Self>) {
        let upkeep = Upkeep {
            cache: &self,
            lanes: Lanes::new(self.has_quota()),
        };
        // The probe keeps its pace when the Lease goes back and forth in an outage.
        let mut probe = Probe::new(&self);
        loop {
            self.until_reader(true).await;
            tokio::select! {
                () = probe.run() => {}
                () = upkeep.run() => {}
                () = self.until_reader(false) => {}
            }
            self.upstream.forget_failures();
        }
    }

    async fn until_reader(&self, wanted: bool) {
        let mut is_reader = self.upstream.is_reader.subscribe();
        is_reader.wait_for(|value| *value == wanted).await.ok();
    }
}

struct Upkeep<'a> {
    cache: &'a ItemCache,
    lanes: Lanes,
}

impl Upkeep<'_> {
    async fn run(&self) {
        let has_quota = self.cache.has_quota();
        loop {
            let pause = match self.renew_all().await {
                Err(EntryError::Store(error)) if is_free(&error) || !has_quota => {
                    INTERVAL_AFTER_FREE_FAILURE
                }
                _ if has_quota => INTERVAL_WITH_QUOTA,
                _ => INTERVAL_WITH_CONNECT,
            };
            let end_of_outage = self.cache.upstream.health.until_back();
            timeout(pause, end_of_outage).await.ok();
        }
    }

    /// Each step needs a new one, as a request may wait only so long after its arrival.
    fn requester(&self) -> Requester {
        self.lanes.own_requester(Instant::now())
    }

    /// A failure has been logged, and must not keep the other vaults or items from their turn.
    async fn renew_all(&self) -> Result<(), EntryError> {
        let requester = self.requester();
        let vaults = self.cache.vaults(&requester, Freshness::Scheduled).await?;
        for vault in vaults.entries() {
            if self.cache.titles.contains_key(&vault.id) {
                self.renew_vault(&vaults, vault).await.ok();
            }
        }
        let attachments: Vec<_> = self.cache.attachments.iter().map(|(key, _)| key).collect();
        for key in &attachments {
            let requester = self.requester();
            self.cache.renew_attachment(&requester, key).await.ok();
        }
        Ok(())
    }

    async fn renew_vault(&self, vaults: &Listing, vault: &ListingEntry) -> Result<(), EntryError> {
        let requester = self.requester();
        let titles = self
            .cache
            .titles(&requester, vaults, vault, Freshness::Scheduled)
            .await?;
        for entry in titles.listing.entries() {
            let listed = ListedItem {
                vault_id: &vault.id,
                entry,
                confirmed_at: titles.confirmed_at,
            };
            self.cache.renew_item(&self.requester(), &listed).await.ok();
        }
        Ok(())
    }
}
