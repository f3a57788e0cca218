//! Reads 1Password. The webhook does not depend on this crate.

pub mod catalog;
pub mod connect;
