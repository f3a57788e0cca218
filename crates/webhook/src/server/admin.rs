//! Health, readiness and metrics, over plain HTTP.

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use tokio::sync::watch;

use crate::admission::AdmissionService;
use op_runtime::server::phase::Phase;
use op_runtime::tls::ServingCertificate;

pub fn router(
    admission: Arc<AdmissionService>,
    serving: Arc<ServingCertificate>,
    phase: watch::Receiver<Phase>,
) -> Router {
    let metrics = admission.metrics.clone();
    let ready = move || {
        let obstacles = [
            (*phase.borrow() != Phase::Serving, "draining\n"),
            (!serving.is_valid(), "no valid certificate yet\n"),
            (
                admission
                    .policy
                    .namespaces
                    .as_ref()
                    .is_some_and(|namespaces| !namespaces.has_listed()),
                "namespaces not listed yet\n",
            ),
        ];
        let obstacle = obstacles.into_iter().find(|(holds, _)| *holds);
        std::future::ready(obstacle.map_or((StatusCode::OK, "ok\n"), |(_, why)| {
            (StatusCode::SERVICE_UNAVAILABLE, why)
        }))
    };
    let scrape = move || std::future::ready(metrics.encode());
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(scrape))
}
