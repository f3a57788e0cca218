//! The interface that Connect and the `op` CLI share.

use std::time::Duration;

use op_contract::quota::RateLimit;
use op_contract::records::{File, Item, ListedItem, Summary};

use super::error::{NameKind, StoreError};

/// 1Password, as one token sees it.
///
/// A store is safe to keep for months, and to call from several threads at once:
///
/// - It remembers nothing, so an error or an old value never outlives the call that met it.
/// - Each call has its own `timeout`, and makes one attempt. [`super::Retries`] repeats calls.
/// - A call that hangs or fails does not disturb another call.
///
/// Every call blocks its thread. Vaults and items are named only by ids, which are checked, so no
/// text of a user's becomes part of a path or a command line.
pub trait ItemStore: Send + Sync {
    /// The vaults that the token may read.
    fn vaults(&self, timeout: Duration) -> Result<Vec<Summary>, StoreError>;

    /// The items of a vault with their versions, and without any field. Archived items may be
    /// listed. An item for which `keeps` returns false is dropped as soon as it is decoded.
    fn item_versions(
        &self,
        vault_id: &str,
        keeps: &dyn Fn(&ListedItem) -> bool,
        timeout: Duration,
    ) -> Result<Vec<ListedItem>, StoreError>;

    /// The ids and titles of the items that pass `filter`. Archived items are left out.
    fn find_items(
        &self,
        vault_id: &str,
        filter: ItemFilter<'_>,
        timeout: Duration,
    ) -> Result<Vec<Summary>, StoreError>;

    /// An item with all its fields. An archived item counts as missing.
    fn item(&self, vault_id: &str, item_id: &str, timeout: Duration) -> Result<Item, StoreError>;

    /// The content of one of an item's attachments.
    fn attachment(
        &self,
        vault_id: &str,
        item_id: &str,
        file: &File,
        timeout: Duration,
    ) -> Result<Vec<u8>, StoreError>;

    /// What is left of the token's rate limits. Asking is free. Only a store that
    /// [has a quota](StoreProperties::has_quota) has any.
    fn rate_limits(&self, timeout: Duration) -> Result<Vec<RateLimit>, StoreError>;

    fn properties(&self) -> StoreProperties;
}

pub(super) const MAX_ATTACHMENT_BYTES: u64 = 8 << 20;
pub(super) const ATTACHMENT_TOO_LARGE: StoreError = StoreError::TooLarge {
    what: "the attachment, at over 8 MiB,",
    remedy: "set resolver to op",
};

/// Checks the reply to [`ItemStore::item`].
pub(super) fn check_item(item: Item, vault_id: &str, item_id: &str) -> Result<Item, StoreError> {
    if !item.has_ids(vault_id, item_id) {
        return Err(StoreError::OtherItem);
    }
    if item.state.is_gone() {
        return Err(StoreError::missing(NameKind::Item));
    }
    Ok(item)
}

#[derive(Clone, Copy)]
pub enum ItemFilter<'a> {
    /// The items that have exactly this title. Connect finds them without listing the whole vault.
    Title(&'a str),
    /// The items for which the function returns true. Only those items are kept in memory.
    Matching(&'a dyn Fn(&Summary) -> bool),
}

impl ItemFilter<'_> {
    pub fn accepts(&self, item: &Summary) -> bool {
        match self {
            Self::Title(title) => item.name.as_deref() == Some(title),
            Self::Matching(is_wanted) => is_wanted(item),
        }
    }
}

/// How one kind of store differs from another, for a caller that plans its calls.
#[derive(Clone, Copy)]
pub struct StoreProperties {
    /// True if each request counts against a limit.
    pub has_quota: bool,
    /// The requests that one call of [`ItemStore::vaults`] makes.
    pub cost_of_vaults: u64,
    /// The requests that one call of [`ItemStore::item_versions`] makes.
    pub cost_of_item_versions: u64,
    /// A time limit that suits those two calls.
    pub list_timeout: Duration,
}
