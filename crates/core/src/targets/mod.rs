//! Decides which containers are injected, in which mode, and with which credentials.

mod backend;
mod configure;
mod credentials;
mod env_additions;
mod refresh;
mod select;
mod target;
mod token_parts;
mod volumes;

pub use select::select;
pub use target::Target;
pub use volumes::{MountUse, MountedVolume};
