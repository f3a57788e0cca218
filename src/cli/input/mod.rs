//! The manifests that `inject` and `lint` are given, and what the webhook would say of each.

mod examine;
mod file;
mod index;
mod variants;

pub use examine::{Examination, examine, template_path};
pub use file::{
    FileText, InputObject, InputPosition, MAX_FILE_BYTES, ManifestFile, ParseFileError, objects_in,
};
pub use index::{InputIndex, NamespaceView};
