//! The catalog, which lists the current version of each item in use, and tells whether a pod holds
//! an older version. It is made from lists alone, so it never holds the value of a field.

mod gateway_report;
mod listing;
mod poll;
#[cfg(test)]
mod tests;
mod versions;

pub use gateway_report::{GatewayCoverage, GatewayReport};
pub use listing::{CatalogItem, Listing, WantedItems};
pub use poll::{Poll, PollOutcome};
pub use versions::{Catalog, Verdict, WhyUnknown};
