//! Runs the `op` CLI.

mod cli;
pub mod home;
pub mod orphans;
mod resolver;

pub use cli::OpCli;
pub use resolver::{open_resolver, write_resolved_values};
