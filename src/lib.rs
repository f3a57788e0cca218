//! A Kubernetes admission webhook that gives pods their 1Password secrets.
//!
//! The product is the `op-injector` program. The library exports only its entry point.

mod budget;
mod cli;
mod cluster;
#[cfg(fuzzing)]
pub mod fuzzing;
mod inject;
mod metrics;
mod registry;
mod server;
mod tls;

pub use cli::main;
