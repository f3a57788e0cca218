//! The admission webhook and its registry look-ups. It never reads 1Password.

pub mod admission;
pub mod cluster;
pub mod registry;
pub mod server;
