//! Turns references into values without `op`, by reading whole items from an item store.

mod items;
pub mod member;
mod memo;
mod resolver;
mod ssh;
pub mod values;

pub use resolver::open_connect_resolver;
