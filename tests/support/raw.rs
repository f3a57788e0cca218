//! A client that sends what it is given, and reads only when told to.

use std::io::Write;
use std::net::TcpStream;
use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::server::Server;

pub type Tls = rustls::StreamOwned<rustls::ClientConnection, TcpStream>;

pub const HEAD: &str =
    "POST /inject?timeout=30s HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n";

pub fn connector(server: &Server) -> impl Fn(&str) -> Tls + use<> {
    connector_to(server.address.clone(), "localhost".into(), &server.ca())
}

pub fn connector_to(address: String, name: String, ca: &str) -> impl Fn(&str) -> Tls + use<> {
    let mut roots = rustls::RootCertStore::empty();
    roots
        .add(CertificateDer::from_pem_slice(ca.as_bytes()).unwrap())
        .unwrap();
    let builder = rustls::ClientConfig::builder_with_provider(
        rustls::crypto::aws_lc_rs::default_provider().into(),
    );
    let config = Arc::new(
        builder
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth(),
    );
    move |sent| {
        let mut stream = Tls::new(
            rustls::ClientConnection::new(config.clone(), name.clone().try_into().unwrap())
                .unwrap(),
            connect(&address),
        );
        stream.conn.complete_io(&mut stream.sock).unwrap();
        stream.write_all(sent.as_bytes()).unwrap();
        stream
    }
}

pub fn connect(address: &str) -> TcpStream {
    let stream = TcpStream::connect(address).unwrap();
    stream.set_nodelay(true).unwrap();
    stream
        .set_read_timeout(Some(std::time::Duration::from_mins(1)))
        .unwrap();
    stream
}

pub fn request(body: &str) -> String {
    format!("{HEAD}content-length: {}\r\n\r\n{body}", body.len())
}
