//! The certificate that the server presents.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use arc_swap::ArcSwapOption;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use x509_parser::prelude::{FromDer, X509Certificate};
use x509_parser::time::ASN1Time;

/// A certificate chain with its matching key.
#[derive(Debug)]
pub struct Identity {
    key: Arc<CertifiedKey>,
    pub expires: SystemTime,
}

impl Identity {
    pub(super) fn new(
        chain: Vec<CertificateDer<'static>>,
        key: PrivateKeyDer<'static>,
    ) -> Result<Self> {
        let (_, leaf) =
            X509Certificate::from_der(chain.first().context("there is no certificate")?)?;
        let expires = system_time(leaf.validity().not_after);
        let key = CertifiedKey::from_der(chain, key, &provider())
            .context("the key does not fit the certificate")?;
        Ok(Self {
            key: Arc::new(key),
            expires,
        })
    }
}

/// The certificate that new connections get.
#[derive(Debug, Default)]
pub struct Serving(ArcSwapOption<Identity>);

impl Serving {
    pub fn set(&self, identity: Identity) {
        self.0.store(Some(Arc::new(identity)));
    }

    pub fn expires(&self) -> Option<SystemTime> {
        self.0.load().as_ref().map(|identity| identity.expires)
    }
}

impl ResolvesServerCert for Serving {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.load().as_ref().map(|identity| identity.key.clone())
    }
}

pub fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

pub(super) fn system_time(time: ASN1Time) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(time.timestamp().try_into().unwrap_or_default())
}
