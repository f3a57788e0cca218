//! What the restarter shows on its admin port.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use op_runtime::admin::{AdminRouter, Readiness};
use tokio::sync::watch::Receiver;

use super::metrics::Metrics;
use super::status::Status;
use super::watch::Watched;

/// The time limits of its requests keep a pass well below this.
const MAX_PASS_SECONDS: u64 = 180;

/// The restarter is ready while every watch is current. Failures of 1Password do not count, because
/// an outage there must not fail an upgrade of the chart.
pub fn router(watched: &Watched, metrics: Arc<Metrics>, status: Receiver<Status>) -> AdminRouter {
    let mut readiness = Readiness::default();
    for name in watched.watch_names() {
        let watched = watched.clone();
        readiness.require(format!("{name} are not listed yet"), move || {
            watched.view().is_current(&name)
        });
    }
    let own_metrics = metrics.clone();
    AdminRouter::new(readiness, move || metrics.encode())
        .require_for_health("the control loop has stopped", move || {
            own_metrics.seconds_since_last_pass() < MAX_PASS_SECONDS
        })
        .route("/status", get(show_status).with_state(status))
}

async fn show_status(State(status): State<Receiver<Status>>) -> impl IntoResponse {
    let json = serde_json::json!(*status.borrow()).to_string();
    ([(CONTENT_TYPE, "application/json")], json)
}
