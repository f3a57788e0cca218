//! Which workloads hold which items, as their pods tell. `list` reads it once, and the restarter follows it.

mod declared;
mod inventory;
mod key;
mod lean;
mod pod;
mod workload;

pub use inventory::{Group, Inventory};
pub use key::{Key, Table};
pub use lean::{Digest, Lean, PAGE_SIZE, api_in};
pub use pod::PodUse;
pub use workload::Workload;
