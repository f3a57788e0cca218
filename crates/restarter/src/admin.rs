//! Health, readiness, metrics and status, over plain HTTP.

use std::future::ready;
use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use tokio::sync::watch::Receiver;

use super::metrics::Metrics;
use super::status::Status;
use super::watch::Watched;

pub fn router(watched: Watched, metrics: Arc<Metrics>, status: Receiver<Status>) -> Router {
    // 1Password's faults do not count: an outage there must not fail an upgrade of the chart.
    let readiness = move || {
        ready(match watched.view().behind.keys().next() {
            Some(watch) => (
                StatusCode::SERVICE_UNAVAILABLE,
                format!("{watch} are not listed yet\n"),
            ),
            None => (StatusCode::OK, "ok\n".into()),
        })
    };
    let report = move || {
        ready((
            [(CONTENT_TYPE, "application/json")],
            serde_json::json!(*status.borrow()).to_string(),
        ))
    };
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(move || ready(metrics.encode())))
        .route("/status", get(report))
}
