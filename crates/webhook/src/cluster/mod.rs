//! What the webhook reads from the API server, and writes to it.

pub mod ca_bundles;
pub mod gateway;
pub mod namespaces;
pub mod pull_secrets;
