//! Reads 1Password. The webhook does not depend on this crate, so it cannot read a secret.
//!
//! There are two interfaces:
//!
//! - A [`resolver::Resolver`] turns references into values, for one fetch. It lets the `op` CLI
//!   do that ([`op`]), or reads whole items from a store and picks their fields itself
//!   (`references`), or asks the `gateway`.
//! - A `store::ItemStore` reads vaults, items and attachments by their ids, from Connect or through
//!   `op`. The `catalog` uses a store to find out which items have changed.
//!
//! The stores and their users are behind the feature `stores`, which `op-launch` leaves off.

pub mod error;
pub mod op;
pub mod op_env;
mod redaction;
pub mod resolver;
mod shadowing;
pub mod whole_item;

#[cfg(feature = "stores")]
pub mod catalog;
#[cfg(feature = "stores")]
mod error_chain;
#[cfg(feature = "stores")]
pub mod gateway;
#[cfg(feature = "stores")]
pub mod matching;
#[cfg(feature = "stores")]
pub mod references;
#[cfg(feature = "stores")]
pub mod store;
#[cfg(feature = "stores")]
mod waiting;
