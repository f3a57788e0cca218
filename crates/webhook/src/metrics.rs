//! The webhook's Prometheus metrics.

use std::time::Duration;

use op_runtime::metrics::{self, Labels, register, set_gauge};
use op_runtime::server::RefusalCounter;
use op_runtime::tls::CertificateMetrics;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

const DURATION_BUCKETS: [f64; 11] = [
    0.0001, 0.000_25, 0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 5.0, 10.0,
];

pub struct WebhookMetrics {
    admissions: Family<Labels<3>, Counter>,
    durations: Family<Labels<1>, Histogram>,
    pub(crate) refusals: RefusalCounter,
    lookups: Family<Labels<1>, Counter>,
    pub certificates: CertificateMetrics,
    namespace_watch_healthy: Gauge,
    namespaces: Gauge,
    registry: Registry,
}

impl Default for WebhookMetrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("op_injector");
        Self {
            admissions: register(&mut registry, "admissions", "Reviews answered"),
            durations: register_durations(&mut registry),
            refusals: RefusalCounter::register(
                &mut registry,
                "Requests and connections refused without a review",
            ),
            lookups: register(
                &mut registry,
                "entrypoint_lookups",
                "Images whose entrypoint was needed",
            ),
            certificates: CertificateMetrics::register(&mut registry),
            namespace_watch_healthy: register(
                &mut registry,
                "namespace_watch_healthy",
                "1 while the namespace watch is current",
            ),
            namespaces: register(
                &mut registry,
                "namespaces",
                "Namespaces known from the watch",
            ),
            registry,
        }
    }
}

fn register_durations(registry: &mut Registry) -> Family<Labels<1>, Histogram> {
    let durations: Family<Labels<1>, Histogram> =
        Family::new_with_constructor(|| Histogram::new(DURATION_BUCKETS));
    registry.register(
        "admission_duration_seconds",
        "Time from a review's last byte to its answer",
        durations.clone(),
    );
    durations
}

impl WebhookMetrics {
    pub(crate) fn count_admission(
        &self,
        webhook: &'static str,
        outcome: &'static str,
        reason: &'static str,
        duration: Duration,
    ) {
        let labels = [
            ("webhook", webhook),
            ("outcome", outcome),
            ("reason", reason),
        ];
        self.admissions.get_or_create(&labels).inc();
        self.durations
            .get_or_create(&[("webhook", webhook)])
            .observe(duration.as_secs_f64());
    }

    pub(crate) fn count_lookup(&self, result: &'static str) {
        self.lookups.get_or_create(&[("result", result)]).inc();
    }

    pub(crate) fn set_namespace_watch_healthy(&self, is_healthy: bool) {
        set_gauge(&self.namespace_watch_healthy, is_healthy);
    }

    pub(crate) fn set_namespace_count(&self, count: usize) {
        set_gauge(&self.namespaces, count);
    }

    pub(crate) fn encode(&self) -> String {
        metrics::encode(&self.registry)
    }
}
