//! What a client can make a server hold, and for how long.

use std::time::Duration;

const KIB: usize = 1024;
pub(super) const MIB: usize = 1024 * KIB;

/// The defaults are the webhook's. Tests shorten a time-out, so as not to wait for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub max_connections: usize,
    pub max_admin_connections: usize,
    /// Set this if the clients do not trust each other. At the limit, the address that has the most
    /// connections then loses its oldest, and each request carries its [`super::PeerAddress`].
    pub tells_peers_apart: bool,
    /// A request counts once its body has arrived. Until then, `max_connections` applies.
    pub max_requests_in_flight: usize,

    pub max_header_bytes: usize,
    pub max_body_bytes: usize,
    /// The budget that all bodies and unsent answers share.
    pub max_bytes_in_flight: usize,
    /// This much of each body or answer is not charged to the shared budget, so that large requests
    /// cannot crowd out small ones.
    pub uncharged_bytes: usize,

    pub handshake_timeout: Duration,
    /// This time runs from a request's first byte.
    pub header_timeout: Duration,
    pub body_timeout: Duration,
    /// The time in which a client must take an answer, from the first write that has to wait.
    pub write_timeout: Duration,
    pub idle_timeout: Duration,
    /// How often a connection checks its header, write and idle time-outs.
    pub check_interval: Duration,
    /// How long a closing connection goes on reading what the client still sends.
    pub linger_timeout: Duration,
    /// How long a server that has drained waits for its last requests.
    pub close_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_connections: 2048,
            max_admin_connections: 1280,
            tells_peers_apart: false,
            max_requests_in_flight: 1024,

            max_header_bytes: 16 * KIB,
            // The API server accepts objects of 3 MiB, and may send both an old and a new version.
            max_body_bytes: 8 * MIB,
            max_bytes_in_flight: 32 * MIB,
            uncharged_bytes: 48 * KIB,

            handshake_timeout: Duration::from_secs(10),
            header_timeout: Duration::from_secs(10),
            body_timeout: Duration::from_secs(10),
            write_timeout: Duration::from_secs(10),
            // The API server closes its idle connections after 90 seconds, and must close first.
            idle_timeout: Duration::from_mins(2),
            check_interval: Duration::from_secs(1),
            linger_timeout: Duration::from_secs(2),
            // The API server waits no longer than this for an answer.
            close_timeout: Duration::from_secs(30),
        }
    }
}
