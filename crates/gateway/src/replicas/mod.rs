//! Makes the replicas act as one gateway.
//!
//! The replica that holds the Lease is the *leader*, and reads 1Password. The others are its
//! *followers*, and pass their requests on to it. Each replica also pulls the changes of every other
//! replica's cache. So a follower can answer when the leader does not, and can take its place.
//!
//! The Lease only saves requests. Two replicas that both read 1Password for a while do no harm.
//!
//! - `state` decides the replica's role, and `election` who may take the Lease. Both are pure.
//! - `lease` and `pulling` are the tasks that keep the state current.
//! - `handover` is what a leader leaves in the Lease for the other replicas.
//! - `forwarding` passes a request on, with the `client` and the routes of the `protocol`.

mod client;
mod election;
mod forwarding;
mod handover;
mod lease;
pub mod protocol;
mod pulling;
mod shared;
mod state;

pub use handover::Floor;
pub use shared::{ReplicaSettings, Replicas};
pub use state::Role;
