//! Decides which containers are injected, in which mode, and with which credentials.

mod backend;
mod bare_sidecars;
mod build;
mod configure;
mod credentials;
mod env_additions;
pub(crate) mod format_1;
mod gateway;
mod pod_volumes;
mod refresh;
mod select;
mod target;
mod token_parts;
mod volumes;

pub use bare_sidecars::is_bare_sidecar;
pub(crate) use bare_sidecars::pass_over_bare_sidecars;
pub(crate) use build::{BuildTarget, build_target};
pub use gateway::apply_rule;
pub(crate) use select::select;
pub use target::Target;
pub use volumes::{MountUse, MountedVolume};
