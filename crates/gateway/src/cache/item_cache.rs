//! The cache itself, and its bounds.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use op_contract::diagnostic::Diagnostic;
use op_onepassword::store::{ItemStore, StoreError};
use op_runtime::metrics::set_gauge;

use super::copies::{AttachmentKey, CachedItem, CachedTitles, Content, ItemIds};
use super::listing::Listing;
use super::memory::{self, BoundedCache};
use super::upstream::{Resource, Upstream};
use crate::metrics::Metrics;

const MIB: u64 = 1 << 20;
const MAX_TITLES_BYTES: u64 = 64 * MIB;
const MAX_ITEMS_BYTES: u64 = 64 * MIB;
const MAX_ATTACHMENTS_BYTES: u64 = 32 * MIB;

#[derive(Clone, Copy)]
pub struct CacheSettings {
    /// How many replicas share a service account's quota.
    pub replicas: NonZeroU32,
    /// During a fault, a copy is served for this long after 1Password last confirmed it.
    pub max_stale: Duration,
}

pub struct ItemCache {
    pub max_stale: Duration,
    pub(super) upstream: Upstream,
    pub(super) vaults: ArcSwapOption<Listing>,
    /// By vault id.
    pub(super) titles: BoundedCache<String, CachedTitles>,
    pub(super) items: BoundedCache<ItemIds, CachedItem>,
    pub(super) attachments: BoundedCache<AttachmentKey, Content>,
}

impl ItemCache {
    pub fn new(store: Arc<dyn ItemStore>, settings: CacheSettings, metrics: Arc<Metrics>) -> Self {
        Self {
            max_stale: settings.max_stale,
            upstream: Upstream::new(store, settings.replicas, metrics),
            vaults: ArcSwapOption::empty(),
            titles: memory::bounded_cache(MAX_TITLES_BYTES),
            items: memory::bounded_cache(MAX_ITEMS_BYTES),
            attachments: memory::bounded_cache(MAX_ATTACHMENTS_BYTES),
        }
    }

    pub fn has_quota(&self) -> bool {
        self.upstream.budget.has_quota()
    }

    pub fn vault_count(&self) -> Option<usize> {
        Some(self.vaults.load_full()?.entries().len())
    }

    pub fn time_since_contact(&self) -> Option<Duration> {
        self.upstream.time_since_contact()
    }

    pub fn is_slow(&self) -> bool {
        self.upstream.health.is_slow()
    }

    pub async fn until_slow(&self) {
        self.upstream.health.until_slow().await;
    }

    /// The cause of the outage, if 1Password is down.
    pub fn outage(&self) -> Option<StoreError> {
        self.upstream.health.outage()
    }

    /// Why no copy can be checked now, if that is so.
    pub fn fault_of_checks(&self) -> Option<StoreError> {
        self.outage()
            .or_else(|| self.upstream.last_error(&Resource::Vaults))
    }

    pub fn public_fault(&self) -> Option<Diagnostic> {
        let error = self.fault_of_checks()?;
        // The detail holds `op`'s own words, which are for the gateway's log only.
        Some(Diagnostic {
            detail: None,
            ..error.diagnostic()
        })
    }

    pub fn update_gauges(&self, metrics: &Metrics) {
        let bytes = self.titles.weight() + self.items.weight() + self.attachments.weight();
        // An exact figure would show any pod by how much the length of a secret has changed.
        set_gauge(&metrics.cache_bytes, bytes.next_multiple_of(MIB));
        set_gauge(&metrics.cached_items, self.items.len());
        for (period, remaining) in self.upstream.budget.remaining_by_period() {
            let is_daily = period > Duration::from_hours(1);
            let labels = [("period", if is_daily { "day" } else { "hour" })];
            set_gauge(&metrics.quota_remaining.get_or_create(&labels), remaining);
        }
    }
}
