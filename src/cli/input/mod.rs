//! The manifests that `inject` and `lint` are given, and what the webhook would say of each.

mod examine;
mod file;
mod index;

pub use examine::{Examination, examine, template_path};
pub use file::{FileText, InputObject, InputPosition, ManifestFile, ParseFileError, objects_in};
pub use index::{InputIndex, NamespaceView};
