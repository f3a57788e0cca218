//! Registry credentials from Docker configs, matched to images as the kubelet matches them.
//!
//! This reader ignores credential helpers, so a pod's pull secret can never make us run a program.

use std::cmp::Reverse;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use serde_json::Value;
use wildmatch::WildMatch;

use super::hosts::LocatedImage;
use super::image::canonical_host;

/// Each credential that is tried costs a request to the registry.
const MAX_CREDENTIALS_PER_IMAGE: usize = 16;

#[derive(Clone, PartialEq, Eq)]
pub enum RegistryCredential {
    Password {
        username: String,
        password: String,
    },
    /// An `OAuth2` refresh token, such as Azure's registry issues.
    IdentityToken(String),
}

#[derive(Default)]
pub struct Keyring(Vec<KeyringEntry>);

struct KeyringEntry {
    host_pattern: String,
    repository_prefix: String,
    credential: RegistryCredential,
}

impl Keyring {
    /// Adds the entries of a `config.json`. A config that cannot be read adds nothing.
    pub fn add_config(&mut self, json: &[u8]) {
        let config: Value = serde_json::from_slice(json).unwrap_or_default();
        if let Some(auths) = field(&config, "auths") {
            self.add_auths(auths);
        }
    }

    /// Adds the entries of a `.dockercfg`, which holds only the map that `config.json` calls
    /// `auths`.
    pub(crate) fn add_legacy_config(&mut self, json: &[u8]) {
        self.add_auths(&serde_json::from_slice(json).unwrap_or_default());
    }

    fn add_auths(&mut self, auths: &Value) {
        let Some(auths) = auths.as_object() else {
            return;
        };
        for (key, entry) in auths {
            if let Some(credential) = read_credential(entry) {
                let (host, path) = split_key(key);
                self.0.push(KeyringEntry {
                    host_pattern: host,
                    repository_prefix: path.into(),
                    credential,
                });
            }
        }
    }

    /// Returns the most specific credentials first. Equal ones keep the order in which they came.
    pub(super) fn matching(&self, image: &LocatedImage) -> Vec<RegistryCredential> {
        let mut entries: Vec<_> = self.0.iter().filter(|entry| entry.matches(image)).collect();
        entries.sort_by_key(|entry| {
            let has_wildcard = entry.host_pattern.contains('*');
            (has_wildcard, Reverse(entry.repository_prefix.len()))
        });
        entries
            .into_iter()
            .take(MAX_CREDENTIALS_PER_IMAGE)
            .map(|entry| entry.credential.clone())
            .collect()
    }
}

impl KeyringEntry {
    fn matches(&self, image: &LocatedImage) -> bool {
        host_matches(&self.host_pattern, &image.host)
            && image.repository.starts_with(&self.repository_prefix)
    }
}

/// The kubelet's JSON reader ignores the case of a field's name, and lets the last such field win.
fn field<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    let mut fields = object.as_object()?.iter();
    let (_, value) = fields.rfind(|(key, _)| key.eq_ignore_ascii_case(name))?;
    Some(value)
}

/// An empty string counts as a missing field.
fn text_field<'a>(object: &'a Value, name: &str) -> Option<&'a str> {
    let text = field(object, name)?.as_str();
    text.filter(|text| !text.is_empty())
}

fn read_credential(entry: &Value) -> Option<RegistryCredential> {
    if let Some(token) = text_field(entry, "identitytoken") {
        return Some(RegistryCredential::IdentityToken(token.into()));
    }
    if let Some(auth) = text_field(entry, "auth") {
        return decode_auth(auth);
    }
    match (text_field(entry, "username"), text_field(entry, "password")) {
        (None, None) => None,
        (username, password) => Some(RegistryCredential::Password {
            username: username.unwrap_or_default().into(),
            password: password.unwrap_or_default().into(),
        }),
    }
}

/// Reads `username:password` in base64, with or without padding and line breaks.
fn decode_auth(auth: &str) -> Option<RegistryCredential> {
    let unpadded = auth.replace(['\n', '\r', '='], "");
    let decoded = BASE64_STANDARD_NO_PAD.decode(unpadded).ok()?;
    let (username, password) = str::from_utf8(&decoded).ok()?.split_once(':')?;
    Some(RegistryCredential::Password {
        username: username.into(),
        password: password.into(),
    })
}

/// Splits a key of a Docker config into its host and its repository prefix. The key may be a host
/// or a URL, and the prefix may be empty.
pub(super) fn split_key(key: &str) -> (String, &str) {
    let key = key
        .strip_prefix("https://")
        .or_else(|| key.strip_prefix("http://"))
        .unwrap_or(key);
    let (host, path) = key.split_once('/').unwrap_or((key, ""));
    let path = path
        .strip_prefix("v1/")
        .or_else(|| path.strip_prefix("v2/"))
        .unwrap_or(path);
    // The host is compared with that of a URL, which leaves out its scheme's default port.
    let host = host
        .strip_suffix(":443")
        .or_else(|| host.strip_suffix(":80"))
        .unwrap_or(host);
    (canonical_host(&host.to_ascii_lowercase()).into(), path)
}

/// In the pattern, `*` stands for one label or a part of one. The ports must be equal.
fn host_matches(pattern: &str, host: &str) -> bool {
    let (pattern, pattern_port) = pattern.split_once(':').unwrap_or((pattern, ""));
    let (host, port) = host.split_once(':').unwrap_or((host, ""));
    pattern_port == port
        && pattern.split('.').count() == host.split('.').count()
        && pattern
            .split('.')
            .zip(host.split('.'))
            .all(|(pattern, label)| WildMatch::new(pattern).matches(label))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::registry::{Hosts, image::Image};

    fn users(keyring: &Keyring, image: &str) -> Vec<String> {
        let image = Hosts::default()
            .locate(Image::parse(image).unwrap())
            .unwrap();
        keyring.matching(&image).into_iter().map(user).collect()
    }

    fn user(credential: RegistryCredential) -> String {
        match credential {
            RegistryCredential::Password { username, .. } => username,
            RegistryCredential::IdentityToken(token) => token,
        }
    }

    #[test]
    fn entries_match_as_in_the_kubelet() {
        let mut keyring = Keyring::default();
        keyring.add_config(
            br#"{"auths": {
                "https://index.docker.io/v1/": {"auth": "aHViOnA6dw=="},
                "*.example": {"username": "wild", "password": "p"},
                "r.example": {"username": "host", "password": "p"},
                "r.example/team": {"identitytoken": "path"},
                "r.example:5000": {"username": "port", "password": "p"},
                "empty.example": {}
            }}"#,
        );
        keyring.add_legacy_config(
            br#"{"http://r.example/v2/": {"username": "legacy", "password": "p"}}"#,
        );
        keyring.add_config(b"not json");
        assert_eq!(users(&keyring, "nginx"), ["hub"]);
        assert_eq!(
            users(&keyring, "r.example/team/app"),
            ["path", "host", "legacy", "wild"]
        );
        assert_eq!(
            users(&keyring, "r.example/other"),
            ["host", "legacy", "wild"]
        );
        assert_eq!(users(&keyring, "r.example:5000/app"), ["port"]);
        assert_eq!(users(&keyring, "a.r.example/app"), [""; 0]);
        assert_eq!(users(&keyring, "r.example.org/app"), [""; 0]);
    }

    #[test]
    fn entries_are_read_as_in_the_kubelet() {
        let mut keyring = Keyring::default();
        keyring.add_config(
            br#"{"Auths": {
                "null.example": null,
                "case.example": {"Username": "case", "Password": "p", "auth": null},
                "bare.example": {"username": "bare"},
                "plain.example:80": {"username": "plain", "password": "p"}
            }}"#,
        );
        assert_eq!(users(&keyring, "case.example/app"), ["case"]);
        assert_eq!(users(&keyring, "bare.example/app"), ["bare"]);
        let hosts = Hosts {
            insecure: vec!["plain.example:80".parse().unwrap()],
            ..Hosts::default()
        };
        let plain = hosts
            .locate(Image::parse("plain.example:80/app").unwrap())
            .unwrap();
        assert_eq!(keyring.matching(&plain).len(), 1);
    }
}
