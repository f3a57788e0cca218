//! The restarter's metrics. Every label value is a constant.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::{Metric, Registry};

use super::plan::Standing;
use super::subject::unix_seconds;
use op_runtime::metrics::{Labels, Scrape, scrape};

pub struct Metrics {
    registry: Registry,
    stale: Family<Labels<1>, Gauge>,
    rollouts: Family<Labels<1>, Counter>,
    polls: Family<Labels<1>, Counter>,
    requests: Counter,
    poll_age: Gauge,
    poll_interval: Gauge,
    unreadable_vaults: Gauge,
    watch_healthy: Gauge,
    pods: Gauge,
    /// In Unix seconds. It is not exported.
    last_good_poll: Gauge,
}

fn registered<M: Metric + Default + Clone>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

fn set(gauge: &Gauge, value: impl TryInto<i64>) {
    gauge.set(value.try_into().unwrap_or(i64::MAX));
}

impl Metrics {
    pub fn new(interval: Duration) -> Self {
        let mut registry = Registry::with_prefix("op_injector_restarter");
        let all = &mut registry;
        let this = Self {
            stale: registered(
                all,
                "stale_workloads",
                "Workloads that hold an outdated item, or whose rollout is open",
            ),
            rollouts: registered(
                all,
                "rollouts",
                "Rollouts started, become ready, and refused by the API server",
            ),
            polls: registered(all, "polls", "Polls of 1Password"),
            requests: registered(
                all,
                "requests",
                "Requests to 1Password; with a service account, an estimate",
            ),
            poll_age: registered(
                all,
                "last_good_poll_age_seconds",
                "Time since the last good poll, or else the start",
            ),
            poll_interval: registered(
                all,
                "poll_interval_seconds",
                "Time between polls, which a quota may lengthen",
            ),
            unreadable_vaults: registered(
                all,
                "unreadable_vaults",
                "Vaults that pods use and the token cannot list",
            ),
            watch_healthy: registered(all, "watch_healthy", "1 while every watch is current"),
            pods: registered(all, "pods", "Injected pods known from the watch"),
            last_good_poll: Gauge::default(),
            registry,
        };
        // A series that starts at zero lets `increase` see its first event.
        for outcome in ["started", "ready", "refused"] {
            this.rollouts
                .get_or_create(&[("outcome", outcome)])
                .inc_by(0);
        }
        set(&this.poll_interval, interval.as_secs());
        set(&this.last_good_poll, unix_seconds(SystemTime::now()));
        this
    }

    pub fn polled(&self, is_good: bool, requests: u64, pause: Duration) {
        self.polls
            .get_or_create(&[("outcome", if is_good { "good" } else { "failed" })])
            .inc();
        self.requests.inc_by(requests);
        set(&self.poll_interval, pause.as_secs());
        if is_good {
            set(&self.last_good_poll, unix_seconds(SystemTime::now()));
        }
    }

    pub fn watching(&self, is_current: bool, pods: usize) {
        set(&self.watch_healthy, is_current);
        set(&self.pods, pods);
    }

    pub fn surveyed(&self, stale: &BTreeMap<&str, usize>, unreadable_vaults: usize) {
        for state in Standing::LABELS {
            set(
                &self.stale.get_or_create(&[("state", state)]),
                stale.get(state).copied().unwrap_or(0),
            );
        }
        set(&self.unreadable_vaults, unreadable_vaults);
    }

    pub fn rollout(&self, outcome: &'static str) {
        self.rollouts.get_or_create(&[("outcome", outcome)]).inc();
    }

    pub fn encode(&self) -> Scrape {
        set(
            &self.poll_age,
            unix_seconds(SystemTime::now())
                .saturating_sub(self.last_good_poll.get().cast_unsigned()),
        );
        scrape(&self.registry)
    }
}
