//! Keeps the listings roughly current while no request does.
//!
//! A reference by id is judged from cached listings alone, because a request outside a pod's grants
//! must cost nothing. So without upkeep, the id of a new item could stay unknown for ever.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::freshness::Freshness;
use super::item_cache::ItemCache;
use super::upstream::is_free;
use crate::error::EntryError;
use crate::requester::Lanes;

const INTERVAL_WITH_CONNECT: Duration = Duration::from_mins(1);
const INTERVAL_WITH_QUOTA: Duration = Duration::from_hours(1);
const INTERVAL_AFTER_FREE_FAILURE: Duration = Duration::from_secs(10);
const INTERVAL_OF_QUOTA_REPORTS: Duration = Duration::from_mins(5);

impl ItemCache {
    /// Never returns.
    pub async fn follow_vaults(self: Arc<Self>) {
        if self.has_quota() {
            tokio::join!(self.follow_quota(), self.renew_every(INTERVAL_WITH_QUOTA));
        } else {
            self.renew_every(INTERVAL_WITH_CONNECT).await;
        }
    }

    async fn follow_quota(&self) {
        loop {
            self.upstream.update_quota().await;
            sleep(INTERVAL_OF_QUOTA_REPORTS).await;
        }
    }

    async fn renew_every(&self, interval: Duration) {
        let own_lanes = Lanes::new(self.has_quota());
        loop {
            let pause = match self.renew_listings(&own_lanes).await {
                Err(EntryError::Store(error)) if is_free(&error) || !self.has_quota() => {
                    INTERVAL_AFTER_FREE_FAILURE
                }
                _ => interval,
            };
            sleep(pause).await;
        }
    }

    async fn renew_listings(&self, lanes: &Lanes) -> Result<(), EntryError> {
        let requester = lanes.requester("", Instant::now());
        let vaults = self.vaults(&requester, Freshness::Scheduled).await?;
        for vault in vaults.entries() {
            if self.titles.contains_key(&vault.id) {
                let requester = lanes.requester("", Instant::now());
                let outcome = self.titles(&requester, &vaults, vault, Freshness::Scheduled);
                // The failure has been logged, and must not keep the other vaults from their turn.
                outcome.await.ok();
            }
        }
        Ok(())
    }
}
