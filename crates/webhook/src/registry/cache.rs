//! Remembers entrypoints by image and credentials, and merges concurrent look-ups.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use aws_lc_rs::digest::{Context, SHA256};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use lru::LruCache;

use super::failure::Failure;
use super::keyring::Credential;
use op_core::pod::{Entrypoint, ImageQuery};

const MOST_KNOWN: NonZeroUsize = NonZeroUsize::new(1024).unwrap();
const MOST_LOADING: usize = 128;
const MOST_LOADING_FOR_A_NAMESPACE: usize = 32;
/// A look-up outlives the review that began it, so that the next try finds the answer.
const LONGEST_LOAD: Duration = Duration::from_secs(25);

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    image: String,
    architectures: Vec<String>,
    /// A digest of the pod's credentials: the cache holds no password.
    identity: Vec<u8>,
}

impl Key {
    pub fn new(query: &ImageQuery, credentials: &[Credential]) -> Self {
        let mut identity = Vec::new();
        if !credentials.is_empty() {
            let mut digest = Context::new(&SHA256);
            for field in credentials.iter().flat_map(|credential| match credential {
                Credential::Password { username, password } => ["password", username, password],
                Credential::IdentityToken(token) => ["token", token, ""],
            }) {
                digest.update(&field.len().to_le_bytes());
                digest.update(field.as_bytes());
            }
            identity.extend_from_slice(digest.finish().as_ref());
        }
        Self {
            image: query.image.clone(),
            architectures: query.architectures.clone(),
            identity,
        }
    }
}

pub struct Known {
    /// Of the manifest or index that the name pointed to.
    pub digest: String,
    pub entrypoint: Arc<Entrypoint>,
    checked: Instant,
}

impl Known {
    pub fn new(digest: String, entrypoint: Arc<Entrypoint>) -> Self {
        Self {
            digest,
            entrypoint,
            checked: Instant::now(),
        }
    }
}

type Loading = Shared<BoxFuture<'static, Result<Arc<Known>, Failure>>>;

struct State {
    /// Kept past its lifetime, to serve while a registry is down.
    known: LruCache<Key, Arc<Known>>,
    /// Each with the namespace that began it.
    loading: HashMap<Key, (Loading, String)>,
}

#[derive(Clone)]
pub struct Cache {
    state: Arc<Mutex<State>>,
    lifetime: Duration,
}

impl Cache {
    pub fn new(lifetime: Duration) -> Self {
        Self {
            state: Arc::new(Mutex::new(State {
                known: LruCache::new(MOST_KNOWN),
                loading: HashMap::new(),
            })),
            lifetime,
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state
            .lock()
            .expect("nothing panics while holding the lock")
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Known>> {
        self.lock().known.get(key).cloned()
    }

    pub fn is_fresh(&self, known: &Known, query: &ImageQuery) -> bool {
        (!query.always_pulled || query.image.contains('@'))
            && known.checked.elapsed() < self.lifetime
    }

    /// Joins the look-up under way for `key`, or starts `fetch` and returns `true` with it.
    /// `before` is what the caller found in the cache: a look-up may have ended since.
    pub fn load(
        &self,
        key: Key,
        namespace: &str,
        before: Option<&Arc<Known>>,
        fetch: impl Future<Output = Result<Known, Failure>> + Send + 'static,
    ) -> Result<(Loading, bool), Failure> {
        let mut state = self.lock();
        if let Some((loading, _)) = state.loading.get(&key) {
            return Ok((loading.clone(), false));
        }
        if let Some(newer) = state
            .known
            .peek(&key)
            .filter(|known| before.is_none_or(|before| !Arc::ptr_eq(known, before)))
        {
            return Ok((
                std::future::ready(Ok(newer.clone())).boxed().shared(),
                false,
            ));
        }
        let own = state
            .loading
            .values()
            .filter(|(_, began_it)| began_it == namespace)
            .count();
        if state.loading.len() >= MOST_LOADING || own >= MOST_LOADING_FOR_A_NAMESPACE {
            return Err(Failure::Busy);
        }
        let (this, own_key) = (self.clone(), key.clone());
        let task = tokio::spawn(async move {
            let outcome = tokio::time::timeout(LONGEST_LOAD, fetch)
                .await
                .unwrap_or(Err(Failure::Slow))
                .map(Arc::new);
            let mut state = this.lock();
            state.loading.remove(&own_key);
            match &outcome {
                Ok(known) => drop(state.known.put(own_key, known.clone())),
                Err(failure) if !failure.is_passing() => drop(state.known.pop(&own_key)),
                Err(_) => {}
            }
            outcome
        });
        let loading = task
            .map(|joined| joined.unwrap_or(Err(Failure::Busy)))
            .boxed()
            .shared();
        state
            .loading
            .insert(key, (loading.clone(), namespace.into()));
        Ok((loading, true))
    }
}
