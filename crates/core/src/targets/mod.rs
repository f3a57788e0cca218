//! Decides which containers are injected, in which mode, and with which credentials.

mod additions;
mod credentials;
mod mounted;
mod refresh;
mod resolver;
mod select;
mod settle;
mod target;
mod token_parts;

pub use mounted::{MountUse, MountedVolume};
pub use select::select;
pub use target::Target;
