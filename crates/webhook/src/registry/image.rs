//! Image names, read as container runtimes read them.

use op_core::syntax::{is_digest, is_image_tag};

pub const DOCKER_HUB: &str = "docker.io";
/// The limit for a name without its tag and digest.
const MAX_NAME_BYTES: usize = 255;

/// Every part is safe to put in a URL.
#[derive(Debug, PartialEq, Eq)]
pub struct Image {
    /// The host includes the port, if the name has one.
    pub host: String,
    pub repository: String,
    /// This is the digest if the name has one, and otherwise the tag.
    pub version: String,
}

impl Image {
    /// Reads `[host/]path[:tag][@digest]`.
    pub fn parse(text: &str) -> Option<Self> {
        let (tagged, digest) = match text.split_once('@') {
            Some((tagged, digest)) => (tagged, Some(digest)),
            None => (text, None),
        };
        let (name, tag) = match tagged.rsplit_once(':') {
            // A colon in front of a slash starts a port.
            Some((name, tag)) if !tag.contains('/') => (name, tag),
            _ => (tagged, "latest"),
        };
        let (host, path) = match name.split_once('/') {
            Some((first, path)) if looks_like_host(first) => (first, path),
            _ => (DOCKER_HUB, name),
        };
        let is_valid = name.len() <= MAX_NAME_BYTES
            && is_image_tag(tag)
            && digest.is_none_or(is_digest)
            && is_valid_host(host)
            && path.split('/').all(is_path_component);
        if !is_valid {
            return None;
        }
        let host = canonical_host(&host.to_ascii_lowercase()).to_owned();
        let repository = if host == DOCKER_HUB && !path.contains('/') {
            format!("library/{path}")
        } else {
            path.into()
        };
        Some(Self {
            host,
            repository,
            version: digest.unwrap_or(tag).into(),
        })
    }
}

/// Gives Docker Hub a single name, where it goes by several.
pub(super) fn canonical_host(host: &str) -> &str {
    match host {
        "index.docker.io" | "registry-1.docker.io" => DOCKER_HUB,
        other => other,
    }
}

/// This is how runtimes tell `registry.example/app` from Docker Hub's `team/app`.
fn looks_like_host(first_component: &str) -> bool {
    first_component == "localhost"
        || first_component.contains(|c: char| c == '.' || c == ':' || c.is_ascii_uppercase())
}

fn is_valid_host(host: &str) -> bool {
    let has_only_host_characters = host
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-.:[]".contains(&byte));
    has_only_host_characters && url::Url::parse(&format!("https://{host}")).is_ok()
}

fn is_path_component(component: &str) -> bool {
    component.starts_with(is_lowercase_or_digit)
        && component.ends_with(is_lowercase_or_digit)
        && component
            .chars()
            .all(|c| is_lowercase_or_digit(c) || "._-".contains(c))
}

fn is_lowercase_or_digit(c: char) -> bool {
    c.is_ascii_lowercase() || c.is_ascii_digit()
}

#[cfg(test)]
mod tests {
    use super::Image;

    #[test]
    fn names_are_completed_as_runtimes_do() {
        let digest = format!("sha256:{}", "a".repeat(64));
        for (name, expected) in [
            ("nginx", ["docker.io", "library/nginx", "latest"]),
            ("team/app:1.2", ["docker.io", "team/app", "1.2"]),
            (
                "index.docker.io/nginx",
                ["docker.io", "library/nginx", "latest"],
            ),
            ("localhost/app", ["localhost", "app", "latest"]),
            (
                "registry.example:5000/a/b",
                ["registry.example:5000", "a/b", "latest"],
            ),
            ("[::1]:5000/app:v1", ["[::1]:5000", "app", "v1"]),
            (
                &format!("app:v1@{digest}"),
                ["docker.io", "library/app", &digest],
            ),
        ] {
            let image = Image::parse(name).expect(name);
            assert_eq!([&*image.host, &image.repository, &image.version], expected);
        }
    }

    #[test]
    fn nothing_that_could_change_a_url_is_a_name() {
        for name in [
            "",
            "App",
            "a/../b",
            "a//b",
            "a?x=1",
            "a:b c",
            "a@sha256:00",
            "u:p@h.example/a",
            "h.example#/a",
            "h.example/a%2f",
            "a:../x",
        ] {
            assert_eq!(Image::parse(name), None, "{name}");
        }
    }
}
