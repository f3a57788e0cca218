//! Parses and validates one container's settings. The results are called options.

mod check;
mod invalid;
mod parse;
mod typed;

pub use check::{check_default, check_value, modes_required_by, why_invalid};
pub use invalid::InvalidValue;
pub use parse::{DEFAULT_FILE_MODE, MAX_VALUE_BYTES, OptionsOfAllModes};
pub use typed::{Delivery, EnvAddition, EnvValue, FileOptions, Options, RunOptions};
