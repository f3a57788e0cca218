//! Converts a private key for `?ssh-format=openssh`. Connect gives keys as PKCS#8, and 1Password
//! has two kinds of key: Ed25519 and RSA.

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use pkcs1::der::Decode;
use pkcs1::der::asn1::{AnyRef, OctetStringRef, UintRef};
use pkcs1::{ObjectIdentifier, RsaPrivateKeyRef};
use ssh_key::private::{Ed25519Keypair, KeypairData, RsaKeypair, RsaPrivateKey};
use ssh_key::public::RsaPublicKey;
use ssh_key::{LineEnding, Mpint, PrivateKey};

const ED25519: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.101.112");

/// Returns `None` if `pem` is not such a key. The same key always gives the same text, so a refresh
/// does not mistake it for a change.
pub fn to_openssh(pem: &[u8]) -> Option<Vec<u8>> {
    let block = pem::parse(pem).ok()?;
    let pair = match block.tag() {
        "OPENSSH PRIVATE KEY" => return Some(pem.into()),
        "PRIVATE KEY" => from_pkcs8(block.contents())?,
        "RSA PRIVATE KEY" => from_pkcs1(block.contents())?,
        _ => return None,
    };
    let key = PrivateKey::new(pair, "").ok()?;
    let text = key.to_openssh(LineEnding::LF).ok()?;
    Some(text.as_bytes().into())
}

/// Reads only as far as the private key. 1Password tags the public key that follows in a way that
/// PKCS#8 parsers refuse.
fn from_pkcs8(der: &[u8]) -> Option<KeypairData> {
    let fields = Vec::<AnyRef<'_>>::from_der(der).ok()?;
    let [_version, algorithm, key, ..] = fields[..] else {
        return None;
    };
    let (algorithm, _parameters) = ObjectIdentifier::from_der_partial(algorithm.value()).ok()?;
    match algorithm {
        ED25519 => {
            let seed = <&OctetStringRef>::from_der(key.value()).ok()?;
            from_ed25519_seed(seed.as_bytes())
        }
        pkcs1::ALGORITHM_OID => from_pkcs1(key.value()),
        _ => None,
    }
}

fn from_ed25519_seed(seed: &[u8]) -> Option<KeypairData> {
    let pair = Ed25519KeyPair::from_seed_unchecked(seed).ok()?;
    let seed_and_public_key = [seed, pair.public_key().as_ref()].concat();
    let pair = Ed25519Keypair::from_bytes(&seed_and_public_key.try_into().ok()?).ok()?;
    Some(pair.into())
}

fn from_pkcs1(der: &[u8]) -> Option<KeypairData> {
    let key = RsaPrivateKeyRef::from_der(der).ok()?;
    let public = RsaPublicKey::new(to_mpint(key.public_exponent)?, to_mpint(key.modulus)?).ok()?;
    let private = RsaPrivateKey::new(
        to_mpint(key.private_exponent)?,
        to_mpint(key.coefficient)?,
        to_mpint(key.prime1)?,
        to_mpint(key.prime2)?,
    )
    .ok()?;
    Some(RsaKeypair::new(public, private).ok()?.into())
}

fn to_mpint(number: UintRef<'_>) -> Option<Mpint> {
    Mpint::from_bytes(number.as_bytes()).ok()
}
