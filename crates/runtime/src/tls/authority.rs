//! Our own certificate authorities, and the serving certificates that they sign.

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

use super::serving::{TlsIdentity, system_time};

/// A new certificate is dated back, so that a client whose clock is behind accepts it.
const BACKDATING: Duration = Duration::from_hours(1);
/// The common name of each CA that we generate starts with this text.
const NAME_PREFIX: &str = "op-injector CA";

/// A CA's certificate without its key, as a bundle holds it.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Root {
    der: CertificateDer<'static>,
    pub created: SystemTime,
    pub expires: SystemTime,
    /// True if op-injector generated the CA, as opposed to Helm, cert-manager or a person.
    pub is_ours: bool,
}

impl Root {
    fn from_der(der: CertificateDer<'static>) -> Result<Self> {
        let (_, parsed) = X509Certificate::from_der(&der)?;
        let created = system_time(parsed.validity().not_before) + BACKDATING;
        let expires = system_time(parsed.validity().not_after);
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

    /// The certificates in a PEM bundle, up to the first block that is not valid PEM.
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
        let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
        pem::encode_config(&pem::Pem::new("CERTIFICATE", &*self.der), config)
    }
}

/// A CA with its private key.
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
        params.not_before = (now - BACKDATING).into();
        params.not_after = (now + lifetime).into();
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

    /// Signs a serving certificate with a new key. The certificate never outlives this CA.
    pub fn issue(
        &self,
        names: &[String],
        now: SystemTime,
        lifetime: Duration,
    ) -> Result<TlsIdentity> {
        let key = KeyPair::generate()?;
        let mut params = CertificateParams::new(names)?;
        params
            .distinguished_name
            .push(DnType::CommonName, "op-injector");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        params.not_before = (now - BACKDATING).into();
        params.not_after = self.root.expires.min(now + lifetime).into();
        let issuer = Issuer::from_ca_cert_der(&self.root.der, &*self.key)?;
        let leaf = params.signed_by(&key, &issuer)?;
        TlsIdentity::new(vec![leaf.into()], key.into())
    }
}
