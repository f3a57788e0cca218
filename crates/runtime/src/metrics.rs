//! Shorthands for Prometheus metrics. Each program has a registry of its own, with its own prefix.

use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::{Metric, Registry};

/// Names and values of labels. The values are constants, so the number of series is bounded.
pub type Labels<const N: usize> = [(&'static str, &'static str); N];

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

/// The registry's metrics in the `OpenMetrics` text format.
pub fn encode(registry: &Registry) -> String {
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, registry)
        .expect("a String accepts every write");
    text
}
