//! Drops the copies of what 1Password has said is gone, so that no later outage can bring them back.
//!
//! The other replicas learn of that from a newer listing, or from a new generation of the journal.

use std::sync::Arc;

use tokio::time::Instant;

use super::copies::{CachedTitles, ItemIds};
use super::item_cache::ItemCache;
use super::listing::{Listing, ListingEntry};

impl ItemCache {
    pub(super) fn forget_everything(&self) {
        self.start_generation(self.journal.generation() + 1);
    }

    pub(super) fn start_generation(&self, generation: u64) {
        self.vaults.store(None);
        self.forget_vaults(|_| true);
        self.journal.start_generation(generation);
    }

    pub(super) fn forget_vaults(&self, is_gone: impl Fn(&str) -> bool) {
        self.titles.retain(|vault_id, _| !is_gone(vault_id));
        self.forget_items(|ids| is_gone(&ids.vault));
    }

    pub(super) fn forget_items(&self, is_gone: impl Fn(&ItemIds) -> bool) {
        self.items.retain(|ids, _| !is_gone(ids));
        self.attachments.retain(|key, _| !is_gone(&key.item));
    }

    /// Forgets items that a call has shown to be gone, although their vault's listing has them.
    pub(super) fn strike_from_listing(
        &self,
        vault_id: &str,
        is_gone: impl Fn(&ListingEntry) -> bool,
    ) {
        let Some(earlier) = self.titles.peek(vault_id) else {
            return;
        };
        let entries = earlier.listing.entries().iter();
        let kept = entries.filter(|entry| !is_gone(entry)).cloned().collect();
        let listing = Listing::new(kept, earlier.listing.listed_at);
        let mut titles = CachedTitles::new(Arc::new(listing), earlier.content_version);
        titles.revised_at = Instant::now();
        titles.doubt();
        self.store_titles(vault_id, titles);
    }

    /// An item may have been deleted during an outage, and that need not move its vault's version.
    pub(super) fn doubt_all_listings(&self) {
        for (_, titles) in self.titles.iter() {
            titles.doubt();
        }
    }
}
