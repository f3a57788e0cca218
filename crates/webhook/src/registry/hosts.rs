//! Decides which hosts a pod can make the injector contact. Nothing here touches the network.

use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;

use url::{Host, Position, Url};

use super::error::LookupError;
use super::image::{DOCKER_HUB, Image, canonical_host};

/// A pattern is `host`, `host:port` or `*.domain`.
#[derive(Clone)]
pub struct HostPattern(String);

impl FromStr for HostPattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_ascii_lowercase();
        let host = text.strip_prefix("*.").unwrap_or(&text);
        if host.contains(['/', '@', '*', '?', '#'])
            || Url::parse(&format!("https://{host}")).is_err()
        {
            return Err("expected host, host:port or *.domain, with no scheme or path");
        }
        Ok(Self(canonical_host(&text).into()))
    }
}

impl HostPattern {
    /// A URL leaves out its scheme's default port, and a pattern may spell that port out.
    fn matches(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap_or_default();
        let port = url.port_or_known_default().unwrap_or_default();
        self.matches_host(authority(url)) || self.matches_host(&format!("{host}:{port}"))
    }

    fn matches_host(&self, host: &str) -> bool {
        if let Some(suffix) = self.0.strip_prefix('*') {
            return host.ends_with(suffix);
        }
        // Docker Hub cannot be used without its token service.
        self.0 == canonical_host(host) || (self.0 == DOCKER_HUB && host == "auth.docker.io")
    }
}

/// A mirror is written `host=URL`. The URL's path, if it has one, goes in front of repository
/// names.
#[derive(Clone)]
pub struct Mirror {
    host: String,
    url: Url,
}

impl FromStr for Mirror {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected HOST=URL, such as docker.io=https://mirror.example";
        let (host, url) = text.split_once('=').ok_or(EXPECTED)?;
        let HostPattern(host) = host.parse()?;
        let url = Url::parse(url).map_err(|_| EXPECTED)?;
        let has_credentials = !url.username().is_empty() || url.password().is_some();
        if has_credentials || !matches!(url.scheme(), "http" | "https") {
            return Err(EXPECTED);
        }
        Ok(Self { host, url })
    }
}

impl Mirror {
    /// The name under which the mirror serves `repository`.
    fn repository_for(&self, repository: &str) -> String {
        let mut segments: Vec<&str> = self.url.path().split('/').collect();
        segments.retain(|segment| !segment.is_empty());
        // Every request's path starts with `/v2/`, whether or not the mirror's URL does.
        if segments.first() == Some(&"v2") {
            segments.remove(0);
        }
        segments.push(repository);
        segments.join("/")
    }
}

/// The administrator's rules about registries.
#[derive(Default)]
pub struct Hosts {
    pub mirrors: Vec<Mirror>,
    /// These hosts are spoken to in plain HTTP.
    pub insecure: Vec<HostPattern>,
    /// If this list is not empty, only these hosts and the mirrors are contacted.
    pub allowed: Vec<HostPattern>,
}

/// The terms on which a host may be contacted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum HostAccess {
    /// The administrator named the host, so it may have any address.
    Named,
    /// The host's name must not resolve to a loopback or link-local address.
    Guarded,
}

/// An image, and where to ask for it.
pub struct LocatedImage {
    pub origin: Url,
    /// The host that is asked, whose credentials therefore apply. It may be a mirror.
    pub host: String,
    pub repository: String,
    pub version: String,
}

impl Hosts {
    pub fn locate(&self, image: Image) -> Result<LocatedImage, LookupError> {
        let mirror = self.mirrors.iter().find(|mirror| mirror.host == image.host);
        let (origin, repository) = match mirror {
            Some(mirror) => (mirror.url.clone(), mirror.repository_for(&image.repository)),
            None => (self.origin_of(&image.host)?, image.repository),
        };
        if self.access(&origin).is_none() {
            return Err(LookupError::HostNotAllowed(image.host));
        }
        Ok(LocatedImage {
            host: canonical_host(authority(&origin)).into(),
            origin,
            repository,
            version: image.version,
        })
    }

    fn origin_of(&self, host: &str) -> Result<Url, LookupError> {
        let api_host = match host {
            DOCKER_HUB => "registry-1.docker.io",
            other => other,
        };
        let plain = Url::parse(&format!("http://{api_host}")).map_err(|_| LookupError::BadName)?;
        if any_matches(&self.insecure, &plain) {
            return Ok(plain);
        }
        Url::parse(&format!("https://{api_host}")).map_err(|_| LookupError::BadName)
    }

    /// Judges the URL of a registry, a redirect or a token service. `None` forbids the request.
    pub(super) fn access(&self, url: &Url) -> Option<HostAccess> {
        let mut mirrors = self.mirrors.iter();
        if mirrors.any(|mirror| mirror.url.origin() == url.origin()) {
            return Some(HostAccess::Named);
        }
        let is_insecure = any_matches(&self.insecure, url);
        match url.scheme() {
            "https" => {}
            "http" if is_insecure => {}
            _ => return None,
        }
        if !self.allowed.is_empty() {
            return any_matches(&self.allowed, url).then_some(HostAccess::Named);
        }
        let host = url.host()?;
        if is_insecure {
            Some(HostAccess::Named)
        } else if is_local_host(&host) {
            None
        } else {
            Some(HostAccess::Guarded)
        }
    }
}

fn is_local_host(host: &Host<&str>) -> bool {
    match *host {
        Host::Ipv4(address) => is_local(address.into()),
        Host::Ipv6(address) => is_local(address.into()),
        Host::Domain(name) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
    }
}

/// Returns whether the address is this machine's, or on its link, where clouds serve credentials.
pub fn is_local(address: IpAddr) -> bool {
    const AWS_METADATA: Ipv6Addr = Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254);
    match address.to_canonical() {
        IpAddr::V4(address) => {
            address.is_loopback() || address.is_link_local() || address.octets()[0] == 0
        }
        IpAddr::V6(address) => {
            address.is_loopback()
                || address.is_unicast_link_local()
                || address.is_unspecified()
                || address == AWS_METADATA
        }
    }
}

/// The URL's host, followed by its port unless that is the scheme's default.
pub fn authority(url: &Url) -> &str {
    &url[Position::BeforeHost..Position::AfterPort]
}

fn any_matches(patterns: &[HostPattern], url: &Url) -> bool {
    patterns.iter().any(|pattern| pattern.matches(url))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_all<T: FromStr<Err = &'static str>>(texts: &[&str]) -> Vec<T> {
        texts.iter().map(|text| text.parse().unwrap()).collect()
    }

    fn hosts(allowed: &[&str], insecure: &[&str], mirrors: &[&str]) -> Hosts {
        Hosts {
            allowed: parse_all(allowed),
            insecure: parse_all(insecure),
            mirrors: parse_all(mirrors),
        }
    }

    fn access(hosts: &Hosts, url: &str) -> Option<HostAccess> {
        hosts.access(&url.parse().unwrap())
    }

    #[test]
    fn by_default_local_addresses_are_refused_in_every_spelling() {
        let open = Hosts::default();
        for host in [
            "127.0.0.1",
            "127.9.9.9:5000",
            "2130706433",
            "0x7f.1",
            "0.0.0.0",
            "localhost",
            "LOCALHOST.",
            "a.localhost",
            "169.254.1.2",
            "[::1]",
            "[::]",
            "[fe80::1]",
            "[::ffff:127.0.0.1]",
            "[::ffff:169.254.1.2]",
            "registry.example@127.0.0.1",
        ] {
            assert_eq!(
                access(&open, &format!("https://{host}/v2/")),
                None,
                "{host}"
            );
        }
        assert_eq!(
            access(&open, "https://registry.example/v2/"),
            Some(HostAccess::Guarded)
        );
        assert_eq!(
            access(&open, "https://192.0.2.7/v2/"),
            Some(HostAccess::Guarded)
        );
        assert_eq!(access(&open, "http://registry.example/v2/"), None);
        assert_eq!(access(&open, "file:///etc/passwd"), None);
    }

    #[test]
    fn naming_a_local_host_opens_that_port_only() {
        for named in [
            hosts(&["127.0.0.1:5000"], &[], &[]),
            hosts(&[], &["127.0.0.1:5000"], &[]),
            hosts(&[], &[], &["a.example=https://127.0.0.1:5000"]),
        ] {
            assert_eq!(
                access(&named, "https://127.0.0.1:5000/v2/"),
                Some(HostAccess::Named)
            );
            assert_eq!(access(&named, "https://127.0.0.1:6443/"), None);
        }
    }

    #[test]
    fn an_allow_list_admits_nothing_else() {
        let limited = hosts(
            &["docker.io", "*.cdn.example", "registry.example:443"],
            &["plain.example"],
            &[],
        );
        for host in [
            "registry-1.docker.io",
            "auth.docker.io",
            "eu.cdn.example",
            "registry.example",
        ] {
            assert!(
                access(&limited, &format!("https://{host}/")).is_some(),
                "{host}"
            );
        }
        for host in [
            "cdn.example",
            "evilcdn.example",
            "registry.example.evil.example",
            "registry.example:8443",
            "plain.example",
        ] {
            assert_eq!(
                access(&limited, &format!("https://{host}/")),
                None,
                "{host}"
            );
        }
        let refused = limited
            .locate(Image::parse("other.example/app").unwrap())
            .err();
        assert_eq!(
            refused,
            Some(LookupError::HostNotAllowed("other.example".into()))
        );
    }

    #[test]
    fn a_mirror_takes_the_place_of_its_host() {
        for url in [
            "https://mirror.example/hub",
            "https://mirror.example/v2/hub/",
        ] {
            let located = hosts(&[], &[], &[&format!("docker.io={url}")])
                .locate(Image::parse("nginx").unwrap())
                .unwrap();
            assert_eq!(
                [located.host, located.repository],
                ["mirror.example", "hub/library/nginx"]
            );
        }
    }
}
