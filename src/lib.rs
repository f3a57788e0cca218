//! A Kubernetes admission webhook that gives pods their 1Password secrets.
//!
//! The product is the `op-injector` program. The library exports only its entry point.

mod budget;
mod cli;
mod cluster;
mod inject;
mod metrics;
mod registry;
mod server;
mod tls;

pub use cli::main;
