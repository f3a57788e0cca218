//! A service account's quota: what each call of `op` takes from it, and how `op` reports it.
//!
//! The costs are estimates, from 1Password's documentation and from what users have measured. Where
//! the two differ, the higher figure stands here.

use serde::Deserialize;

/// `op read` or `op item get`, with the vault and the item given by their names.
pub const READ_BY_NAMES: u64 = 3;
/// The same calls with ids.
pub const READ_BY_IDS: u64 = 2;
/// `op run` or `op inject`, with up to [`REFERENCES_IN_A_BATCH`] references.
pub const BATCH: u64 = 2;
pub const REFERENCES_IN_A_BATCH: usize = 24;
/// `op vault list`.
pub const LIST_VAULTS: u64 = 1;
/// `op item list`, with the vault given by its id.
pub const LIST_ITEMS: u64 = 2;

/// The daily limit of 1Password's smallest plan.
pub const SMALLEST_DAILY_LIMIT: u64 = 1000;

/// The arguments with which `op` prints the rate limits. The call is free.
pub const RATE_LIMIT_ARGUMENTS: [&str; 4] = ["service-account", "ratelimit", "--format", "json"];

/// One limit on reading, with what is left of it.
#[derive(Clone, Deserialize)]
pub struct RateLimit {
    /// Whose limit it is: `account` or `token`.
    #[serde(rename = "type")]
    pub owner: String,
    action: String,
    pub limit: u64,
    pub remaining: u64,
    /// The seconds until the limit starts over.
    #[serde(default)]
    pub reset: u64,
}

impl RateLimit {
    /// The whole account shares the daily limit. Each token has hourly limits of its own.
    pub const ACCOUNT: &str = "account";

    /// The limits on reading in `op`'s output. Returns `None` if the output shows none.
    pub fn all_in(json: &[u8]) -> Option<Vec<Self>> {
        let mut limits: Vec<Self> = serde_json::from_slice(json).ok()?;
        limits.retain(|limit| limit.action.contains("read") && limit.limit > 0);
        (!limits.is_empty()).then_some(limits)
    }

    pub fn is_daily(&self) -> bool {
        self.owner == Self::ACCOUNT
    }
}
