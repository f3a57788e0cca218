//! Finds out whether 1Password is down, and when it is back, with the cheapest call that there is.
//!
//! With Connect that is the list of vaults. With a service account it is the report of the rate
//! limits, which is free, so that an outage takes nothing from the quota.

use std::time::Duration;

use op_contract::diagnostic::Diagnostic;
use op_contract::failure_codes as codes;
use op_contract::op_error::OpErrorKind;
use op_contract::quota::{LIST_VAULTS, READ_BY_IDS};
use op_onepassword::store::StoreError;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::budget::Payer;
use super::health::Condition;
use super::item_cache::ItemCache;
use super::upstream::is_free;
use crate::error::is_about_the_token;

/// 1Password counts as down if it takes longer than this over the probe.
const TIMEOUT: Duration = Duration::from_secs(10);
const INTERVAL_OF_QUOTA_REPORTS: Duration = Duration::from_mins(5);
const INTERVAL_OF_PAID_PROBES: Duration = Duration::from_mins(10);
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(1);

pub struct Probe<'a> {
    cache: &'a ItemCache,
    /// True if a call has failed or been slow since the last probe.
    has_suspicion: bool,
    last_paid_probe: Option<Instant>,
    /// If the last report has shown a spent limit, this is the time until it starts over.
    time_to_reset: Duration,
}

impl<'a> Probe<'a> {
    pub fn new(cache: &'a ItemCache) -> Self {
        Self {
            cache,
            has_suspicion: false,
            last_paid_probe: None,
            time_to_reset: Duration::ZERO,
        }
    }

    /// Never returns.
    pub async fn run(&mut self) {
        let upstream = &self.cache.upstream;
        // A replica that reads again may have stopped in an outage.
        if !self.cache.has_quota() && upstream.health.outage().is_none() {
            upstream.health.until_suspected().await;
        }
        loop {
            let started = Instant::now();
            match self.examine().await {
                Ok(()) => self.note_success(),
                Err(error) => self.note_failure(error),
            }
            let time_to_reset = std::mem::take(&mut self.time_to_reset);
            let interval = time_to_reset.clamp(
                upstream.policy.interval_of_probes,
                INTERVAL_OF_QUOTA_REPORTS,
            );
            sleep_until(started + interval).await;
            if upstream.health.outage().is_none() {
                self.has_suspicion = self.wait_for_suspicion().await;
            }
        }
    }

    /// Returns false if the wait has ended because the quota's report is due.
    async fn wait_for_suspicion(&self) -> bool {
        let suspicion = self.cache.upstream.health.until_suspected();
        if self.cache.has_quota() {
            return timeout(INTERVAL_OF_QUOTA_REPORTS, suspicion).await.is_ok();
        }
        suspicion.await;
        true
    }

    async fn examine(&mut self) -> Result<(), StoreError> {
        let upstream = &self.cache.upstream;
        let mut answer = std::pin::pin!(self.ask_until_sure());
        if let Ok(outcome) = timeout(upstream.policy.usual_time, &mut answer).await {
            return outcome;
        }
        if upstream.health.outage().is_none() {
            upstream.health.set(Condition::Slow);
        }
        answer.await
    }

    /// Old Connect servers answer their very first request with 401, and that must not empty the cache.
    async fn ask_until_sure(&mut self) -> Result<(), StoreError> {
        match self.ask().await {
            Err(error) if is_about_the_token(&error) => {
                sleep(PAUSE_AFTER_REFUSAL).await;
                self.ask().await
            }
            outcome => outcome,
        }
    }

    async fn ask(&mut self) -> Result<(), StoreError> {
        if !self.cache.has_quota() {
            return self.list_vaults().await;
        }
        match self.read_quota().await {
            Err(error) if !is_free(&error) && error.diagnostic().code != codes::NO_ANSWER => {
                self.ask_at_a_cost().await
            }
            outcome => outcome,
        }
    }

    /// Fails if the quota is spent, too.
    async fn read_quota(&mut self) -> Result<(), StoreError> {
        let upstream = &self.cache.upstream;
        let reported = upstream.run(|store| store.rate_limits(TIMEOUT)).await;
        upstream.budget.update(reported.clone());
        let spent = reported?
            .into_iter()
            .filter(|limit| limit.remaining < READ_BY_IDS);
        let Some(seconds) = spent.map(|limit| limit.reset).max() else {
            return Ok(());
        };
        self.time_to_reset = Duration::from_secs(seconds);
        let (cause, remedy) = OpErrorKind::RateLimit.explain();
        let diagnostic = Diagnostic::new(codes::RATE_LIMITED, cause).with_remedy(remedy);
        Err(StoreError::Op(Box::new(diagnostic.into())))
    }

    /// The report alone may be broken, so only a real call shows an outage. Between such calls, the
    /// last verdict stands.
    async fn ask_at_a_cost(&mut self) -> Result<(), StoreError> {
        let upstream = &self.cache.upstream;
        let outage = upstream.health.outage();
        let is_needed = self.has_suspicion || outage.is_some();
        let is_due = self
            .last_paid_probe
            .is_none_or(|time| time.elapsed() >= INTERVAL_OF_PAID_PROBES);
        if !is_needed || !is_due || !upstream.budget.may_overdraw() {
            return outage.map_or(Ok(()), Err);
        }
        self.last_paid_probe = Some(Instant::now());
        upstream.budget.charge(Payer::Checks, "", LIST_VAULTS);
        self.list_vaults().await
    }

    async fn list_vaults(&self) -> Result<(), StoreError> {
        let upstream = &self.cache.upstream;
        upstream.run(|store| store.vaults(TIMEOUT)).await?;
        upstream.health.note_contact(Duration::ZERO);
        Ok(())
    }

    fn note_success(&mut self) {
        let upstream = &self.cache.upstream;
        if upstream.health.outage().is_some() {
            tracing::info!("1Password answers again");
            upstream.forget_failures();
            self.cache.doubt_all_listings();
            self.last_paid_probe = None;
        }
        upstream.health.set(Condition::Up);
    }

    fn note_failure(&self, error: StoreError) {
        let upstream = &self.cache.upstream;
        let code = error.diagnostic().code;
        let known = upstream.health.outage();
        if known.is_none_or(|known| known.diagnostic().code != code) {
            tracing::error!(%error, "1Password cannot be read");
        }
        if is_about_the_token(&error) {
            self.cache.forget_everything();
        }
        upstream.health.set(Condition::Down(error));
        let calls = &upstream.metrics.calls;
        calls.get_or_create(&[("outcome", "error")]).inc();
    }
}
