//! Which workloads hold which items, as far as their pods show it.
//!
//! `op-injector list` reads this once, and the restarter keeps it current with watches. Both keep
//! only a small *digest* of each object, and not the object itself.

mod declared;
mod digest;
mod inventory;
mod key;
mod pod;
mod restart_mark;
mod workload;

pub use digest::{Digest, Digested, PAGE_SIZE, api_in};
pub use inventory::{Inventory, PodGroup};
pub use key::{ObjectKey, Table};
pub use pod::{PodDigest, PodOwner};
pub use restart_mark::RestartMark;
pub use workload::{RolloutStatus, WorkloadDigest};
