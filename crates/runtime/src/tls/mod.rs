//! Where the serving certificate comes from, which clients may connect, and which servers we trust.

mod acceptor;
pub mod authority;
pub mod files;
mod rotation;
mod serving;
pub mod shared_ca;
mod stored;
pub mod trust;

pub use acceptor::{Acceptor, ClientAuth};
pub use serving::{CertificateMetrics, ServingCertificate};
