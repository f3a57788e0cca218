//! The admission webhook and its registry look-ups. This crate never reads 1Password.

pub mod admission;
pub mod cluster;
pub mod metrics;
pub mod registry;
pub mod server;
