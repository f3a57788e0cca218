//! The resolver of `resolver: gateway`, which asks for everything in one request.

mod answer;
mod client;
mod resolver;
mod retries;

pub use resolver::open_gateway_resolver;
