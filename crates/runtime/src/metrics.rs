//! Prometheus metrics. Every label value is a constant, so the number of series is fixed.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};

use crate::tls::CertificateMetrics;

pub type Labels<const N: usize> = [(&'static str, &'static str); N];

const BUCKETS: [f64; 11] = [
    0.0001, 0.000_25, 0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 5.0, 10.0,
];

/// Creates a metric, and adds it to `registry`.
pub fn register<M: Metric + Default + Clone>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

/// Sets a gauge from a count, a number of seconds or a boolean.
pub fn set_gauge(gauge: &Gauge, value: impl TryInto<i64>) {
    gauge.set(value.try_into().unwrap_or(i64::MAX));
}

pub struct Metrics {
    registry: Registry,
    admissions: Family<Labels<3>, Counter>,
    latency: Family<Labels<1>, Histogram>,
    refusals: Family<Labels<1>, Counter>,
    lookups: Family<Labels<1>, Counter>,
    pub certificates: CertificateMetrics,
    pub namespace_watch_healthy: Gauge,
    pub namespaces: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut this = Self {
            registry: Registry::with_prefix("op_injector"),
            admissions: Family::default(),
            latency: Family::new_with_constructor(|| Histogram::new(BUCKETS)),
            refusals: Family::default(),
            lookups: Family::default(),
            certificates: CertificateMetrics::default(),
            namespace_watch_healthy: Gauge::default(),
            namespaces: Gauge::default(),
        };
        let registry = &mut this.registry;
        registry.register("admissions", "Reviews answered", this.admissions.clone());
        registry.register(
            "admission_duration_seconds",
            "Time from a review's last byte to its answer",
            this.latency.clone(),
        );
        registry.register(
            "refusals",
            "Requests and connections refused without a review",
            this.refusals.clone(),
        );
        registry.register(
            "entrypoint_lookups",
            "Images whose entrypoint was needed",
            this.lookups.clone(),
        );
        this.certificates = CertificateMetrics::register(registry);
        registry.register(
            "namespace_watch_healthy",
            "1 while the namespace watch is current",
            this.namespace_watch_healthy.clone(),
        );
        registry.register(
            "namespaces",
            "Namespaces known from the watch",
            this.namespaces.clone(),
        );
        this
    }
}

impl Metrics {
    pub fn admission(
        &self,
        webhook: &'static str,
        outcome: &'static str,
        reason: &'static str,
        took: Duration,
    ) {
        self.admissions
            .get_or_create(&[
                ("webhook", webhook),
                ("outcome", outcome),
                ("reason", reason),
            ])
            .inc();
        self.latency
            .get_or_create(&[("webhook", webhook)])
            .observe(took.as_secs_f64());
    }

    pub fn refusal(&self, reason: &'static str) {
        self.refusals.get_or_create(&[("reason", reason)]).inc();
    }

    pub fn lookup(&self, result: &'static str) {
        self.lookups.get_or_create(&[("result", result)]).inc();
    }

    pub fn encode(&self) -> Scrape {
        scrape(&self.registry)
    }
}

/// A reply's header and body.
pub type Scrape = ([(&'static str, &'static str); 1], String);

pub fn scrape(registry: &Registry) -> Scrape {
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, registry)
        .expect("a String accepts every write");
    (
        [(
            "content-type",
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
        )],
        text,
    )
}
