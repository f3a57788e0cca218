//! Looks up the entrypoints of images in their registries.
//!
//! A pod's author chooses the image, and so the server that is contacted. The client is therefore
//! built on reqwest: no ready-made OCI client lets its caller judge redirects or limit replies.

mod admin_config;
mod cache;
mod error;
mod hosts;
pub mod image;
mod keyring;
mod lookup;
mod manifest;
mod session;
mod transport;

pub use error::LookupError;
pub use hosts::{HostPattern, Hosts, Mirror};
pub use keyring::Keyring;
pub use lookup::{FoundEntrypoint, LookupContext, Registry, RegistryConfig};
