//! Which workloads hold which items, as far as their pods show it.
//!
//! `op-injector list` reads this once, and the restarter keeps it current with watches. Both keep
//! only a small *digest* of each object, and not the object itself.

mod declared;
mod inventory;
mod key;
mod lean;
mod pod;
mod workload;

pub use inventory::{Inventory, PodGroup};
pub use key::{Key, Table};
pub use lean::{Digest, Lean, PAGE_SIZE, api_in};
pub use pod::PodDigest;
pub use workload::WorkloadDigest;
