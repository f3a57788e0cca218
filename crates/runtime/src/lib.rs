//! What each of our servers needs: HTTPS, limits, certificates, metrics and logs.

pub mod budget;
pub mod logging;
pub mod metrics;
pub mod server;
pub mod tasks;
pub mod tls;
pub mod watch;
