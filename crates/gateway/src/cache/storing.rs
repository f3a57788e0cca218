//! Puts copies into the cache, whether they come from 1Password or from another replica. Each is
//! noted in the journal after it is stored, so a replica that sees the note finds the copy.

use std::sync::Arc;

use super::copies::{AttachmentKey, CachedItem, CachedTitles, Content, ItemIds};
use super::item_cache::ItemCache;
use super::journal::CopyKey;
use super::listing::Listing;

impl ItemCache {
    pub(super) fn store_vaults(&self, listing: &Arc<Listing>) {
        let earlier = self.vaults.swap(Some(listing.clone()));
        let is_gone = |vault_id: &str| listing.with_id(vault_id).is_none();
        // Another replica may have sent items before any list of vaults.
        let may_hold_a_gone_vault = match earlier {
            Some(earlier) => earlier.entries().iter().any(|vault| is_gone(&vault.id)),
            None => true,
        };
        if may_hold_a_gone_vault {
            self.forget_vaults(is_gone);
        }
        self.note_change(CopyKey::Vaults);
    }

    pub(super) fn store_titles(&self, vault_id: &str, titles: CachedTitles) {
        let listing = titles.listing.clone();
        self.titles.insert(vault_id.into(), Arc::new(titles));
        self.forget_items(|ids| ids.vault == vault_id && listing.with_id(&ids.item).is_none());
        self.confirm_listed_items(vault_id, &listing);
        self.note_change(CopyKey::Titles(vault_id.into()));
    }

    /// A later listing may show an edit, and could then no longer confirm the copy that we hold.
    fn confirm_listed_items(&self, vault_id: &str, listing: &Listing) {
        // Unlike `iter`, `retain` copies no key.
        self.items.retain(|ids, cached| {
            if ids.vault == vault_id
                && let Some(entry) = listing.with_id(&ids.item)
            {
                cached.confirm_if_listed(entry, listing.listed_at);
            }
            true
        });
    }

    /// With Connect, an item is read again and again. The other replicas need each version once, as
    /// their listings confirm it from then on.
    pub(super) fn store_item(&self, ids: ItemIds, copy: CachedItem) {
        let version = copy.item.version;
        let earlier = self.items.peek(&ids);
        self.items.insert(ids.clone(), Arc::new(copy));
        if version.is_none() || earlier.is_none_or(|earlier| earlier.item.version != version) {
            self.note_change(CopyKey::Item(ids));
        }
    }

    pub(super) fn store_attachment(&self, key: AttachmentKey, content: Arc<Content>) {
        self.attachments.insert(key.clone(), content);
        self.note_change(CopyKey::Attachment(key));
    }

    fn note_change(&self, key: CopyKey) {
        self.journal.note(key, |earlier| match earlier {
            CopyKey::Vaults => true,
            CopyKey::Titles(vault_id) => self.titles.contains_key(vault_id),
            CopyKey::Item(ids) => self.items.contains_key(ids),
            CopyKey::Attachment(key) => self.attachments.contains_key(key),
        });
    }
}
