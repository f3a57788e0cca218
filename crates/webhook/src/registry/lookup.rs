//! Answers a look-up from the cache or from the registry, and tries each credential in turn.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use op_core::pod::{Entrypoint, Entrypoints, ImageQuery};
use tokio::time::Instant;

use super::cache::{CacheKey, CachedEntrypoint, EntrypointCache};
use super::error::LookupError;
use super::hosts::{Hosts, LocatedImage};
use super::image::Image;
use super::keyring::{Keyring, RegistryCredential};
use super::session::RegistrySession;
use super::transport::RegistryTransport;
use super::{admin_config, manifest};
use crate::metrics::WebhookMetrics;

/// If the cache has an older entrypoint to fall back on, a slow registry gets only this long.
const TIMEOUT_WITH_FALLBACK: Duration = Duration::from_secs(2);
const DELAY_WHEN_BUSY: Duration = Duration::from_millis(100);

/// Says for whom images are looked up, and how long they can wait.
#[derive(Clone, Copy)]
pub struct LookupContext<'a> {
    pub namespace: &'a str,
    /// The credentials from the pod's pull secrets.
    pub keyring: &'a Keyring,
    pub deadline: Instant,
}

pub struct RegistryConfig {
    pub hosts: Hosts,
    pub ca_file: Option<PathBuf>,
    /// The administrator's Docker config or, on the command line, the user's own. No other config
    /// may name a credential helper.
    pub docker_config: Option<PathBuf>,
    pub cache_lifetime: Duration,
}

/// The client for all registries.
pub struct Registry {
    transport: RegistryTransport,
    docker_config: Option<PathBuf>,
    cache: EntrypointCache,
    metrics: Arc<WebhookMetrics>,
}

pub struct FoundEntrypoint {
    pub entrypoint: Arc<Entrypoint>,
    /// True if the registry failed, and the entrypoint is an older one from the cache.
    pub is_stale: bool,
}

/// Where an entrypoint came from.
enum CacheOutcome {
    /// The cache had it, or another review's look-up brought it.
    Hit(Arc<CachedEntrypoint>),
    Miss(Arc<CachedEntrypoint>),
    Stale(Arc<CachedEntrypoint>),
}

impl Registry {
    pub fn new(config: RegistryConfig, metrics: Arc<WebhookMetrics>) -> anyhow::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            transport: RegistryTransport::new(config.hosts, config.ca_file.as_deref())?,
            docker_config: config.docker_config,
            cache: EntrypointCache::new(config.cache_lifetime),
            metrics,
        }))
    }

    /// The entrypoints for a pod without pull secrets, if the cache has a fresh one for each image.
    pub(crate) fn cached(&self, queries: &[ImageQuery]) -> Option<Entrypoints> {
        let mut entrypoints = Entrypoints::default();
        for query in queries {
            let cached = self.cache.get(&CacheKey::new(query, &[]))?;
            if !self.cache.is_fresh(&cached, query) {
                return None;
            }
            entrypoints.insert(query.image.clone(), Ok(cached.entrypoint.clone()));
        }
        // Nothing is counted before this point, because after a miss every image is asked for
        // again.
        for _ in queries {
            self.metrics.count_lookup("hit");
        }
        Some(entrypoints)
    }

    pub async fn look_up(
        self: &Arc<Self>,
        query: &ImageQuery,
        context: LookupContext<'_>,
    ) -> Result<FoundEntrypoint, LookupError> {
        let mut outcome = self.look_up_once(query, context).await;
        while matches!(outcome, Err(LookupError::Busy))
            && Instant::now() + 2 * DELAY_WHEN_BUSY < context.deadline
        {
            tokio::time::sleep(DELAY_WHEN_BUSY).await;
            outcome = self.look_up_once(query, context).await;
        }
        let is_stale = matches!(outcome, Ok(CacheOutcome::Stale(_)));
        let (label, result) = match outcome {
            Ok(CacheOutcome::Hit(cached)) => ("hit", Ok(cached)),
            Ok(CacheOutcome::Miss(cached)) => ("miss", Ok(cached)),
            Ok(CacheOutcome::Stale(cached)) => ("stale", Ok(cached)),
            Err(error) => ("failure", Err(error)),
        };
        self.metrics.count_lookup(label);
        Ok(FoundEntrypoint {
            entrypoint: result?.entrypoint.clone(),
            is_stale,
        })
    }

    async fn look_up_once(
        self: &Arc<Self>,
        query: &ImageQuery,
        context: LookupContext<'_>,
    ) -> Result<CacheOutcome, LookupError> {
        let image = Image::parse(&query.image).ok_or(LookupError::BadName)?;
        let image = self.transport.hosts.locate(image)?;
        let credentials = context.keyring.matching(&image);
        let key = CacheKey::new(query, &credentials);
        let earlier = self.cache.get(&key);
        let mut deadline = context.deadline;
        if let Some(earlier) = &earlier {
            if self.cache.is_fresh(earlier, query) {
                return Ok(CacheOutcome::Hit(earlier.clone()));
            }
            deadline = deadline.min(Instant::now() + TIMEOUT_WITH_FALLBACK);
        }

        let job = RegistryJob {
            registry: self.clone(),
            image,
            architectures: query.architectures.clone(),
            pod_credentials: credentials,
            earlier: earlier.clone(),
        };
        let outcome = self.load(key, job, context.namespace, deadline).await;
        match (outcome, earlier) {
            (Err(error), Some(earlier)) if error.is_temporary() => Ok(CacheOutcome::Stale(earlier)),
            (outcome, _) => outcome,
        }
    }

    /// Runs `job`, unless the same look-up is already under way, and waits until `deadline`.
    async fn load(
        &self,
        key: CacheKey,
        job: RegistryJob,
        namespace: &str,
        deadline: Instant,
    ) -> Result<CacheOutcome, LookupError> {
        // Without this check, each of a late pod's remaining images would take one of the cache's
        // slots for a look-up that nobody waits for.
        if Instant::now() >= deadline {
            return Err(LookupError::Slow);
        }
        let earlier = job.earlier.clone();
        let load = self
            .cache
            .join_or_start(key, namespace, earlier.as_ref(), job.run())?;
        let Ok(result) = tokio::time::timeout_at(deadline, load.result).await else {
            return Err(LookupError::Slow);
        };
        if load.was_started {
            result.map(CacheOutcome::Miss)
        } else {
            result.map(CacheOutcome::Hit)
        }
    }
}

/// Asks a registry about one image. It owns its data, because it may outlive its review.
struct RegistryJob {
    registry: Arc<Registry>,
    image: LocatedImage,
    architectures: Vec<String>,
    pod_credentials: Vec<RegistryCredential>,
    /// What the cache holds for the image. It is no longer fresh.
    earlier: Option<Arc<CachedEntrypoint>>,
}

impl RegistryJob {
    /// Tries the pod's credentials, then the administrator's, and then none.
    async fn run(self) -> Result<CachedEntrypoint, LookupError> {
        if let Some(outcome) = self.try_each(&self.pod_credentials).await {
            return outcome;
        }
        let admin_credentials = match &self.registry.docker_config {
            Some(path) => admin_config::credentials(path, &self.image).await,
            None => Ok(Vec::new()),
        };
        if let Ok(credentials) = &admin_credentials
            && let Some(outcome) = self.try_each(credentials).await
        {
            return outcome;
        }
        // A broken Docker config must not block public images, so its error is reported last.
        match (self.try_with(None).await, admin_credentials) {
            (Err(error), Err(config_error)) if error.other_credentials_may_help() => {
                Err(config_error)
            }
            (outcome, _) => outcome,
        }
    }

    /// Returns the first outcome that other credentials would not change.
    async fn try_each(
        &self,
        credentials: &[RegistryCredential],
    ) -> Option<Result<CachedEntrypoint, LookupError>> {
        for credential in credentials {
            match self.try_with(Some(credential.clone())).await {
                Err(error) if error.other_credentials_may_help() => {}
                outcome => return Some(outcome),
            }
        }
        None
    }

    async fn try_with(
        &self,
        credential: Option<RegistryCredential>,
    ) -> Result<CachedEntrypoint, LookupError> {
        let mut session = RegistrySession::new(&self.registry.transport, &self.image, credential);
        if self.earlier.is_some() {
            // The older entrypoint serves sooner than a throttled registry does.
            session.give_up_when_throttled();
        }
        manifest::entrypoint(&mut session, &self.architectures, self.earlier.as_deref()).await
    }
}
