//! The calls to 1Password: one at a time for each thing to read, few at a time in all, and not
//! again right after a failure.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use op_contract::failure_codes as codes;
use op_onepassword::store::{ItemStore, StoreError};
use quick_cache::sync::Cache;
use tokio::sync::{Mutex, OwnedMutexGuard, Semaphore, SemaphorePermit};
use tokio::time::Instant;

use super::budget::{Budget, Payer};
use super::copies::ItemIds;
use crate::error::EntryError;
use crate::metrics::Metrics;
use crate::per_key::PerKey;
use crate::requester::Requester;

const REMEMBERED_FAILURES: usize = 4096;

/// How 1Password is called, which depends on the kind of store.
struct CallPolicy {
    calls_at_once: usize,
    timeout: Duration,
    first_pause_after_failure: Duration,
    /// The pause doubles up to this while a call fails that takes from the quota.
    longest_pause: Duration,
}

const THROUGH_CONNECT: CallPolicy = CallPolicy {
    calls_at_once: 16,
    timeout: Duration::from_secs(10),
    first_pause_after_failure: Duration::from_secs(1),
    longest_pause: Duration::from_secs(1),
};

const THROUGH_OP: CallPolicy = CallPolicy {
    // Each `op` is a process, with tens of megabytes.
    calls_at_once: 4,
    timeout: Duration::from_mins(1),
    first_pause_after_failure: Duration::from_secs(5),
    longest_pause: Duration::from_mins(10),
};

/// What one call reads. Each part is an id that 1Password has given.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Resource {
    Vaults,
    Titles(String),
    Item(ItemIds),
    Attachment(ItemIds, String),
}

/// What the cache would do about a resource now.
pub enum Plan<T> {
    UseCached(T),
    Read(Payer),
}

pub enum Step<'a, T> {
    Cached(T),
    Read(Turn<'a>),
}

pub struct Upstream {
    store: Arc<dyn ItemStore>,
    pub budget: Budget,
    policy: &'static CallPolicy,
    all_calls: Semaphore,
    locks: PerKey<Resource, Mutex<()>>,
    failures: Cache<Resource, Failure>,
    metrics: Arc<Metrics>,
}

#[derive(Clone)]
struct Failure {
    error: StoreError,
    pause: Duration,
    /// A request that arrives before this time gets the error without a call.
    repeated_until: Instant,
}

/// The right to read one resource. It must be held until the result is in the cache.
pub struct Turn<'a> {
    upstream: &'a Upstream,
    requester: &'a Requester,
    resource: Resource,
    payer: Payer,
    _place_in_lane: SemaphorePermit<'a>,
    _lock: OwnedMutexGuard<()>,
}

impl Upstream {
    pub fn new(store: Arc<dyn ItemStore>, replicas: NonZeroU32, metrics: Arc<Metrics>) -> Self {
        let (budget, policy) = if store.properties().has_quota {
            (Budget::with_quota(replicas), &THROUGH_OP)
        } else {
            (Budget::unlimited(), &THROUGH_CONNECT)
        };
        Self {
            store,
            budget,
            policy,
            all_calls: Semaphore::new(policy.calls_at_once),
            locks: PerKey::default(),
            failures: Cache::new(REMEMBERED_FAILURES),
            metrics,
        }
    }

    /// Gives the cached value if `plan` accepts it, and otherwise the turn to read the resource.
    pub async fn step<'a, T>(
        &'a self,
        requester: &'a Requester,
        resource: Resource,
        plan: impl Fn() -> Result<Plan<T>, EntryError>,
    ) -> Result<Step<'a, T>, EntryError> {
        if let Plan::UseCached(value) = plan()? {
            return Ok(Step::Cached(value));
        }
        self.repeat_failure(requester, &resource)?;
        // The lock comes second. Otherwise a full lane could keep it from other namespaces.
        let place_in_lane = requester.start_call().await?;
        let lock = self.locks.get_or_create(resource.clone(), Mutex::default);
        let lock = requester.wait_for(lock.lock_owned()).await?;

        // Another request may have made the call while this one waited.
        let payer = match plan()? {
            Plan::UseCached(value) => return Ok(Step::Cached(value)),
            Plan::Read(payer) => payer,
        };
        self.repeat_failure(requester, &resource)?;
        Ok(Step::Read(Turn {
            upstream: self,
            requester,
            resource,
            payer,
            _place_in_lane: place_in_lane,
            _lock: lock,
        }))
    }

    /// The error of the last call for the resource, if that call has failed.
    pub fn last_error(&self, resource: &Resource) -> Option<StoreError> {
        Some(self.failures.peek(resource)?.error)
    }

    /// Asks `op` what is left of the quota, which costs nothing.
    pub async fn update_quota(&self) {
        let reported = self.run(|store, timeout| store.rate_limits(timeout)).await;
        self.budget.update(reported);
    }

    fn repeat_failure(&self, requester: &Requester, resource: &Resource) -> Result<(), StoreError> {
        match self.failures.get(resource) {
            Some(failure) if requester.arrived < failure.repeated_until => Err(failure.error),
            _ => Ok(()),
        }
    }

    async fn run<T: Send + 'static>(
        &self,
        call: impl FnOnce(&dyn ItemStore, Duration) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (store, timeout) = (self.store.clone(), self.policy.timeout);
        let outcome = tokio::task::spawn_blocking(move || call(&*store, timeout)).await;
        outcome.expect("a store's call does not panic")
    }
}

impl Turn<'_> {
    /// Returns the result, and the time at which the call began. `cost` is what the call takes from
    /// a service account's quota.
    pub async fn call<T: Send + 'static>(
        &self,
        cost: u64,
        call: impl FnOnce(&dyn ItemStore, Duration) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<(T, Instant), EntryError> {
        let upstream = self.upstream;
        // Every request needs the list of vaults, so that call never waits behind others.
        let _place = match self.resource {
            Resource::Vaults => None,
            _ => Some(self.requester.acquire(&upstream.all_calls).await?),
        };
        let started = Instant::now();
        let outcome = upstream.run(call).await;

        if !outcome.as_ref().is_err_and(is_free) {
            let namespace = &self.requester.namespace;
            upstream.budget.charge(self.payer, namespace, cost);
        }
        let label = if outcome.is_ok() { "ok" } else { "error" };
        let calls = &upstream.metrics.calls;
        calls.get_or_create(&[("outcome", label)]).inc();
        match outcome {
            Ok(value) => {
                upstream.failures.remove(&self.resource);
                Ok((value, started))
            }
            Err(error) => {
                tracing::warn!(%error, "a call to 1Password has failed");
                self.remember_failure(error.clone());
                Err(error.into())
            }
        }
    }

    pub fn remember_failure(&self, error: StoreError) {
        let policy = self.upstream.policy;
        let pause = match self.upstream.failures.peek(&self.resource) {
            Some(earlier) if !is_free(&error) || error.diagnostic().code == codes::RATE_LIMITED => {
                policy.longest_pause.min(earlier.pause * 2)
            }
            _ => policy.first_pause_after_failure,
        };
        let failure = Failure {
            error,
            pause,
            repeated_until: Instant::now() + pause,
        };
        self.upstream
            .failures
            .insert(self.resource.clone(), failure);
    }
}

/// Whether the call has failed before it could take anything from a quota.
pub fn is_free(error: &StoreError) -> bool {
    [
        codes::NO_TOKEN,
        codes::TOKEN_REFUSED,
        codes::SIGN_IN_FAILED,
        codes::RATE_LIMITED,
        codes::UNREACHABLE,
        codes::UNTRUSTED_CERTIFICATE,
        codes::UNKNOWN_USER,
        codes::NO_TEMP_FOLDER,
    ]
    .contains(&error.diagnostic().code)
}
