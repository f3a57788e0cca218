//! The steps by which a replica stops.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Serving,
    /// Still answering, but each answer closes its connection.
    Draining,
    Closing,
}
