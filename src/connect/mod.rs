//! Reads 1Password Connect's REST API, for the fetch of a pod with `resolver: connect`. The webhook never runs this.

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

pub use resolver::open;
