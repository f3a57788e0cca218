//! Accepts TLS connections, and verifies the client's certificate if the administrator asks for it.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use arc_swap::ArcSwap;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use x509_parser::prelude::{FromDer, GeneralName, X509Certificate};

use super::files;
use super::serving::{ServingCertificate, crypto_provider};
use crate::tasks::Tasks;

/// Bounds what rustls buffers for a client that does not read.
const MAX_UNSENT_BYTES: usize = 16 * 1024;

/// Says which clients may connect.
pub struct ClientAuth {
    /// The CAs that may sign a client's certificate. The file is reloaded when it changes.
    pub ca_file: PathBuf,
    /// The accepted common names and DNS names. If the list is empty, any name is accepted. A
    /// cluster's CA also signs its nodes and users, so the CA alone proves little.
    pub names: Vec<String>,
}

pub struct Acceptor {
    certificate: Arc<ServingCertificate>,
    config: Arc<ArcSwap<ServerConfig>>,
    client_names: Vec<String>,
}

impl Acceptor {
    /// Without `client_auth`, any client may connect.
    pub fn new(
        certificate: Arc<ServingCertificate>,
        client_auth: Option<ClientAuth>,
        tasks: &mut Tasks,
    ) -> Result<Self> {
        let any_client = server_config(certificate.clone(), WebPkiClientVerifier::no_client_auth());
        let mut acceptor = Self {
            certificate,
            config: Arc::new(ArcSwap::new(any_client?)),
            client_names: Vec::new(),
        };
        if let Some(ClientAuth { ca_file, names }) = client_auth {
            acceptor.client_names = names;
            acceptor.follow_client_ca(ca_file, tasks)?;
        }
        Ok(acceptor)
    }

    /// Loads the file before it returns, so no connection is accepted without verification.
    fn follow_client_ca(&self, ca_file: PathBuf, tasks: &mut Tasks) -> Result<()> {
        let config = self.config.clone();
        let certificate = self.certificate();
        let task = files::follow([ca_file], certificate.error_counter(), move |[bundle]| {
            let verifier = client_verifier(bundle)?;
            config.store(server_config(certificate.clone(), verifier)?);
            Ok(())
        })?;
        tasks.spawn("follows the client CA", task);
        Ok(())
    }

    pub(crate) fn certificate(&self) -> Arc<ServingCertificate> {
        self.certificate.clone()
    }

    pub(crate) async fn accept(&self, stream: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        let acceptor = TlsAcceptor::from(self.config.load_full());
        let mut stream = acceptor.accept(stream).await?;
        let (_, connection) = stream.get_mut();
        connection.set_buffer_limit(Some(MAX_UNSENT_BYTES));
        if !self.accepts_name_of(connection) {
            return Err(io::Error::other(
                "the client's certificate has none of the accepted names",
            ));
        }
        Ok(stream)
    }

    fn accepts_name_of(&self, connection: &ServerConnection) -> bool {
        if self.client_names.is_empty() {
            return true;
        }
        let Some([leaf, ..]) = connection.peer_certificates() else {
            return false;
        };
        let Ok((_, leaf)) = X509Certificate::from_der(leaf) else {
            return false;
        };
        let names = names_in(&leaf);
        self.client_names
            .iter()
            .any(|accepted| names.contains(&accepted.as_str()))
    }
}

/// The certificate's common names and DNS names.
fn names_in<'a>(certificate: &'a X509Certificate<'_>) -> Vec<&'a str> {
    let common_names = certificate.subject().iter_common_name();
    let mut names: Vec<&str> = common_names.filter_map(|name| name.as_str().ok()).collect();
    if let Ok(Some(alternatives)) = certificate.subject_alternative_name() {
        for name in &alternatives.value.general_names {
            if let GeneralName::DNSName(name) = name {
                names.push(name);
            }
        }
    }
    names
}

fn client_verifier(ca_bundle: &[u8]) -> Result<Arc<dyn ClientCertVerifier>> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(ca_bundle) {
        roots.add(certificate?)?;
    }
    Ok(WebPkiClientVerifier::builder_with_provider(roots.into(), crypto_provider()).build()?)
}

fn server_config(
    certificate: Arc<ServingCertificate>,
    verifier: Arc<dyn ClientCertVerifier>,
) -> Result<Arc<ServerConfig>> {
    let mut config = ServerConfig::builder_with_provider(crypto_provider())
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(verifier)
        .with_cert_resolver(certificate);
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config))
}
