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

mod attachments;
mod budget;
mod copies;
mod forgetting;
mod freshness;
mod health;
mod item_cache;
mod items;
mod listing;
mod memory;
mod probe;
mod titles;
mod upkeep;
mod upstream;
mod vaults;

pub use freshness::{Freshness, is_fresh};
pub use item_cache::{CacheSettings, ItemCache};
pub use items::{CurrentItem, ListedItem};
pub use listing::{Listing, ListingEntry};
