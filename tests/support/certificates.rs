//! Certificates for tests.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

pub struct Ca(CertifiedIssuer<'static, KeyPair>);

pub struct Pair {
    pub certificate: String,
    pub key: String,
}

impl Ca {
    pub fn new(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// The certificate is valid until the first day of `year`.
    pub fn issue(&self, name: &str, year: i32) -> Pair {
        let (mut params, key) = (
            CertificateParams::new([name.to_owned()]).unwrap(),
            KeyPair::generate().unwrap(),
        );
        params.not_after = rcgen::date_time_ymd(year, 1, 1);
        Pair {
            certificate: params.signed_by(&key, &self.0).unwrap().pem(),
            key: key.serialize_pem(),
        }
    }
}

/// The certificate is marked as a CA, as `openssl req -x509` marks it. It is valid until the first
/// day of `year`.
pub fn self_signed(name: &str, year: i32) -> Pair {
    let (mut params, key) = (
        CertificateParams::new([name.to_owned()]).unwrap(),
        KeyPair::generate().unwrap(),
    );
    (params.is_ca, params.not_after) = (
        IsCa::Ca(BasicConstraints::Unconstrained),
        rcgen::date_time_ymd(year, 1, 1),
    );
    Pair {
        certificate: params.self_signed(&key).unwrap().pem(),
        key: key.serialize_pem(),
    }
}

/// How the expiry of a certificate from [`Ca::issue`] shows in the metrics.
pub fn expiry_metric(year: i32) -> String {
    format!(
        "op_injector_certificate_expiry_timestamp_seconds {}\n",
        rcgen::date_time_ymd(year, 1, 1).unix_timestamp()
    )
}
