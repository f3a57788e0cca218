//! Says which certificates we accept from a server, such as a registry or Connect.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use x509_parser::prelude::{FromDer, X509Certificate};

use super::serving::crypto_provider;

/// Reads a PEM file, which must hold at least one usable CA certificate.
pub fn read_bundle(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let problem = format!("cannot read CA certificates from {}", path.display());
    let bundle: Vec<_> = CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .context(problem.clone())?;
    let (usable, _unusable) = RootCertStore::empty().add_parsable_certificates(bundle.clone());
    ensure!(usable > 0, "{problem}: it holds none");
    Ok(bundle)
}

/// Trusts `bundle`, the system's roots and Mozilla's roots.
pub fn client_config(bundle: Vec<CertificateDer<'static>>) -> anyhow::Result<ClientConfig> {
    // Our image has no CA files, so Mozilla's roots are built in.
    let mut roots = RootCertStore {
        roots: webpki_roots::TLS_SERVER_ROOTS.to_vec(),
    };
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots.add_parsable_certificates(bundle.clone());
    let by_chain =
        WebPkiServerVerifier::builder_with_provider(roots.into(), crypto_provider()).build()?;
    let builder = ClientConfig::builder_with_provider(crypto_provider())
        .with_safe_default_protocol_versions()?;
    Ok(builder
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(BundleVerifier { by_chain, bundle }))
        .with_no_client_auth())
}

/// Trusts the CAs in this PEM text, and no others.
pub fn client_config_for_only(bundle: &str) -> anyhow::Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(bundle.as_bytes()) {
        roots.add(certificate?)?;
    }
    Ok(ClientConfig::builder_with_provider(crypto_provider())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth())
}

/// Verifies chains as webpki does, and also accepts a server certificate that is itself in the
/// bundle.
///
/// `openssl req -x509` marks a self-signed certificate as a CA, and webpki refuses a CA certificate
/// from a server. containerd accepts such a certificate, so we do too, within its names and dates.
#[derive(Debug)]
struct BundleVerifier {
    by_chain: Arc<WebPkiServerVerifier>,
    bundle: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for BundleVerifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if !self.bundle.iter().any(|trusted| trusted == presented) {
            return self
                .by_chain
                .verify_server_cert(presented, intermediates, name, ocsp, now);
        }
        verify_server_name(&ParsedCertificate::try_from(presented)?, name)?;
        let (_, certificate) =
            X509Certificate::from_der(presented).map_err(|_| CertificateError::BadEncoding)?;
        if !certificate.validity().is_valid() {
            return Err(CertificateError::Expired.into());
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        presented: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.by_chain
            .verify_tls12_signature(message, presented, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        presented: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.by_chain
            .verify_tls13_signature(message, presented, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.by_chain.supported_verify_schemes()
    }
}
