//! The cache itself, and its bounds.

use std::num::NonZeroU32;
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use op_contract::diagnostic::Diagnostic;
use op_onepassword::store::ItemStore;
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

pub struct ItemCache {
    pub(super) upstream: Upstream,
    pub(super) vaults: ArcSwapOption<Listing>,
    /// By vault id.
    pub(super) titles: BoundedCache<String, CachedTitles>,
    pub(super) items: BoundedCache<ItemIds, CachedItem>,
    pub(super) attachments: BoundedCache<AttachmentKey, Content>,
}

impl ItemCache {
    pub fn new(store: Arc<dyn ItemStore>, replicas: NonZeroU32, metrics: Arc<Metrics>) -> Self {
        Self {
            upstream: Upstream::new(store, replicas, metrics),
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

    pub fn error_of_vault_list(&self) -> Option<Diagnostic> {
        let error = self.upstream.last_error(&Resource::Vaults)?;
        // The detail holds `op`'s own words, which are for the gateway's log only.
        Some(Diagnostic {
            detail: None,
            ..error.diagnostic()
        })
    }

    pub fn report_size(&self, metrics: &Metrics) {
        let bytes = self.titles.weight() + self.items.weight() + self.attachments.weight();
        // An exact figure would show any pod by how much the length of a secret has changed.
        set_gauge(&metrics.cache_bytes, bytes.next_multiple_of(MIB));
        set_gauge(&metrics.cached_items, self.items.len());
    }
}
