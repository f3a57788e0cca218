//! Registry credentials from Docker configs, matched to images as the kubelet matches them.
//! This reader does not know of credential helpers, so a pull secret can never run one.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use serde::Deserialize;
use wildmatch::WildMatch;

use super::hosts::Located;
use super::image::canonical_host;

/// Each one tried is a request to the registry.
const MOST_TRIED: usize = 16;

#[derive(Clone, PartialEq, Eq)]
pub enum Credential {
    Password {
        username: String,
        password: String,
    },
    /// An `OAuth2` refresh token, as ACR issues.
    IdentityToken(String),
}

#[derive(Default)]
pub struct Keyring(Vec<Entry>);

struct Entry {
    host: String,
    path: String,
    credential: Credential,
}

#[derive(Deserialize)]
struct Auth {
    auth: Option<String>,
    username: Option<String>,
    password: Option<String>,
    identitytoken: Option<String>,
}

impl Keyring {
    /// Adds a `config.json`. One that cannot be read adds nothing.
    pub fn add_config(&mut self, json: &[u8]) {
        #[derive(Deserialize, Default)]
        struct Config {
            auths: BTreeMap<String, Auth>,
        }
        self.add(serde_json::from_slice::<Config>(json).unwrap_or_default().auths);
    }

    /// Adds a `.dockercfg`, which is the `auths` map alone.
    pub fn add_legacy_config(&mut self, json: &[u8]) {
        self.add(serde_json::from_slice(json).unwrap_or_default());
    }

    fn add(&mut self, auths: BTreeMap<String, Auth>) {
        for (key, auth) in auths {
            let (host, path) = split_key(&key);
            self.0.extend(auth.credential().map(|credential| Entry { host, path: path.into(), credential }));
        }
    }

    /// The most specific first, then in the order added.
    pub(super) fn matching(&self, image: &Located) -> Vec<Credential> {
        let mut entries: Vec<&Entry> = self
            .0
            .iter()
            .filter(|entry| host_matches(&entry.host, &image.host) && image.repository.starts_with(&entry.path))
            .collect();
        entries.sort_by_key(|entry| (entry.host.contains('*'), std::cmp::Reverse(entry.path.len())));
        entries.into_iter().take(MOST_TRIED).map(|entry| entry.credential.clone()).collect()
    }
}

impl Auth {
    fn credential(self) -> Option<Credential> {
        if let Some(token) = self.identitytoken.filter(|token| !token.is_empty()) {
            return Some(Credential::IdentityToken(token));
        }
        let Some(auth) = self.auth.filter(|auth| !auth.is_empty()) else {
            return Some(Credential::Password { username: self.username?, password: self.password? });
        };
        let decoded = BASE64_STANDARD_NO_PAD.decode(auth.replace(['\n', '\r', '='], "")).ok()?;
        let (username, password) = str::from_utf8(&decoded).ok()?.split_once(':')?;
        Some(Credential::Password { username: username.into(), password: password.into() })
    }
}

/// A config's key may be a host, a URL, or either with a repository's prefix.
pub(super) fn split_key(key: &str) -> (String, &str) {
    let key = key.strip_prefix("https://").or_else(|| key.strip_prefix("http://")).unwrap_or(key);
    let (host, path) = key.split_once('/').unwrap_or((key, ""));
    let path = path.strip_prefix("v1/").or_else(|| path.strip_prefix("v2/")).unwrap_or(path);
    (canonical_host(host.to_ascii_lowercase().trim_end_matches(":443")).into(), path)
}

/// `*` stands for one label or part of it. Ports must be equal.
fn host_matches(pattern: &str, host: &str) -> bool {
    let (pattern, pattern_port) = pattern.split_once(':').unwrap_or((pattern, ""));
    let (host, port) = host.split_once(':').unwrap_or((host, ""));
    pattern_port == port
        && pattern.split('.').count() == host.split('.').count()
        && pattern.split('.').zip(host.split('.')).all(|(pattern, label)| WildMatch::new(pattern).matches(label))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::registry::{Hosts, image::Image};

    fn users(keyring: &Keyring, image: &str) -> Vec<String> {
        let image = Hosts::default().locate(Image::parse(image).unwrap()).unwrap();
        let user = |credential| match credential {
            Credential::Password { username, .. } => username,
            Credential::IdentityToken(token) => token,
        };
        keyring.matching(&image).into_iter().map(user).collect()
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
        keyring.add_legacy_config(br#"{"http://r.example/v2/": {"username": "legacy", "password": "p"}}"#);
        keyring.add_config(b"not json");
        assert_eq!(users(&keyring, "nginx"), ["hub"]);
        assert_eq!(users(&keyring, "r.example/team/app"), ["path", "host", "legacy", "wild"]);
        assert_eq!(users(&keyring, "r.example/other"), ["host", "legacy", "wild"]);
        assert_eq!(users(&keyring, "r.example:5000/app"), ["port"]);
        assert_eq!(users(&keyring, "a.r.example/app"), [""; 0]);
        assert_eq!(users(&keyring, "r.example.org/app"), [""; 0]);
    }
}
