//! Remembers entrypoints by image and credentials, and merges concurrent look-ups of the same key.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use aws_lc_rs::digest::{Context, SHA256};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use lru::LruCache;
use op_core::pod::{Entrypoint, ImageQuery};
use tracing::Instrument;

use super::error::LookupError;
use super::keyring::RegistryCredential;

const MAX_ENTRIES: NonZeroUsize = NonZeroUsize::new(1024).unwrap();
const MAX_LOADS: usize = 128;
/// One namespace with a slow registry must not take the slots of all the others.
const MAX_LOADS_PER_NAMESPACE: usize = 32;
/// A look-up outlives the review that began it, so that the pod's next try finds the entrypoint.
const LOAD_TIMEOUT: Duration = Duration::from_secs(25);

/// The credentials are part of the key, so a pod learns nothing about an image that it cannot pull.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct CacheKey {
    image: String,
    architectures: Vec<String>,
    /// The cache keeps only a digest, so that it holds no password.
    credentials_digest: Vec<u8>,
}

impl CacheKey {
    pub fn new(query: &ImageQuery, credentials: &[RegistryCredential]) -> Self {
        Self {
            image: query.image.clone(),
            architectures: query.architectures.clone(),
            credentials_digest: digest_of(credentials),
        }
    }
}

fn digest_of(credentials: &[RegistryCredential]) -> Vec<u8> {
    let mut digest = Context::new(&SHA256);
    for credential in credentials {
        let fields: [&str; 3] = match credential {
            RegistryCredential::Password { username, password } => ["password", username, password],
            RegistryCredential::IdentityToken(token) => ["token", token, ""],
        };
        for field in fields {
            // The length keeps "ab" and "c" apart from "a" and "bc".
            digest.update(&field.len().to_le_bytes());
            digest.update(field.as_bytes());
        }
    }
    digest.finish().as_ref().to_vec()
}

pub struct CachedEntrypoint {
    /// The digest of the manifest or index that the image's name pointed to.
    pub digest: String,
    pub entrypoint: Arc<Entrypoint>,
    checked_at: Instant,
}

impl CachedEntrypoint {
    pub fn new(digest: String, entrypoint: Arc<Entrypoint>) -> Self {
        Self {
            digest,
            entrypoint,
            checked_at: Instant::now(),
        }
    }
}

type LoadResult = Result<Arc<CachedEntrypoint>, LookupError>;
type SharedLoad = Shared<BoxFuture<'static, LoadResult>>;

/// A load is a look-up that runs as a task of its own, so that several reviews can wait for it.
pub struct JoinedLoad {
    pub result: SharedLoad,
    /// True if the caller started the look-up, and false if another review did.
    pub was_started: bool,
}

struct RunningLoad {
    result: SharedLoad,
    /// The namespace of the review that started the look-up.
    namespace: String,
}

struct CacheState {
    /// An entry is kept past its lifetime, to serve while its registry is down.
    entries: LruCache<CacheKey, Arc<CachedEntrypoint>>,
    loads: HashMap<CacheKey, RunningLoad>,
}

impl CacheState {
    fn has_free_slot(&self, namespace: &str) -> bool {
        let loads = self.loads.values();
        let in_namespace = loads.filter(|load| load.namespace == namespace).count();
        self.loads.len() < MAX_LOADS && in_namespace < MAX_LOADS_PER_NAMESPACE
    }
}

#[derive(Clone)]
pub struct EntrypointCache {
    state: Arc<Mutex<CacheState>>,
    lifetime: Duration,
}

impl EntrypointCache {
    pub fn new(lifetime: Duration) -> Self {
        let state = CacheState {
            entries: LruCache::new(MAX_ENTRIES),
            loads: HashMap::new(),
        };
        Self {
            state: Arc::new(Mutex::new(state)),
            lifetime,
        }
    }

    /// Returns the entry whether or not it is fresh.
    pub fn get(&self, key: &CacheKey) -> Option<Arc<CachedEntrypoint>> {
        self.lock().entries.get(key).cloned()
    }

    /// Returns whether the entry may be used without asking the registry.
    pub fn is_fresh(&self, cached: &CachedEntrypoint, query: &ImageQuery) -> bool {
        // With `imagePullPolicy: Always`, the node runs whatever the tag points to at that moment.
        let follows_tag = query.always_pulled && !query.image.contains('@');
        !follows_tag && cached.checked_at.elapsed() < self.lifetime
    }

    /// Joins the look-up that is under way for `key`, or else starts `job`. `seen` is the entry
    /// that the caller got from [`get`](Self::get).
    pub fn join_or_start(
        &self,
        key: CacheKey,
        namespace: &str,
        seen: Option<&Arc<CachedEntrypoint>>,
        job: impl Future<Output = Result<CachedEntrypoint, LookupError>> + Send + 'static,
    ) -> Result<JoinedLoad, LookupError> {
        let mut state = self.lock();
        if let Some(load) = state.loads.get(&key) {
            return Ok(JoinedLoad {
                result: load.result.clone(),
                was_started: false,
            });
        }
        // Another review's look-up may have ended since the caller's `get`.
        if let Some(entry) = state.entries.peek(&key)
            && seen.is_none_or(|seen| !Arc::ptr_eq(entry, seen))
        {
            return Ok(JoinedLoad {
                result: std::future::ready(Ok(entry.clone())).boxed().shared(),
                was_started: false,
            });
        }
        if !state.has_free_slot(namespace) {
            return Err(LookupError::Busy);
        }

        // The task's log lines name the review that started it.
        let task = tokio::spawn(self.clone().load(key.clone(), job).in_current_span());
        let result = task
            .map(|joined| joined.unwrap_or(Err(LookupError::Busy)))
            .boxed()
            .shared();
        let load = RunningLoad {
            result: result.clone(),
            namespace: namespace.into(),
        };
        state.loads.insert(key, load);
        Ok(JoinedLoad {
            result,
            was_started: true,
        })
    }

    async fn load(
        self,
        key: CacheKey,
        job: impl Future<Output = Result<CachedEntrypoint, LookupError>>,
    ) -> LoadResult {
        let result = match tokio::time::timeout(LOAD_TIMEOUT, job).await {
            Ok(result) => result.map(Arc::new),
            Err(_elapsed) => Err(LookupError::Slow),
        };
        let mut state = self.lock();
        state.loads.remove(&key);
        match &result {
            Ok(cached) => {
                state.entries.put(key, cached.clone());
            }
            Err(error) if error.is_temporary() => {}
            // The image is gone, or these credentials may no longer read it.
            Err(_) => {
                state.entries.pop(&key);
            }
        }
        result
    }

    fn lock(&self) -> MutexGuard<'_, CacheState> {
        self.state
            .lock()
            .expect("nothing panics while holding the lock")
    }
}
