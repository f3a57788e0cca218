//! The restarter's Prometheus metrics.

use std::time::{Duration, SystemTime};

use op_runtime::metrics::{self, Labels, register, set_gauge};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::survey::ClusterSurvey;
use super::time::unix_seconds;
use super::triage::RolloutState;

pub struct Metrics {
    registry: Registry,
    stale: Family<Labels<1>, Gauge>,
    longest_wait: Gauge,
    rollouts: Family<Labels<1>, Counter>,
    polls: Family<Labels<1>, Counter>,
    requests: Counter,
    poll_age: Gauge,
    poll_interval: Gauge,
    unreadable_vaults: Gauge,
    uncached_items: Gauge,
    watch_healthy: Gauge,
    pods: Gauge,
    /// The time in Unix seconds from which `poll_age` is worked out. It is not exported.
    last_good_poll: Gauge,
    /// The time in Unix seconds at which the control loop last ended a pass. It is not exported.
    last_pass: Gauge,
}

impl Metrics {
    pub fn new(interval: Duration) -> Self {
        let mut registry = Registry::with_prefix("op_injector_restarter");
        let metrics = Self {
            stale: register(
                &mut registry,
                "stale_workloads",
                "Workloads that hold an outdated item, or whose rollout is open",
            ),
            longest_wait: register(
                &mut registry,
                "longest_wait_seconds",
                "The longest time for which a workload has been waiting for its restart",
            ),
            rollouts: register(
                &mut registry,
                "rollouts",
                "Rollouts started, become ready, and refused by the API server",
            ),
            polls: register(&mut registry, "polls", "Polls of 1Password"),
            requests: register(
                &mut registry,
                "requests",
                "Requests to 1Password; with a service account, an estimate",
            ),
            poll_age: register(
                &mut registry,
                "last_good_poll_age_seconds",
                "Time since the last good poll, or else the start",
            ),
            poll_interval: register(
                &mut registry,
                "poll_interval_seconds",
                "Time between polls, which a quota may lengthen",
            ),
            unreadable_vaults: register(
                &mut registry,
                "unreadable_vaults",
                "Vaults that pods use and the token cannot list",
            ),
            uncached_items: register(
                &mut registry,
                "uncached_items",
                "Items that running pods have from the gateway, and that it could not serve in an outage",
            ),
            watch_healthy: register(
                &mut registry,
                "watch_healthy",
                "1 while every watch is current",
            ),
            pods: register(&mut registry, "pods", "Injected pods known from the watch"),
            last_good_poll: Gauge::default(),
            last_pass: Gauge::default(),
            registry,
        };
        // A series that starts at zero lets `increase` see its first event.
        for outcome in ["started", "ready", "refused"] {
            metrics
                .rollouts
                .get_or_create(&[("outcome", outcome)])
                .inc_by(0);
        }
        set_gauge(&metrics.poll_interval, interval.as_secs());
        set_gauge(&metrics.last_good_poll, unix_seconds(SystemTime::now()));
        metrics.passed();
        metrics
    }

    /// Counts a poll of 1Password. `pause` is the time until the next poll.
    pub fn polled(&self, is_good: bool, requests: u64, pause: Duration) {
        let outcome = if is_good { "good" } else { "failed" };
        self.polls.get_or_create(&[("outcome", outcome)]).inc();
        self.requests.inc_by(requests);
        set_gauge(&self.poll_interval, pause.as_secs());
        if is_good {
            set_gauge(&self.last_good_poll, unix_seconds(SystemTime::now()));
        }
    }

    pub fn set_uncached_items(&self, count: usize) {
        set_gauge(&self.uncached_items, count);
    }

    /// Records whether every watch is current, and how many injected pods the watches have seen.
    pub fn watching(&self, is_current: bool, pods: usize) {
        set_gauge(&self.watch_healthy, is_current);
        set_gauge(&self.pods, pods);
    }

    pub fn surveyed(&self, survey: &ClusterSurvey) {
        for state in RolloutState::LABELS {
            set_gauge(
                &self.stale.get_or_create(&[("state", state)]),
                survey.counts_by_state.get(state).copied().unwrap_or(0),
            );
        }
        set_gauge(&self.longest_wait, survey.longest_wait);
        set_gauge(
            &self.unreadable_vaults,
            survey.unreadable_vault_names().len(),
        );
    }

    /// Notes that the control loop has ended a pass.
    pub fn passed(&self) {
        set_gauge(&self.last_pass, unix_seconds(SystemTime::now()));
    }

    pub fn seconds_since_last_pass(&self) -> u64 {
        seconds_since(&self.last_pass)
    }

    /// `outcome` is `started`, `ready` or `refused`.
    pub fn rollout(&self, outcome: &'static str) {
        self.rollouts.get_or_create(&[("outcome", outcome)]).inc();
    }

    pub fn encode(&self) -> String {
        set_gauge(&self.poll_age, seconds_since(&self.last_good_poll));
        metrics::encode(&self.registry)
    }
}

/// `time` holds Unix seconds.
fn seconds_since(time: &Gauge) -> u64 {
    unix_seconds(SystemTime::now()).saturating_sub(time.get().cast_unsigned())
}
