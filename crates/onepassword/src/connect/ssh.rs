//! `?ssh-format=openssh`. Connect gives a private key as PKCS#8, and 1Password has Ed25519 and RSA keys.

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use pkcs1::der::Decode;
use pkcs1::der::asn1::{AnyRef, OctetStringRef, UintRef};
use pkcs1::{ObjectIdentifier, RsaPrivateKeyRef};
use ssh_key::private::{Ed25519Keypair, KeypairData, RsaKeypair, RsaPrivateKey};
use ssh_key::public::RsaPublicKey;
use ssh_key::{LineEnding, Mpint, PrivateKey};

const ED25519: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.101.112");

/// `None` if `text` is no such key. The same key always gives the same text.
pub fn to_openssh(text: &[u8]) -> Option<Vec<u8>> {
    let block = pem::parse(text).ok()?;
    let pair = match block.tag() {
        "OPENSSH PRIVATE KEY" => return Some(text.into()),
        "PRIVATE KEY" => from_pkcs8(block.contents())?,
        "RSA PRIVATE KEY" => rsa(block.contents())?,
        _ => return None,
    };
    Some(
        PrivateKey::new(pair, "")
            .ok()?
            .to_openssh(LineEnding::LF)
            .ok()?
            .as_bytes()
            .into(),
    )
}

/// Reads only as far as the private key. 1Password tags the public key after it in a way that PKCS#8 parsers refuse.
fn from_pkcs8(der: &[u8]) -> Option<KeypairData> {
    let fields = Vec::<AnyRef<'_>>::from_der(der).ok()?;
    let [_version, algorithm, key, ..] = fields[..] else {
        return None;
    };
    match ObjectIdentifier::from_der_partial(algorithm.value())
        .ok()?
        .0
    {
        ED25519 => ed25519(<&OctetStringRef>::from_der(key.value()).ok()?.as_bytes()),
        pkcs1::ALGORITHM_OID => rsa(key.value()),
        _ => None,
    }
}

fn ed25519(seed: &[u8]) -> Option<KeypairData> {
    let pair = Ed25519KeyPair::from_seed_unchecked(seed).ok()?;
    let both = [seed, pair.public_key().as_ref()].concat();
    Some(
        Ed25519Keypair::from_bytes(&both.try_into().ok()?)
            .ok()?
            .into(),
    )
}

fn rsa(der: &[u8]) -> Option<KeypairData> {
    let key = RsaPrivateKeyRef::from_der(der).ok()?;
    let number = |value: UintRef<'_>| Mpint::from_bytes(value.as_bytes()).ok();
    let public = RsaPublicKey::new(number(key.public_exponent)?, number(key.modulus)?).ok()?;
    let [d, iqmp, p, q] = [
        key.private_exponent,
        key.coefficient,
        key.prime1,
        key.prime2,
    ]
    .map(number);
    Some(
        RsaKeypair::new(public, RsaPrivateKey::new(d?, iqmp?, p?, q?).ok()?)
            .ok()?
            .into(),
    )
}
