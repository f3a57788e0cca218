//! Drops the copies of what 1Password has said is gone, so that no later outage can bring them back.

use super::copies::ItemIds;
use super::item_cache::ItemCache;
use super::listing::Listing;

impl ItemCache {
    pub(super) fn forget_everything(&self) {
        self.vaults.store(None);
        self.forget_vaults(|_| true);
    }

    pub(super) fn forget_vaults(&self, is_gone: impl Fn(&str) -> bool) {
        self.titles.retain(|vault_id, _| !is_gone(vault_id));
        self.forget_items(|ids| is_gone(&ids.vault));
    }

    pub(super) fn forget_items(&self, is_gone: impl Fn(&ItemIds) -> bool) {
        self.items.retain(|ids, _| !is_gone(ids));
        self.attachments.retain(|key, _| !is_gone(&key.item));
    }

    pub(super) fn forget_unlisted_items(&self, vault_id: &str, titles: &Listing) {
        self.forget_items(|ids| ids.vault == vault_id && titles.with_id(&ids.item).is_none());
    }

    /// An item may have been deleted during an outage, and that need not move its vault's version.
    pub(super) fn doubt_all_listings(&self) {
        for (_, titles) in self.titles.iter() {
            titles.doubt();
        }
    }
}
