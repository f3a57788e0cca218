//! Which hosts a pod can make the injector contact. Pure: nothing here touches the network.

use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;

use url::{Host, Position, Url};

use super::failure::Failure;
use super::image::{DOCKER_HUB, Image, canonical_host};

/// `host`, `host:port` or `*.domain`.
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
    fn matches(&self, url: &Url) -> bool {
        let written = authority(url);
        let with_port = format!(
            "{}:{}",
            url.host_str().unwrap_or_default(),
            url.port_or_known_default().unwrap_or_default()
        );
        [written, &with_port]
            .into_iter()
            .any(|host| match self.0.strip_prefix('*') {
                Some(suffix) => host.ends_with(suffix),
                None => {
                    self.0 == canonical_host(host)
                        || (self.0 == DOCKER_HUB && host == "auth.docker.io")
                }
            })
    }
}

/// `host=URL`. The URL's path, if any, goes in front of repository names.
#[derive(Clone)]
pub struct Mirror {
    host: String,
    url: Url,
}

impl FromStr for Mirror {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let form = "expected HOST=URL, such as docker.io=https://mirror.example";
        let (host, url) = text.split_once('=').ok_or(form)?;
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && url.password().is_none()
        };
        Ok(Self {
            host: host.parse::<HostPattern>()?.0,
            url: Url::parse(url).ok().filter(is_plain).ok_or(form)?,
        })
    }
}

#[derive(Default)]
pub struct Hosts {
    pub mirrors: Vec<Mirror>,
    /// Spoken to in plain HTTP.
    pub insecure: Vec<HostPattern>,
    pub allowed: Vec<HostPattern>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// The administrator named the host, so any address will do.
    Named,
    /// Its name must not resolve to a loopback or link-local address.
    Guarded,
}

/// An image, and where to ask for it.
pub struct Located {
    pub origin: Url,
    /// The host that is asked, which is the one whose credentials apply.
    pub host: String,
    pub repository: String,
    pub version: String,
}

impl Hosts {
    pub fn locate(&self, image: Image) -> Result<Located, Failure> {
        let Image {
            host,
            mut repository,
            version,
        } = image;
        let origin = if let Some(mirror) = self.mirrors.iter().find(|mirror| mirror.host == host) {
            let mut prefix = mirror
                .url
                .path()
                .split('/')
                .filter(|segment| !segment.is_empty())
                .peekable();
            prefix.next_if_eq(&"v2");
            repository = prefix.chain([&*repository]).collect::<Vec<_>>().join("/");
            mirror.url.clone()
        } else {
            let api_host = if host == DOCKER_HUB {
                "registry-1.docker.io"
            } else {
                &host
            };
            let url = |scheme: &str| {
                Url::parse(&format!("{scheme}://{api_host}")).map_err(|_| Failure::BadName)
            };
            let plain = url("http")?;
            if any_matches(&self.insecure, &plain) {
                plain
            } else {
                url("https")?
            }
        };
        self.access(&origin).ok_or(Failure::HostNotAllowed(host))?;
        Ok(Located {
            host: canonical_host(authority(&origin)).into(),
            origin,
            repository,
            version,
        })
    }

    /// Judges every URL: registries, their redirects and their token services. `None` forbids it.
    pub fn access(&self, url: &Url) -> Option<Access> {
        if self
            .mirrors
            .iter()
            .any(|mirror| mirror.url.origin() == url.origin())
        {
            return Some(Access::Named);
        }
        let is_insecure = any_matches(&self.insecure, url);
        if !(url.scheme() == "https" || (url.scheme() == "http" && is_insecure)) {
            return None;
        }
        if !self.allowed.is_empty() {
            return any_matches(&self.allowed, url).then_some(Access::Named);
        }
        let is_local = match url.host()? {
            Host::Ipv4(address) => is_local(address.into()),
            Host::Ipv6(address) => is_local(address.into()),
            Host::Domain(name) => {
                name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
            }
        };
        if is_insecure {
            Some(Access::Named)
        } else {
            (!is_local).then_some(Access::Guarded)
        }
    }
}

/// This machine, or its link, where clouds serve instance credentials.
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

pub fn authority(url: &Url) -> &str {
    &url[Position::BeforeHost..Position::AfterPort]
}

fn any_matches(patterns: &[HostPattern], url: &Url) -> bool {
    patterns.iter().any(|pattern| pattern.matches(url))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts(allowed: &[&str], insecure: &[&str], mirrors: &[&str]) -> Hosts {
        let patterns = |list: &[&str]| list.iter().map(|host| host.parse().unwrap()).collect();
        Hosts {
            allowed: patterns(allowed),
            insecure: patterns(insecure),
            mirrors: mirrors
                .iter()
                .map(|mirror| mirror.parse().unwrap())
                .collect(),
        }
    }

    fn access(hosts: &Hosts, url: &str) -> Option<Access> {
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
            Some(Access::Guarded)
        );
        assert_eq!(
            access(&open, "https://192.0.2.7/v2/"),
            Some(Access::Guarded)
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
                Some(Access::Named)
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
            Some(Failure::HostNotAllowed("other.example".into()))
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
