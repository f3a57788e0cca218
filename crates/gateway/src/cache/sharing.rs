//! Gives the cache's copies to another replica, and takes that replica's.
//!
//! Of two copies, the newer wins. So it does not matter which replica asks which, in what order, or
//! how often, and a replica with an empty cache takes nothing away from the others.

use std::sync::Arc;
use std::time::Duration;

use op_contract::diagnostic::Diagnostic;
use op_onepassword::store::StoreError;
use secrecy::ExposeSecret;
use tokio::time::Instant;

use super::copies::{CachedItem, CachedTitles, ItemIds};
use super::health::Condition;
use super::item_cache::{ItemCache, public_diagnostic};
use super::journal::{CopyKey, Cursor};
use super::listing::Listing;
use super::memory::MemoryUse;
use super::shared_copies::{
    Changes, SharedAttachment, SharedCopy, SharedItem, SharedListing, SharedTitles,
};

/// A page ends with the copy that takes it past this size.
const PAGE_BYTES: usize = 1 << 20;

impl ItemCache {
    pub fn changes_after(&self, cursor: Cursor) -> Changes {
        let (changed, end) = self.journal.changes_after(cursor);
        let mut changes = Changes {
            copies: Vec::new(),
            cursor: end,
            has_more: false,
            outage: self.outage().as_ref().map(public_diagnostic),
            seconds_since_contact: self.time_since_contact().map(|time| time.as_secs()),
        };
        let mut page_bytes = 0;
        for (sequence, key) in changed {
            if page_bytes >= PAGE_BYTES {
                changes.cursor.sequence = sequence - 1;
                changes.has_more = true;
                break;
            }
            if let Some((copy, bytes)) = self.share(key) {
                changes.copies.push(copy);
                page_bytes += bytes;
            }
        }
        changes
    }

    /// Ages count back from `asked_at`, the time at which the page was asked for. So a copy never
    /// grows younger on its way, and loses against its original if it comes back.
    pub fn merge(&self, changes: Changes, asked_at: Instant) {
        let generation = changes.cursor.generation;
        if generation < self.journal.generation() {
            return;
        }
        if generation > self.journal.generation() {
            self.start_generation(generation);
        }
        for copy in changes.copies {
            match copy {
                SharedCopy::Vaults(listing) => self.merge_vaults(listing, asked_at),
                SharedCopy::Titles(titles) => self.merge_titles(titles, asked_at),
                SharedCopy::Item(item) => self.merge_item(*item, asked_at),
                SharedCopy::Attachment(attachment) => self.merge_attachment(attachment),
            }
        }
    }

    /// A follower makes no calls, so it has its leader's word for the health of 1Password. This
    /// must come before the page's copies are merged, as they may be from after the outage.
    pub fn adopt_health(&self, changes: &Changes) {
        let health = &self.upstream.health;
        if health.outage().is_some() && changes.outage.is_none() {
            self.doubt_all_listings();
        }
        health.set(changes.outage.clone().map_or(Condition::Up, to_outage));
        if changes.outage.is_some() {
            // Only a probe ends an outage, so one must start if this replica becomes the leader.
            health.suspect();
        }
        if let Some(seconds) = changes.seconds_since_contact {
            health.note_contact(Duration::from_secs(seconds));
        }
    }

    /// The copy and its size, unless the copy is gone by now.
    fn share(&self, key: CopyKey) -> Option<(SharedCopy, usize)> {
        Some(match key {
            CopyKey::Vaults => {
                let listing = self.vaults.load_full()?;
                (SharedCopy::Vaults(share_listing(&listing)), listing.bytes())
            }
            CopyKey::Titles(vault_id) => {
                let cached = self.titles.peek(&vault_id)?;
                let titles = SharedTitles {
                    vault_id,
                    listing: share_listing(&cached.listing),
                    content_version: cached.content_version,
                    revision_age_millis: age_in_millis(cached.revised_at),
                    is_doubted: cached.is_doubted(),
                };
                (SharedCopy::Titles(titles), cached.bytes())
            }
            CopyKey::Item(ids) => {
                let cached = self.items.peek(&ids)?;
                let item = SharedItem {
                    ids,
                    item: (*cached.item).clone(),
                    age_millis: age_in_millis(cached.confirmed_at()),
                };
                (SharedCopy::Item(item.into()), cached.bytes())
            }
            CopyKey::Attachment(key) => {
                let cached = self.attachments.peek(&key)?;
                let content = cached.expose_secret().to_vec().into();
                let attachment = SharedAttachment { key, content };
                (SharedCopy::Attachment(attachment), cached.bytes())
            }
        })
    }

    fn merge_vaults(&self, shared: SharedListing, asked_at: Instant) {
        let listing = read_listing(shared, asked_at);
        let own = self.vaults.load_full();
        if own.is_none_or(|own| own.listed_at < listing.listed_at) {
            self.store_vaults(&listing);
        }
    }

    fn merge_titles(&self, shared: SharedTitles, asked_at: Instant) {
        let listing = read_listing(shared.listing, asked_at);
        let mut titles = CachedTitles::new(listing, shared.content_version);
        titles.revised_at = time_of(shared.revision_age_millis, asked_at);
        if shared.is_doubted {
            titles.doubt();
        }
        let own = self.titles.peek(&shared.vault_id);
        if own.is_none_or(|own| own.revised_at < titles.revised_at)
            && !self.is_vault_gone(&shared.vault_id, titles.revised_at)
        {
            self.store_titles(&shared.vault_id, titles);
        }
    }

    fn merge_item(&self, shared: SharedItem, asked_at: Instant) {
        let confirmed_at = time_of(shared.age_millis, asked_at);
        let is_newer = self.items.peek(&shared.ids).is_none_or(|own| {
            match (own.item.version, shared.item.version) {
                (Some(own_version), Some(shared_version)) => own_version < shared_version,
                _ => own.confirmed_at() < confirmed_at,
            }
        });
        if is_newer && !self.is_item_gone(&shared.ids, confirmed_at) {
            let copy = CachedItem::new(Arc::new(shared.item), confirmed_at);
            self.store_item(shared.ids, copy);
        }
    }

    /// An attachment has no time of its own, and is dropped with its item.
    fn merge_attachment(&self, SharedAttachment { key, content }: SharedAttachment) {
        let titles = self.titles.peek(&key.item.vault);
        let is_unlisted =
            titles.is_some_and(|titles| titles.listing.with_id(&key.item.item).is_none());
        let is_wanted = !is_unlisted || self.items.contains_key(&key.item);
        if is_wanted && !self.attachments.contains_key(&key) {
            self.store_attachment(key, Arc::new(content));
        }
    }

    /// Whether a list that is newer than `seen_at` lacks the vault.
    fn is_vault_gone(&self, vault_id: &str, seen_at: Instant) -> bool {
        let vaults = self.vaults.load_full();
        vaults.is_some_and(|own| own.listed_at > seen_at && own.with_id(vault_id).is_none())
    }

    fn is_item_gone(&self, ids: &ItemIds, seen_at: Instant) -> bool {
        let titles = self.titles.peek(&ids.vault);
        let is_unlisted = titles.is_some_and(|own| {
            own.revised_at > seen_at && own.listing.with_id(&ids.item).is_none()
        });
        is_unlisted || self.is_vault_gone(&ids.vault, seen_at)
    }
}

fn to_outage(cause: Diagnostic) -> Condition {
    Condition::Down(StoreError::Op(Box::new(cause.into())))
}

fn share_listing(listing: &Listing) -> SharedListing {
    SharedListing {
        entries: listing.entries().to_vec(),
        age_millis: age_in_millis(listing.listed_at),
    }
}

fn read_listing(shared: SharedListing, asked_at: Instant) -> Arc<Listing> {
    let listed_at = time_of(shared.age_millis, asked_at);
    Arc::new(Listing::new(shared.entries, listed_at))
}

/// The age is rounded up.
fn age_in_millis(time: Instant) -> u64 {
    let millis = time.elapsed().as_nanos().div_ceil(1_000_000);
    millis.try_into().unwrap_or(u64::MAX)
}

/// The result may lie before this node's boot, which an `Instant` can hold on Unix.
fn time_of(age_millis: u64, asked_at: Instant) -> Instant {
    asked_at - Duration::from_millis(age_millis)
}
