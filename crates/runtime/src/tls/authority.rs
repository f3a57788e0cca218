//! Our own certificate authorities, and the leaves that they sign.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PublicKeyData,
};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use x509_parser::prelude::{FromDer, X509Certificate};

use super::identity::{Identity, system_time};

/// So that an API server whose clock is behind accepts a new certificate.
const BACKDATING: Duration = Duration::from_hours(1);
const NAME_PREFIX: &str = "op-injector CA";

/// A certificate as a `caBundle` holds it.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Root {
    der: CertificateDer<'static>,
    pub created: SystemTime,
    pub expires: SystemTime,
    pub is_ours: bool,
}

impl Root {
    fn from_der(der: CertificateDer<'static>) -> Result<Self> {
        let (_, parsed) = X509Certificate::from_der(&der)?;
        let (created, expires) = (
            system_time(parsed.validity().not_before) + BACKDATING,
            system_time(parsed.validity().not_after),
        );
        let is_ours = parsed.subject().iter_common_name().any(|name| {
            name.as_str()
                .is_ok_and(|name| name.starts_with(NAME_PREFIX))
        });
        Ok(Self {
            der,
            created,
            expires,
            is_ours,
        })
    }

    /// The certificates in `bundle`, as far as it can be read.
    pub fn all_in(bundle: &[u8]) -> Vec<Self> {
        CertificateDer::pem_slice_iter(bundle)
            .map_while(Result::ok)
            .filter_map(|der| Self::from_der(der).ok())
            .collect()
    }

    pub fn lifetime(&self) -> Duration {
        self.expires
            .duration_since(self.created)
            .unwrap_or_default()
    }

    pub fn pem(&self) -> String {
        pem::encode_config(
            &pem::Pem::new("CERTIFICATE", &*self.der),
            pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF),
        )
    }
}

#[derive(Clone)]
pub struct Authority {
    pub root: Root,
    key: Arc<KeyPair>,
}

impl Authority {
    pub fn generate(now: SystemTime, lifetime: Duration) -> Result<Self> {
        let key = KeyPair::generate()?;
        let mut params = CertificateParams::default();
        params.distinguished_name.push(
            DnType::CommonName,
            format!("{NAME_PREFIX} {}", humantime::format_rfc3339_millis(now)),
        );
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        (params.not_before, params.not_after) =
            ((now - BACKDATING).into(), (now + lifetime).into());
        Ok(Self {
            root: Root::from_der(params.self_signed(&key)?.into())?,
            key: Arc::new(key),
        })
    }

    pub(super) fn from_pem(certificate: &str, key: &str) -> Result<Self> {
        let root = Root::from_der(CertificateDer::from_pem_slice(certificate.as_bytes())?)?;
        let key = KeyPair::from_pem(key)?;
        let (_, parsed) = X509Certificate::from_der(&root.der)?;
        ensure!(
            parsed.is_ca() && parsed.public_key().raw == key.subject_public_key_info(),
            "the key does not fit the CA"
        );
        Ok(Self {
            root,
            key: Arc::new(key),
        })
    }

    pub(super) fn key_pem(&self) -> String {
        self.key.serialize_pem()
    }

    /// A leaf with a fresh key, which never outlives this authority.
    pub fn issue(&self, names: &[String], now: SystemTime, lifetime: Duration) -> Result<Identity> {
        let key = KeyPair::generate()?;
        let mut params = CertificateParams::new(names)?;
        params
            .distinguished_name
            .push(DnType::CommonName, "op-injector");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        (params.not_before, params.not_after) = (
            (now - BACKDATING).into(),
            self.root.expires.min(now + lifetime).into(),
        );
        let leaf =
            params.signed_by(&key, &Issuer::from_ca_cert_der(&self.root.der, &*self.key)?)?;
        Identity::new(vec![leaf.into()], key.into())
    }
}
