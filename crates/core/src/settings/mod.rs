//! The first stage: from annotations, labels and defaults to typed options for each container.

mod key;
mod mode;
pub mod options;
pub mod restarts;
mod sources;
mod values;

pub use key::Key;
pub use mode::Mode;
pub(crate) use options::unknown_setting;
pub use sources::{
    Defaults, INJECT, STATUS, Setting, SettingSource, Sources, inject, is_requested, on_object,
};
pub use values::{NONE, list};
