//! Where the serving certificate comes from, who may connect, and which servers are trusted.

pub mod authority;
pub mod clients;
pub mod files;
mod identity;
mod rotation;
pub mod self_signed;
mod stored;
pub mod trust;

pub use identity::Serving;
