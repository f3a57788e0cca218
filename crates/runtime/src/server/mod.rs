//! Serves HTTP/1.1 within [`Limits`].
//!
//! [`HttpsServer`] limits what concerns connections. A handler limits what concerns its request by
//! calling a [`RequestLimiter`], and answers with a [`Refusal`] if it will not serve the request.

mod connection;
mod https;
mod limiter;
mod limits;
pub mod listener;
mod peers;
mod refusal;
#[cfg(test)]
mod tests;

pub use https::HttpsServer;
pub use limiter::RequestLimiter;
pub use limits::Limits;
pub use listener::spawn_admin;
pub use peers::PeerAddress;
pub use refusal::{Refusal, RefusalCounter};
