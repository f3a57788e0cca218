//! The format of the Secret that holds the CAs. Later releases must go on reading version 1.

use serde::{Deserialize, Serialize};

use super::authority::Authority;

/// The Secret's only key.
pub const KEY: &str = "authorities.json";
const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct StoredAuthorities {
    version: u64,
    authorities: Vec<PemPair>,
}

#[derive(Serialize, Deserialize)]
struct PemPair {
    certificate: String,
    key: String,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the CA Secret has format version {0}, from a later release; upgrade, or delete the Secret"
)]
pub struct LaterCaFormat(u64);

/// Returns the CAs, oldest first. Corrupt entries are left out, so that the caller replaces them.
/// A later format is an error, because an older replica must not overwrite a newer one's CAs.
pub fn decode(json: &[u8]) -> Result<Vec<Authority>, LaterCaFormat> {
    let document: serde_json::Value = serde_json::from_slice(json).unwrap_or_default();
    if let Some(version) = document["version"].as_u64()
        && version > VERSION
    {
        return Err(LaterCaFormat(version));
    }
    let Ok(stored) = StoredAuthorities::deserialize(document) else {
        return Ok(Vec::new());
    };
    Ok(stored
        .authorities
        .iter()
        .filter_map(|pair| Authority::from_pem(&pair.certificate, &pair.key).ok())
        .collect())
}

pub fn encode(authorities: &[Authority]) -> Vec<u8> {
    let pairs = authorities.iter().map(|authority| PemPair {
        certificate: authority.root.pem(),
        key: authority.key_pem(),
    });
    let stored = StoredAuthorities {
        version: VERSION,
        authorities: pairs.collect(),
    };
    serde_json::to_vec(&stored).expect("strings can be written as JSON")
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;

    #[test]
    fn a_secret_of_version_1_opens_and_signs() {
        let authorities =
            decode(include_bytes!("../../../../tests/stored/ca-secret-v1.json")).unwrap();
        assert_eq!(authorities.len(), 1);
        assert!(authorities[0].root.is_ours);
        assert_eq!(
            humantime::format_rfc3339(authorities[0].root.expires).to_string(),
            "2020-01-02T00:00:00Z"
        );
        authorities[0]
            .issue(
                &["a.example".into()],
                authorities[0].root.created,
                Duration::from_mins(1),
            )
            .unwrap();
    }

    #[test]
    fn corrupt_entries_are_left_out_and_later_formats_refused() {
        let [one, other] = [(); 2]
            .map(|()| Authority::generate(SystemTime::now(), Duration::from_mins(2)).unwrap());
        let mut stored: serde_json::Value =
            serde_json::from_slice(&encode(&[one, other.clone()])).unwrap();
        stored["authorities"][0]["key"] = other.key_pem().into();
        let kept = decode(stored.to_string().as_bytes()).unwrap();
        assert_eq!(
            kept.into_iter()
                .map(|authority| authority.root)
                .collect::<Vec<_>>(),
            [other.root]
        );
        for corrupt in [
            &b""[..],
            b"\xff",
            b"[]",
            br#"{"version": 1, "authorities": 3}"#,
        ] {
            assert!(decode(corrupt).unwrap().is_empty());
        }
        assert!(decode(br#"{"version": 2}"#).is_err());
    }
}
