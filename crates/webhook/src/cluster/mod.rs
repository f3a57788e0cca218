//! What is read from the API server.

pub mod namespaces;
pub mod pull_secrets;
