//! The copies that the cache holds, and their keys.

use std::sync::Arc;

use op_contract::records::Item;
use secrecy::{ExposeSecret, SecretSlice};
use tokio::time::Instant;

use super::listing::Listing;
use super::memory::MemoryUse;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ItemIds {
    pub vault: String,
    pub item: String,
}

pub struct CachedTitles {
    pub listing: Arc<Listing>,
    /// The vault's content version, as it was known before the items were listed.
    pub content_version: Option<u64>,
}

impl MemoryUse for CachedTitles {
    fn bytes(&self) -> usize {
        self.listing.bytes()
    }
}

pub struct CachedItem {
    /// It holds no code of a one-time password.
    pub item: Arc<Item>,
    pub read_at: Instant,
}

impl MemoryUse for CachedItem {
    fn bytes(&self) -> usize {
        self.item.bytes()
    }
}

pub type Content = SecretSlice<u8>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct AttachmentKey {
    pub item: ItemIds,
    pub item_version: Option<u64>,
    pub file_id: String,
}

impl MemoryUse for Content {
    fn bytes(&self) -> usize {
        self.expose_secret().len()
    }
}
