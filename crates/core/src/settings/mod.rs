//! Reads the settings in annotations, labels and defaults, and turns them into typed options for
//! each container.
//!
//! `table.rs` lists every setting. A [`Setting`] is one key with its text, [`Sources`] finds the
//! nearest setting of each name, and [`options`] parses those settings.

mod facts;
mod mode;
pub mod options;
pub mod restarts;
mod setting;
mod sources;
mod table;
mod unknown;
mod values;

pub use facts::{Facts, ModeRule, ValueType};
pub use mode::Mode;
pub use setting::{Setting, SettingSource};
pub use sources::{Defaults, INJECT, STATUS, Sources, inject, is_requested, on_object};
pub use table::Key;
pub(crate) use unknown::unknown_setting;
pub use values::{NONE, list};
