//! The certificate that the server presents, and the metrics about it.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use arc_swap::ArcSwapOption;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use x509_parser::prelude::{FromDer, X509Certificate};
use x509_parser::time::ASN1Time;

use crate::metrics::{register, set_gauge};

/// A certificate chain with its private key.
#[derive(Debug)]
pub struct TlsIdentity {
    key: Arc<CertifiedKey>,
    expires: SystemTime,
}

impl TlsIdentity {
    pub(super) fn new(
        chain: Vec<CertificateDer<'static>>,
        key: PrivateKeyDer<'static>,
    ) -> Result<Self> {
        let leaf = chain.first().context("there is no certificate")?;
        let (_, leaf) = X509Certificate::from_der(leaf)?;
        let expires = system_time(leaf.validity().not_after);
        let key = CertifiedKey::from_der(chain, key, &crypto_provider())
            .context("the key does not fit the certificate")?;
        Ok(Self {
            key: Arc::new(key),
            expires,
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct CertificateMetrics {
    expiry: Gauge,
    errors: Counter,
}

impl CertificateMetrics {
    pub fn register(registry: &mut Registry) -> Self {
        Self {
            expiry: register(
                registry,
                "certificate_expiry_timestamp_seconds",
                "When the serving certificate expires",
            ),
            errors: register(
                registry,
                "certificate_errors",
                "Failed attempts to load, renew or publish certificates",
            ),
        }
    }
}

/// The identity that new connections get. Until an identity is set, every handshake fails.
#[derive(Debug)]
pub struct ServingCertificate {
    identity: ArcSwapOption<TlsIdentity>,
    metrics: CertificateMetrics,
}

impl ServingCertificate {
    pub fn new(metrics: CertificateMetrics) -> Arc<Self> {
        Arc::new(Self {
            identity: ArcSwapOption::empty(),
            metrics,
        })
    }

    pub fn set(&self, identity: TlsIdentity) {
        let expiry = identity.expires.duration_since(SystemTime::UNIX_EPOCH);
        set_gauge(&self.metrics.expiry, expiry.unwrap_or_default().as_secs());
        self.identity.store(Some(Arc::new(identity)));
    }

    pub(crate) fn is_valid(&self) -> bool {
        match &*self.identity.load() {
            Some(identity) => identity.expires >= SystemTime::now(),
            None => false,
        }
    }

    pub(super) fn error_counter(&self) -> Counter {
        self.metrics.errors.clone()
    }
}

impl ResolvesServerCert for ServingCertificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let identity = self.identity.load_full()?;
        Some(identity.key.clone())
    }
}

pub(super) fn crypto_provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

/// A time before 1970 becomes the start of 1970.
pub(super) fn system_time(time: ASN1Time) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(time.timestamp().try_into().unwrap_or_default())
}
