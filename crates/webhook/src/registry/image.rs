//! Image names, read as container runtimes read them.

use op_core::syntax::{is_digest, is_image_tag};

pub const DOCKER_HUB: &str = "docker.io";

/// Every part is safe to put in a URL.
#[derive(Debug, PartialEq, Eq)]
pub struct Image {
    /// With its port, if it has one.
    pub host: String,
    pub repository: String,
    /// The digest if the name has one, else the tag.
    pub version: String,
}

impl Image {
    pub fn parse(name: &str) -> Option<Self> {
        let (name, digest) = name
            .split_once('@')
            .map_or((name, None), |(name, digest)| (name, Some(digest)));
        let (name, tag) = name
            .rsplit_once(':')
            .filter(|(_, tag)| !tag.contains('/'))
            .unwrap_or((name, "latest"));
        let is_host = |first: &str| {
            first == "localhost"
                || first.contains(|c: char| c == '.' || c == ':' || c.is_ascii_uppercase())
        };
        let (host, path) = name
            .split_once('/')
            .filter(|(first, _)| is_host(first))
            .unwrap_or((DOCKER_HUB, name));
        let is_valid = name.len() <= 255
            && is_image_tag(tag)
            && digest.is_none_or(is_digest)
            && host
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-.:[]".contains(&byte))
            && url::Url::parse(&format!("https://{host}")).is_ok()
            && path.split('/').all(is_path_component);
        let host = canonical_host(&host.to_ascii_lowercase()).to_owned();
        let repository = if host == DOCKER_HUB && !path.contains('/') {
            format!("library/{path}")
        } else {
            path.into()
        };
        is_valid.then(|| Self {
            host,
            repository,
            version: digest.unwrap_or(tag).into(),
        })
    }
}

/// Docker Hub goes by several names.
pub fn canonical_host(host: &str) -> &str {
    if matches!(host, "index.docker.io" | "registry-1.docker.io") {
        DOCKER_HUB
    } else {
        host
    }
}

fn is_path_component(component: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    component.starts_with(is_plain)
        && component.ends_with(is_plain)
        && component.chars().all(|c| is_plain(c) || "._-".contains(c))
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
