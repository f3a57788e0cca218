//! The client of the gateway, and the resolver of `resolver: gateway`, which asks for everything in
//! one request.

mod answer;
mod client;
mod resolver;
mod retries;

pub use client::GatewayClient;
pub use resolver::open_gateway_resolver;
