//! Registry credentials from Docker configs, matched to images as the kubelet matches them.
//! This reader does not know of credential helpers, so a pull secret can never run one.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use serde_json::Value;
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

impl Keyring {
    /// Adds a `config.json`. One that cannot be read adds nothing.
    pub fn add_config(&mut self, json: &[u8]) {
        if let Some(auths) = field(&serde_json::from_slice(json).unwrap_or_default(), "auths") {
            self.add(auths);
        }
    }

    /// Adds a `.dockercfg`, which is the `auths` map alone.
    pub fn add_legacy_config(&mut self, json: &[u8]) {
        self.add(&serde_json::from_slice(json).unwrap_or_default());
    }

    fn add(&mut self, auths: &Value) {
        for (key, entry) in auths.as_object().into_iter().flatten() {
            let (host, path) = split_key(key);
            self.0.extend(credential(entry).map(|credential| Entry {
                host,
                path: path.into(),
                credential,
            }));
        }
    }

    /// The most specific first, then in the order added.
    pub(super) fn matching(&self, image: &Located) -> Vec<Credential> {
        let mut entries: Vec<&Entry> = self
            .0
            .iter()
            .filter(|entry| {
                host_matches(&entry.host, &image.host) && image.repository.starts_with(&entry.path)
            })
            .collect();
        entries.sort_by_key(|entry| {
            (
                entry.host.contains('*'),
                std::cmp::Reverse(entry.path.len()),
            )
        });
        entries
            .into_iter()
            .take(MOST_TRIED)
            .map(|entry| entry.credential.clone())
            .collect()
    }
}

/// Go's JSON reader, and so the kubelet, ignores the case of a field's name, and lets the last one win.
fn field<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    object
        .as_object()?
        .iter()
        .rfind(|(key, _)| key.eq_ignore_ascii_case(name))
        .map(|(_, value)| value)
}

fn credential(entry: &Value) -> Option<Credential> {
    let text = |name: &str| field(entry, name)?.as_str().filter(|text| !text.is_empty());
    if let Some(token) = text("identitytoken") {
        return Some(Credential::IdentityToken(token.into()));
    }
    let password = |username: &str, password: &str| Credential::Password {
        username: username.into(),
        password: password.into(),
    };
    let Some(auth) = text("auth") else {
        let (name, secret) = (text("username"), text("password"));
        return name
            .or(secret)
            .map(|_| password(name.unwrap_or_default(), secret.unwrap_or_default()));
    };
    let decoded = BASE64_STANDARD_NO_PAD
        .decode(auth.replace(['\n', '\r', '='], ""))
        .ok()?;
    str::from_utf8(&decoded)
        .ok()?
        .split_once(':')
        .map(|(name, secret)| password(name, secret))
}

/// A config's key may be a host, a URL, or either with a repository's prefix.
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
    // A URL's host, which this is compared with, leaves out its scheme's own port.
    let host = host
        .strip_suffix(":443")
        .or_else(|| host.strip_suffix(":80"))
        .unwrap_or(host);
    (canonical_host(&host.to_ascii_lowercase()).into(), path)
}

/// `*` stands for one label or part of it. Ports must be equal.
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
