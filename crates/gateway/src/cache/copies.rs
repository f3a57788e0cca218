//! The copies that the cache holds, and their keys.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use op_contract::records::Item;
use secrecy::{ExposeSecret, SecretSlice};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::listing::{Listing, ListingEntry};
use super::memory::MemoryUse;

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ItemIds {
    pub vault: String,
    pub item: String,
}

pub struct CachedTitles {
    pub listing: Arc<Listing>,
    /// The vault's content version, as it was known before the items were listed.
    pub content_version: Option<u64>,
    /// The time of the listing, or of the later call that has shown one of its items to be gone.
    pub revised_at: Instant,
    is_doubted: AtomicBool,
}

impl CachedTitles {
    pub fn new(listing: Arc<Listing>, content_version: Option<u64>) -> Self {
        Self {
            revised_at: listing.listed_at,
            listing,
            content_version,
            is_doubted: AtomicBool::new(false),
        }
    }

    /// Has the vault listed again at its next use. Until then, the listing can serve in an outage.
    pub fn doubt(&self) {
        self.is_doubted.store(true, Relaxed);
    }

    pub fn is_doubted(&self) -> bool {
        self.is_doubted.load(Relaxed)
    }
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
    /// The last time at which a listing has shown this version.
    listed_at: Mutex<Instant>,
}

impl CachedItem {
    pub fn new(item: Arc<Item>, read_at: Instant) -> Self {
        Self {
            item,
            read_at,
            listed_at: Mutex::new(read_at),
        }
    }

    pub fn confirmed_at(&self) -> Instant {
        *self.listed_at.lock().expect("nothing panics with the lock")
    }

    /// Confirms the copy if a listing that was current at `time` shows its version.
    pub fn confirm_if_listed(&self, entry: &ListingEntry, time: Instant) {
        if entry.version.is_some() && entry.version == self.item.version {
            self.confirm(time);
        }
    }

    pub fn confirm(&self, time: Instant) {
        let mut listed_at = self.listed_at.lock().expect("nothing panics with the lock");
        *listed_at = time.max(*listed_at);
    }
}

impl MemoryUse for CachedItem {
    fn bytes(&self) -> usize {
        self.item.bytes()
    }
}

pub type Content = SecretSlice<u8>;

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AttachmentKey {
    pub item: ItemIds,
    pub item_version: Option<u64>,
    pub file_id: String,
    /// A file that is attached again has a new id, and usually its old name.
    pub file_name: Option<String>,
}

impl MemoryUse for Content {
    fn bytes(&self) -> usize {
        self.expose_secret().len()
    }
}
