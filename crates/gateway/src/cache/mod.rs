//! What the gateway knows of 1Password. It is kept in memory only, and is shared by all callers.
//!
//! The cache knows nothing of the rules. It holds four things, each with a module that decides when
//! the copy will do and when 1Password must be asked: the list of `vaults`, the `titles` in each
//! vault, the `items`, and their `attachments`.
//!
//! With Connect, a copy will do for five seconds. With a service account, one cheap list of the
//! vaults shows what has changed, and the `budget` says when that list is affordable.
//!
//! The `probe` keeps the `health` of 1Password. While that is down, no call is made, and the copies
//! stay as they are.
//!
//! The `journal` has the order in which the copies have changed, for `sharing` them among replicas.

mod attachments;
mod budget;
mod copies;
mod forgetting;
mod freshness;
mod health;
mod item_cache;
mod items;
mod journal;
mod listing;
mod memory;
mod probe;
mod shared_copies;
mod sharing;
mod storing;
mod titles;
mod upkeep;
mod upstream;
mod vaults;

pub use attachments::AttachmentsByItem;
#[cfg(test)]
pub use budget::Budget;
pub use budget::SavedBudget;
pub use freshness::{Freshness, is_fresh};
pub use item_cache::{ItemCache, floor_key, public_diagnostic};
pub use items::{CurrentItem, ListedItem};
pub use journal::Cursor;
pub use listing::{Listing, ListingEntry};
pub use shared_copies::Changes;
