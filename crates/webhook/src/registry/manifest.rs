//! From a tag or digest, through indexes and manifests, to the image's config.

use std::fmt::Write;
use std::sync::Arc;

use aws_lc_rs::digest::{self, SHA256, SHA512};
use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt};
use reqwest::Method;
use serde::Deserialize;

use super::cache::Known;
use super::failure::Failure;
use super::session::Session;
use op_core::pod::Entrypoint;
use op_core::syntax::is_digest;

const MOST_PLATFORMS: usize = 24;
/// Each is a pull to Docker Hub, and some registries allow one request a second.
const PLATFORMS_AT_ONCE: usize = 2;
const USUAL_ARCHITECTURES: [&str; 2] = ["amd64", "arm64"];
/// An index may hold one more level of indexes.
const DEEPEST_INDEX: u8 = 2;
/// Bounds the cache, with its number of entries.
const LARGEST_ENTRYPOINT: usize = 32 * 1024;

/// An index or a manifest, Docker's or OCI's.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    artifact_type: Option<String>,
    manifests: Option<Vec<Descriptor>>,
    config: Option<Descriptor>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Descriptor {
    digest: String,
    media_type: Option<String>,
    artifact_type: Option<String>,
    platform: Option<Platform>,
}

#[derive(Deserialize, Default, PartialEq)]
#[serde(default)]
struct Platform {
    os: String,
    architecture: String,
    variant: Option<String>,
}

impl Document {
    /// A signature or a lazy-loading index, say. Older tools mark one only by the type of its config.
    fn is_artifact(&self) -> bool {
        let config = self
            .config
            .as_ref()
            .and_then(|config| config.media_type.as_deref());
        [self.artifact_type.as_deref(), config]
            .into_iter()
            .any(is_other_than_image)
    }
}

fn is_other_than_image(media_type: Option<&str>) -> bool {
    const OF_IMAGES: [&str; 4] = [
        "application/vnd.oci.image.config.v1+json",
        "application/vnd.docker.container.image.v1+json",
        "application/octet-stream",
        "",
    ];
    media_type.is_some_and(|media_type| !OF_IMAGES.contains(&media_type))
}

#[derive(Deserialize)]
struct ImageConfig {
    os: Option<String>,
    config: Option<Process>,
}

#[derive(Deserialize, Default)]
#[serde(rename_all = "PascalCase")]
struct Process {
    entrypoint: Option<Vec<String>>,
    cmd: Option<Vec<String>>,
}

pub async fn entrypoint(
    session: &mut Session<'_>,
    architectures: &[String],
    before: Option<&Known>,
) -> Result<Known, Failure> {
    let version = &session.image.version;
    if let Some(before) = before {
        // Docker Hub does not count a HEAD as a pull.
        match session.request(Method::HEAD, "manifests", version).await {
            Ok(head)
                if head
                    .headers
                    .get("docker-content-digest")
                    .is_some_and(|digest| *digest == *before.digest) =>
            {
                return Ok(Known::new(before.digest.clone(), before.entrypoint.clone()));
            }
            Ok(_) | Err(Failure::BadReply | Failure::NotFound) => {}
            Err(failure) => return Err(failure),
        }
    }
    let (document, digest) = get::<Document>(session, "manifests", version).await?;
    let entrypoint = descend(session, document, architectures, DEEPEST_INDEX).await?;
    Ok(Known::new(digest, Arc::new(entrypoint)))
}

fn descend<'a>(
    session: &'a mut Session<'_>,
    document: Document,
    architectures: &'a [String],
    depth: u8,
) -> BoxFuture<'a, Result<Entrypoint, Failure>> {
    Box::pin(async move {
        let Some(entries) = document.manifests else {
            return from_config(session, &document.config.ok_or(Failure::BadReply)?.digest).await;
        };
        let depth = depth.checked_sub(1).ok_or(Failure::BadReply)?;
        let session = &*session;
        let platforms = futures::stream::iter(candidates(entries, architectures)?)
            .map(|digests| first_image(session.fork(), digests, architectures, depth));
        let found: Vec<Option<Entrypoint>> = platforms
            .buffer_unordered(PLATFORMS_AT_ONCE)
            .try_collect()
            .await?;
        let mut found: Vec<Entrypoint> = found.into_iter().flatten().collect();
        found.dedup();
        if found.len() > 1 {
            Err(Failure::Disagreement)
        } else {
            found.pop().ok_or(Failure::NotFound)
        }
    })
}

/// What a node of one platform would run. `None` if there is no image, as a mirror may hold only some platforms.
async fn first_image(
    mut session: Session<'_>,
    digests: Vec<String>,
    architectures: &[String],
    depth: u8,
) -> Result<Option<Entrypoint>, Failure> {
    for digest in digests {
        let found = match get::<Document>(&mut session, "manifests", checked(&digest)?).await {
            Ok((document, _)) if document.is_artifact() => continue,
            Ok((document, _)) => descend(&mut session, document, architectures, depth).await,
            Err(failure) => Err(failure),
        };
        if found != Err(Failure::NotFound) {
            return found.map(Some);
        }
    }
    Ok(None)
}

/// For each platform that a node might have, the digests of its entries. Attestations have the platform `unknown`.
fn candidates(
    entries: Vec<Descriptor>,
    architectures: &[String],
) -> Result<Vec<Vec<String>>, Failure> {
    let fit = |entry: &Descriptor| match &entry.platform {
        _ if is_other_than_image(entry.artifact_type.as_deref()) => None,
        Some(platform) if platform.os != "linux" => None,
        Some(platform) if architectures.contains(&platform.architecture) => Some(3),
        Some(platform) if USUAL_ARCHITECTURES.contains(&&*platform.architecture) => Some(2),
        Some(_) => Some(1),
        None => Some(0),
    };
    let best = entries
        .iter()
        .filter_map(fit)
        .max()
        .ok_or(Failure::NotLinux)?;
    let fitting: Vec<Descriptor> = entries
        .into_iter()
        .filter(|entry| fit(entry) == Some(best))
        .collect();
    if fitting.len() > MOST_PLATFORMS {
        return Err(Failure::TooLarge);
    }
    let mut platforms: Vec<(Option<Platform>, Vec<String>)> = Vec::new();
    for entry in fitting {
        match platforms
            .iter_mut()
            .find(|(platform, _)| platform.is_some() && *platform == entry.platform)
        {
            Some((_, digests)) => digests.push(entry.digest),
            None => platforms.push((entry.platform, vec![entry.digest])),
        }
    }
    Ok(platforms.into_iter().map(|(_, digests)| digests).collect())
}

async fn from_config(session: &mut Session<'_>, digest: &str) -> Result<Entrypoint, Failure> {
    let (image, _) = get::<ImageConfig>(session, "blobs", checked(digest)?).await?;
    if image.os.is_some_and(|os| !os.is_empty() && os != "linux") {
        return Err(Failure::NotLinux);
    }
    let process = image.config.unwrap_or_default();
    let (entrypoint, cmd) = (
        process.entrypoint.unwrap_or_default(),
        process.cmd.unwrap_or_default(),
    );
    let size: usize = entrypoint
        .iter()
        .chain(&cmd)
        .map(|word| word.len() + size_of::<String>())
        .sum();
    if size > LARGEST_ENTRYPOINT {
        Err(Failure::TooLarge)
    } else {
        Ok(Entrypoint { entrypoint, cmd })
    }
}

/// A digest from a reply becomes part of a URL.
fn checked(digest: &str) -> Result<&str, Failure> {
    if is_digest(digest) {
        Ok(digest)
    } else {
        Err(Failure::BadReply)
    }
}

/// The document and its digest. What was asked for by digest must have that digest.
async fn get<T: serde::de::DeserializeOwned>(
    session: &mut Session<'_>,
    kind: &str,
    version: &str,
) -> Result<(T, String), Failure> {
    let reply = session.request(Method::GET, kind, version).await?;
    let (mut digest, algorithm) = if version.starts_with("sha512:") {
        (String::from("sha512:"), &SHA512)
    } else {
        (String::from("sha256:"), &SHA256)
    };
    for byte in digest::digest(algorithm, &reply.body).as_ref() {
        write!(digest, "{byte:02x}").expect("a String accepts every write");
    }
    if is_digest(version) && digest != version {
        return Err(Failure::BadReply);
    }
    Ok((
        serde_json::from_slice(&reply.body).map_err(|_| Failure::BadReply)?,
        digest,
    ))
}
