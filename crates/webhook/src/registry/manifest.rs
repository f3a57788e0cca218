//! Finds an entrypoint: from a tag or digest, through indexes and manifests, to the image's config.

use std::fmt::Write;
use std::sync::Arc;

use aws_lc_rs::digest::{self, SHA256, SHA512};
use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt};
use op_core::pod::Entrypoint;
use op_core::syntax::is_digest;
use reqwest::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::cache::CachedEntrypoint;
use super::error::LookupError;
use super::session::RegistrySession;

/// The most entries of one index that are followed.
const MAX_INDEX_ENTRIES: usize = 24;
/// Docker Hub counts each manifest as a pull, and some registries allow only one request a second.
const PARALLEL_PLATFORMS: usize = 2;
const COMMON_ARCHITECTURES: [&str; 2] = ["amd64", "arm64"];
/// An index may hold indexes, and each inner index must hold manifests.
const MAX_INDEX_DEPTH: u8 = 2;
/// This limit, times the number of entries, bounds the cache's memory.
const MAX_ENTRYPOINT_BYTES: usize = 32 * 1024;
/// The media types that a runnable image's config may have.
const IMAGE_CONFIG_TYPES: [&str; 4] = [
    "application/vnd.oci.image.config.v1+json",
    "application/vnd.docker.container.image.v1+json",
    "application/octet-stream",
    "",
];

/// An index has `manifests`, and a manifest has `config`. Docker's and OCI's formats agree on that.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ManifestOrIndex {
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

#[derive(Deserialize)]
struct ImageConfig {
    os: Option<String>,
    config: Option<ProcessConfig>,
}

#[derive(Deserialize, Default)]
#[serde(rename_all = "PascalCase")]
struct ProcessConfig {
    entrypoint: Option<Vec<String>>,
    cmd: Option<Vec<String>>,
}

impl ManifestOrIndex {
    /// An artifact is something other than an image, such as a signature or a lazy-loading index.
    /// Older tools mark an artifact only by the media type of its config.
    fn is_artifact(&self) -> bool {
        let config = self.config.as_ref();
        is_artifact_type(self.artifact_type.as_deref())
            || is_artifact_type(config.and_then(|config| config.media_type.as_deref()))
    }
}

fn is_artifact_type(media_type: Option<&str>) -> bool {
    media_type.is_some_and(|media_type| !IMAGE_CONFIG_TYPES.contains(&media_type))
}

/// `architectures` are those that the pod selects. `earlier` is reused if the image is unchanged.
pub async fn entrypoint(
    session: &mut RegistrySession<'_>,
    architectures: &[String],
    earlier: Option<&CachedEntrypoint>,
) -> Result<CachedEntrypoint, LookupError> {
    if let Some(earlier) = earlier
        && still_has_digest(session, &earlier.digest).await?
    {
        let entrypoint = earlier.entrypoint.clone();
        return Ok(CachedEntrypoint::new(earlier.digest.clone(), entrypoint));
    }
    let version = &session.image.version;
    let (document, digest) = get_json(session, "manifests", version).await?;
    let entrypoint = descend(session, document, architectures, MAX_INDEX_DEPTH).await?;
    Ok(CachedEntrypoint::new(digest, Arc::new(entrypoint)))
}

/// Asks with a HEAD request, which Docker Hub does not count as a pull.
async fn still_has_digest(
    session: &mut RegistrySession<'_>,
    digest: &str,
) -> Result<bool, LookupError> {
    let version = &session.image.version;
    match session.request(Method::HEAD, "manifests", version).await {
        Ok(reply) => {
            let current = reply.headers.get("docker-content-digest");
            Ok(current.is_some_and(|current| current == digest))
        }
        // Some registries answer a HEAD wrongly, so only a GET can settle the question.
        Err(LookupError::BadReply | LookupError::NotFound) => Ok(false),
        Err(error) => Err(error),
    }
}

/// Returns the entrypoint on which all likely platforms agree. The future is boxed, because this
/// function and [`platform_entrypoint`] call each other.
fn descend<'a>(
    session: &'a mut RegistrySession<'_>,
    document: ManifestOrIndex,
    architectures: &'a [String],
    levels_left: u8,
) -> BoxFuture<'a, Result<Entrypoint, LookupError>> {
    Box::pin(async move {
        let Some(entries) = document.manifests else {
            let config = document.config.ok_or(LookupError::BadReply)?;
            return read_config(session, &config.digest).await;
        };
        let levels_left = levels_left.checked_sub(1).ok_or(LookupError::BadReply)?;
        let session = &*session;
        let platforms = likely_platforms(entries, architectures)?;
        let found: Vec<Option<Entrypoint>> = futures::stream::iter(platforms)
            .map(|each| platform_entrypoint(session.clone(), each, architectures, levels_left))
            .buffer_unordered(PARALLEL_PLATFORMS)
            .try_collect()
            .await?;

        let mut entrypoints = found.into_iter().flatten();
        let first = entrypoints.next().ok_or(LookupError::NotFound)?;
        if entrypoints.any(|other| other != first) {
            return Err(LookupError::EntrypointsDiffer);
        }
        Ok(first)
    })
}

/// The entrypoint of the platform's first image, which is the image that a node would run. Returns
/// `None` if the registry lacks that image, as a mirror may hold only some platforms.
async fn platform_entrypoint(
    mut session: RegistrySession<'_>,
    platform: PlatformEntries,
    architectures: &[String],
    levels_left: u8,
) -> Result<Option<Entrypoint>, LookupError> {
    for digest in platform.digests {
        check_digest(&digest)?;
        let found = match get_json::<ManifestOrIndex>(&mut session, "manifests", &digest).await {
            Ok((document, _)) if document.is_artifact() => continue,
            Ok((document, _)) => descend(&mut session, document, architectures, levels_left).await,
            Err(error) => Err(error),
        };
        if found != Err(LookupError::NotFound) {
            return found.map(Some);
        }
    }
    Ok(None)
}

/// The digests that an index lists for one platform.
struct PlatformEntries {
    platform: Option<Platform>,
    digests: Vec<String>,
}

/// How likely the pod's node is to have an entry's platform, from least to most likely.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum PlatformFit {
    NoPlatformGiven,
    RareArchitecture,
    CommonArchitecture,
    SelectedByPod,
}

/// Returns `None` if no Linux node would run the entry. That includes attestations, whose operating
/// system is `unknown`.
fn platform_fit(entry: &Descriptor, architectures: &[String]) -> Option<PlatformFit> {
    if is_artifact_type(entry.artifact_type.as_deref()) {
        return None;
    }
    let Some(platform) = &entry.platform else {
        return Some(PlatformFit::NoPlatformGiven);
    };
    if platform.os != "linux" {
        None
    } else if architectures.contains(&platform.architecture) {
        Some(PlatformFit::SelectedByPod)
    } else if COMMON_ARCHITECTURES.contains(&platform.architecture.as_str()) {
        Some(PlatformFit::CommonArchitecture)
    } else {
        Some(PlatformFit::RareArchitecture)
    }
}

/// Keeps the entries of an index that fit best, and groups them by platform.
fn likely_platforms(
    mut entries: Vec<Descriptor>,
    architectures: &[String],
) -> Result<Vec<PlatformEntries>, LookupError> {
    let best_fit = entries
        .iter()
        .filter_map(|entry| platform_fit(entry, architectures))
        .max()
        .ok_or(LookupError::NotLinux)?;
    entries.retain(|entry| platform_fit(entry, architectures) == Some(best_fit));
    if entries.len() > MAX_INDEX_ENTRIES {
        return Err(LookupError::TooLarge);
    }
    let mut groups: Vec<PlatformEntries> = Vec::new();
    for entry in entries {
        // Entries that give no platform may be for different ones, so each stands alone.
        let same_platform = groups
            .iter_mut()
            .find(|group| group.platform.is_some() && group.platform == entry.platform);
        match same_platform {
            Some(group) => group.digests.push(entry.digest),
            None => groups.push(PlatformEntries {
                platform: entry.platform,
                digests: vec![entry.digest],
            }),
        }
    }
    Ok(groups)
}

async fn read_config(
    session: &mut RegistrySession<'_>,
    digest: &str,
) -> Result<Entrypoint, LookupError> {
    check_digest(digest)?;
    let (image, _) = get_json::<ImageConfig>(session, "blobs", digest).await?;
    if image.os.is_some_and(|os| !os.is_empty() && os != "linux") {
        return Err(LookupError::NotLinux);
    }
    let process = image.config.unwrap_or_default();
    let entrypoint = process.entrypoint.unwrap_or_default();
    let cmd = process.cmd.unwrap_or_default();
    // Each word costs the size of a `String`, even if it is empty.
    let words = entrypoint.iter().chain(&cmd);
    let bytes: usize = words.map(|word| word.len() + size_of::<String>()).sum();
    if bytes > MAX_ENTRYPOINT_BYTES {
        return Err(LookupError::TooLarge);
    }
    Ok(Entrypoint { entrypoint, cmd })
}

/// A digest from a reply must be checked, because it becomes part of a URL.
fn check_digest(digest: &str) -> Result<(), LookupError> {
    if is_digest(digest) {
        Ok(())
    } else {
        Err(LookupError::BadReply)
    }
}

/// Returns a document and its digest. A document that was asked for by digest must have that
/// digest.
async fn get_json<T: DeserializeOwned>(
    session: &mut RegistrySession<'_>,
    collection: &str,
    version: &str,
) -> Result<(T, String), LookupError> {
    let reply = session.request(Method::GET, collection, version).await?;
    let digest = digest_like(version, &reply.body);
    if is_digest(version) && digest != version {
        return Err(LookupError::BadReply);
    }
    let document = serde_json::from_slice(&reply.body).map_err(|_| LookupError::BadReply)?;
    Ok((document, digest))
}

/// The digest of `body`, by the algorithm that `version` names. For a tag, that is SHA-256.
fn digest_like(version: &str, body: &[u8]) -> String {
    let (prefix, algorithm) = if version.starts_with("sha512:") {
        ("sha512:", &SHA512)
    } else {
        ("sha256:", &SHA256)
    };
    let mut text = String::from(prefix);
    for byte in digest::digest(algorithm, body).as_ref() {
        write!(text, "{byte:02x}").expect("a String accepts every write");
    }
    text
}
