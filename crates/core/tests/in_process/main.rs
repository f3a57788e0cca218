//! Tests that call the core with whole pods. They start no server and no other process.

/// The files of the root's `tests/support` that need none of the programs.
#[path = "../../../../tests/support"]
#[allow(dead_code)]
mod support {
    pub mod golden;
    pub mod in_process;
    mod pods;
    pub mod random_pods;

    pub use pods::*;

    pub const PROJECT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
}

mod backends;
mod bare_sidecars;
mod beside_the_app;
mod chart_schema;
mod copies;
mod gateway;
mod golden;
mod messages;
mod other_tools;
mod properties;
mod recorded_format;
mod rendering;
mod repair;
mod settings;
mod settings_table;
mod shared_fetches;
