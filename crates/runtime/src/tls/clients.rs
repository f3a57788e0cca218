//! Accepts TLS connections and, if asked to, verifies that the client is the API server.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use arc_swap::ArcSwap;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use x509_parser::prelude::{FromDer, GeneralName, X509Certificate};

use super::files;
use super::identity::{Serving, provider};
use crate::metrics::Metrics;
use crate::tasks::Tasks;

/// What a client that does not read can make its connection hold.
const UNSENT_BYTES: usize = 16 * 1024;

pub struct Acceptor {
    config: Arc<ArcSwap<ServerConfig>>,
    /// Empty means any client that the CA vouches for.
    client_names: Vec<String>,
}

impl Acceptor {
    /// With `client_ca`, starts a task that follows that file.
    pub fn new(
        serving: Arc<Serving>,
        client_ca: Option<PathBuf>,
        client_names: Vec<String>,
        metrics: Arc<Metrics>,
        tasks: &mut Tasks,
    ) -> Result<Self> {
        let config = Arc::new(ArcSwap::new(server_config(
            serving.clone(),
            WebPkiClientVerifier::no_client_auth(),
        )?));
        if let Some(path) = client_ca {
            let config = config.clone();
            let following = files::follow([path], metrics, move |[bundle]| {
                let mut roots = RootCertStore::empty();
                for certificate in CertificateDer::pem_slice_iter(bundle) {
                    roots.add(certificate?)?;
                }
                config.store(server_config(
                    serving.clone(),
                    WebPkiClientVerifier::builder_with_provider(roots.into(), provider())
                        .build()?,
                )?);
                Ok(())
            })?;
            tasks.spawn("follows the client CA", following);
        }
        Ok(Self {
            config,
            client_names,
        })
    }

    pub async fn accept(&self, stream: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        let mut stream = TlsAcceptor::from(self.config.load_full())
            .accept(stream)
            .await?;
        stream.get_mut().1.set_buffer_limit(Some(UNSENT_BYTES));
        let presented = stream
            .get_ref()
            .1
            .peer_certificates()
            .and_then(<[_]>::first);
        if !self.client_names.is_empty()
            && !presented.is_some_and(|certificate| self.is_named(certificate))
        {
            return Err(io::Error::other(
                "the client's certificate has none of the accepted names",
            ));
        }
        Ok(stream)
    }

    /// A cluster's CA also signs its nodes and users, so the CA alone proves little.
    fn is_named(&self, certificate: &CertificateDer<'_>) -> bool {
        let Ok((_, certificate)) = X509Certificate::from_der(certificate) else {
            return false;
        };
        let common = certificate
            .subject()
            .iter_common_name()
            .filter_map(|name| name.as_str().ok());
        let alternative = certificate
            .subject_alternative_name()
            .ok()
            .flatten()
            .into_iter()
            .flat_map(|names| &names.value.general_names);
        let dns = alternative.filter_map(|name| {
            if let GeneralName::DNSName(name) = name {
                Some(*name)
            } else {
                None
            }
        });
        common
            .chain(dns)
            .any(|name| self.client_names.iter().any(|accepted| accepted == name))
    }
}

fn server_config(
    serving: Arc<Serving>,
    clients: Arc<dyn ClientCertVerifier>,
) -> Result<Arc<ServerConfig>> {
    let mut config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(clients)
        .with_cert_resolver(serving);
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config))
}
