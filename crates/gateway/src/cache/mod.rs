//! What the gateway knows of 1Password. It is kept in memory only, and is shared by all callers.
//!
//! The cache knows nothing of the rules. It holds four things, each with a module that decides when
//! the copy will do and when 1Password must be asked: the list of `vaults`, the `titles` in each
//! vault, the `items`, and their `attachments`.
//!
//! With Connect, a copy will do for five seconds. With a service account, one cheap list of the
//! vaults shows what has changed, and the `budget` says when that list is affordable.

mod attachments;
mod budget;
mod items;
mod listing;
mod memory;
mod titles;
mod upkeep;
mod upstream;
mod vaults;

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use op_contract::diagnostic::Diagnostic;
use op_onepassword::store::ItemStore;
use op_runtime::metrics::set_gauge;
use tokio::time::Instant;

pub use items::{CurrentItem, ListedItem};
pub use listing::{Listing, ListingEntry};
use memory::BoundedCache;
use upstream::{Resource, Upstream};

use crate::metrics::Metrics;
use crate::requester::Requester;

const MIB: u64 = 1 << 20;
const MAX_TITLES_BYTES: u64 = 64 * MIB;
const MAX_ITEMS_BYTES: u64 = 64 * MIB;
const MAX_ATTACHMENTS_BYTES: u64 = 32 * MIB;

/// What was read this shortly before a request arrived is current enough for that request.
const FRESH_FOR: Duration = Duration::from_secs(5);

pub struct ItemCache {
    upstream: Upstream,
    vaults: ArcSwapOption<Listing>,
    /// By vault id.
    titles: BoundedCache<String, titles::CachedTitles>,
    items: BoundedCache<ItemIds, items::CachedItem>,
    attachments: BoundedCache<attachments::AttachmentKey, attachments::Content>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ItemIds {
    pub vault: String,
    pub item: String,
}

/// How current a listing must be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    /// Any cached listing will do.
    Any,
    /// As current as is affordable.
    Current,
    /// A name that the caller may read was not in the `Current` listing, and may be new.
    AfterMiss,
    /// The gateway's own upkeep asks.
    Scheduled,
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
        set_gauge(&metrics.cache_bytes, bytes);
        set_gauge(&metrics.cached_items, self.items.len());
    }
}

/// `read_at` is the time at which a call began, so its result is at least that new.
fn is_fresh(read_at: Instant, requester: &Requester) -> bool {
    requester.arrived < read_at + FRESH_FOR
}
