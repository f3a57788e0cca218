//! The catalog, which lists the current version of each item, and tells whether a pod holds an
//! older version. It is made from lists alone, so it never holds the value of a field.

mod poll;
mod versions;

pub use poll::{Poll, PollOutcome};
pub use versions::{Catalog, CatalogItem, Verdict, WhyUnknown};
