//! Works out what the pod must become. Every denial that the settings alone do not cause is raised
//! here, so writing the patch cannot fail.
//!
//! The plan is always the whole wanted state. For a pod that is already injected it equals the pod,
//! and for a damaged copy it differs by what must be repaired.

mod app;
mod changes;
mod command;
mod entrypoint;
mod env;
mod fetch;
mod fetch_env;
mod file_access;
mod file_key_refs;
pub(crate) mod format_1;
mod groups;
mod helpers;
mod layout;
mod op_folders;
mod order;
mod own_tokens;
mod planner;
mod recipe;
mod rendering;
mod resources;
mod route;
mod shared_fetches;
mod sidecar;
mod sidecar_resources;
mod uids;
mod variable_names;
mod volumes;

pub(crate) use changes::{CommandChange, ContainerChanges, ContainerId, Plan};
pub(crate) use entrypoint::images_to_look_up;
pub(crate) use env::{EnvContent, EnvEntry, EnvOrigin};
pub(crate) use planner::{AddHelpers, Planner};
pub(crate) use shared_fetches::add_helpers;
pub use uids::OP_USER;
