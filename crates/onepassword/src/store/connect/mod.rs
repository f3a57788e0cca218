//! The item store that reads the REST API of a 1Password Connect server.

mod proxy;
mod routes;
mod transport;

pub use routes::ConnectStore;
