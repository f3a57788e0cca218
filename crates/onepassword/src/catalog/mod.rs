//! What 1Password's items are now, and whether a pod holds an older one. It reads lists, and never a field.

mod known;
mod quota;
mod reading;
mod source;

pub use known::{Catalog, Doubt, Verdict};
pub use reading::{Reading, read};
pub use source::Access;
