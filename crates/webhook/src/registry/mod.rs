//! Looks up images' entrypoints in their registries.

mod admin_config;
mod cache;
mod failure;
mod hosts;
pub mod image;
mod keyring;
mod manifest;
mod session;
mod transport;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

pub use failure::Failure;
pub use hosts::{HostPattern, Hosts, Mirror};
pub use keyring::Keyring;

use cache::{Cache, Key, Known};
use image::Image;
use keyring::Credential;
use op_core::pod::{Entrypoint, Entrypoints, ImageQuery};
use op_runtime::metrics::Metrics;
use session::Session;
use transport::Transport;

/// With an older answer at hand, a slow registry is not worth the whole deadline.
const PATIENCE_WHEN_KNOWN: Duration = Duration::from_secs(2);
const PAUSE_WHEN_BUSY: Duration = Duration::from_millis(100);

/// For whom images are looked up.
#[derive(Clone, Copy)]
pub struct Asker<'a> {
    pub namespace: &'a str,
    pub keyring: &'a Keyring,
    pub deadline: Instant,
}

pub struct Config {
    pub hosts: Hosts,
    pub ca_file: Option<PathBuf>,
    /// The administrator's, or the user's own. The only one that may name credential helpers.
    pub docker_config: Option<PathBuf>,
    pub cache_lifetime: Duration,
}

pub struct Registry {
    transport: Transport,
    docker_config: Option<PathBuf>,
    cache: Cache,
    metrics: Arc<Metrics>,
}

pub struct Found {
    pub entrypoint: Arc<Entrypoint>,
    /// The registry failed, so an older answer had to do.
    pub is_stale: bool,
}

impl Registry {
    pub fn new(config: Config, metrics: Arc<Metrics>) -> anyhow::Result<Arc<Self>> {
        let transport = Transport::new(config.hosts, config.ca_file.as_deref())?;
        Ok(Arc::new(Self {
            transport,
            docker_config: config.docker_config,
            cache: Cache::new(config.cache_lifetime),
            metrics,
        }))
    }

    /// The answers for a pod without pull secrets, if all are at hand.
    pub fn remembered(&self, queries: &[ImageQuery]) -> Option<Entrypoints> {
        let answer = |query: &ImageQuery| {
            let known = self
                .cache
                .get(&Key::new(query, &[]))
                .filter(|known| self.cache.is_fresh(known, query))?;
            Some((query.image.clone(), Ok(known.entrypoint.clone())))
        };
        let answers = queries.iter().map(answer).collect::<Option<_>>()?;
        for _ in queries {
            self.metrics.lookup("hit");
        }
        Some(answers)
    }

    pub async fn look_up(
        self: &Arc<Self>,
        query: &ImageQuery,
        asker: Asker<'_>,
    ) -> Result<Found, Failure> {
        let mut outcome = self.answer(query, asker).await;
        while matches!(outcome, Err(Failure::Busy))
            && Instant::now() + 2 * PAUSE_WHEN_BUSY < asker.deadline
        {
            tokio::time::sleep(PAUSE_WHEN_BUSY).await;
            outcome = self.answer(query, asker).await;
        }
        let (result, found) = match outcome {
            Ok((result, found)) => (result, Ok(found)),
            Err(failure) => ("failure", Err(failure)),
        };
        self.metrics.lookup(result);
        found
    }

    async fn answer(
        self: &Arc<Self>,
        query: &ImageQuery,
        asker: Asker<'_>,
    ) -> Result<(&'static str, Found), Failure> {
        let image = self
            .transport
            .hosts
            .locate(Image::parse(&query.image).ok_or(Failure::BadName)?)?;
        let credentials = asker.keyring.matching(&image);
        let key = Key::new(query, &credentials);
        let known = self.cache.get(&key);
        let found = |known: &Known, is_stale: bool| Found {
            entrypoint: known.entrypoint.clone(),
            is_stale,
        };
        if let Some(known) = known
            .as_ref()
            .filter(|known| self.cache.is_fresh(known, query))
        {
            return Ok(("hit", found(known, false)));
        }

        let (this, architectures, before) =
            (self.clone(), query.architectures.clone(), known.clone());
        let fetch = async move {
            this.fetch(&image, &architectures, credentials, before.as_deref())
                .await
        };
        let now = Instant::now();
        let deadline = if known.is_some() {
            asker.deadline.min(now + PATIENCE_WHEN_KNOWN)
        } else {
            asker.deadline
        };
        let loaded = async {
            // Each of a pod's remaining images would take a slot, and give it up unused.
            if now >= deadline {
                return Err(Failure::Slow);
            }
            let (loading, is_first) =
                self.cache
                    .load(key, asker.namespace, known.as_ref(), fetch)?;
            Ok((
                tokio::time::timeout_at(deadline, loading)
                    .await
                    .map_err(|_| Failure::Slow)??,
                is_first,
            ))
        };
        match (loaded.await, known) {
            (Ok((fresh, is_first)), _) => {
                Ok((if is_first { "miss" } else { "hit" }, found(&fresh, false)))
            }
            (Err(failure), Some(known)) if failure.is_passing() => {
                Ok(("stale", found(&known, true)))
            }
            (Err(failure), _) => Err(failure),
        }
    }

    /// Tries the pod's credentials, then the administrator's, then none.
    async fn fetch(
        &self,
        image: &hosts::Located,
        architectures: &[String],
        own: Vec<Credential>,
        before: Option<&Known>,
    ) -> Result<Known, Failure> {
        let attempt = async |credential: Option<Credential>| {
            let mut session = Session::new(&self.transport, image, credential, before.is_none());
            manifest::entrypoint(&mut session, architectures, before).await
        };
        let is_settled = |outcome: &Result<Known, Failure>| {
            !outcome
                .as_ref()
                .is_err_and(Failure::other_credentials_may_help)
        };
        for credential in own {
            let outcome = attempt(Some(credential)).await;
            if is_settled(&outcome) {
                return outcome;
            }
        }
        let shared = match &self.docker_config {
            Some(path) => admin_config::credentials(path, image).await,
            None => Ok(Vec::new()),
        };
        for credential in shared.iter().flatten() {
            let outcome = attempt(Some(credential.clone())).await;
            if is_settled(&outcome) {
                return outcome;
            }
        }
        // A broken config must not block public images.
        match (attempt(None).await, shared) {
            (Err(failure), Err(broken)) if failure.other_credentials_may_help() => Err(broken),
            (outcome, _) => outcome,
        }
    }
}
