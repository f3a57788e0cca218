//! Reads 1Password Connect's REST API, for the fetch of a pod with `resolver: connect` and for lists of items.
//! The webhook never runs this.

mod api;
mod fault;
mod items;
mod matching;
mod member;
mod memo;
mod proxy;
mod resolver;
mod ssh;
mod transport;

pub use api::Api;
pub use fault::{Fault, Kind};
pub use matching::{Candidate, pick};
pub use resolver::open;
pub use transport::Transport;
