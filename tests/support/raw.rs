//! A TLS client that sends a request, and leaves the answer unread.

use std::io::Write;
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use super::server::Server;

pub type TlsStream = StreamOwned<ClientConnection, TcpStream>;

/// Like [`connector_to`], for a standalone server.
pub fn connector(server: &Server) -> impl Fn(&str) -> TlsStream + use<> {
    connector_to(server.address.clone(), "localhost".into(), &server.ca())
}

/// Returns a function that opens a connection to `address`, and sends a text on it. The server must
/// show a certificate for `name` from `ca`.
pub fn connector_to(address: String, name: String, ca: &str) -> impl Fn(&str) -> TlsStream + use<> {
    let config = Arc::new(config_trusting(ca));
    let name = ServerName::try_from(name).unwrap();
    move |text| {
        let connection = ClientConnection::new(config.clone(), name.clone()).unwrap();
        let mut stream = TlsStream::new(connection, connect(&address));
        stream.conn.complete_io(&mut stream.sock).unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        stream
    }
}

/// A whole HTTP request for the webhook `inject`.
pub fn request(body: &str) -> String {
    format!(
        "POST /inject?timeout=30s HTTP/1.1\r\n\
         host: localhost\r\n\
         content-type: application/json\r\n\
         content-length: {}\r\n\
         \r\n\
         {body}",
        body.len()
    )
}

fn config_trusting(ca: &str) -> ClientConfig {
    let ca = CertificateDer::from_pem_slice(ca.as_bytes()).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(ca).unwrap();
    ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth()
}

fn connect(address: &str) -> TcpStream {
    let stream = TcpStream::connect(address).unwrap();
    stream.set_nodelay(true).unwrap();
    let timeout = Duration::from_mins(1);
    stream.set_read_timeout(Some(timeout)).unwrap();
    stream
}
