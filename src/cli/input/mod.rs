//! The manifests that `inject` and `lint` are given, and what the webhook would say of each.

mod examine;
mod file;
mod index;

pub use examine::{Examined, examine, template_path};
pub use file::{File, Object, Spot};
pub use index::Surroundings;
