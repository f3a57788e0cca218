//! Health, readiness and metrics, over plain HTTP.

use std::sync::Arc;
use std::time::SystemTime;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use tokio::sync::watch;

use crate::admission::AdmissionService;
use op_runtime::server::phase::Phase;
use op_runtime::tls::Serving;

pub fn router(
    admission: Arc<AdmissionService>,
    serving: Arc<Serving>,
    phase: watch::Receiver<Phase>,
) -> Router {
    let (metrics, certificate) = (admission.metrics.clone(), serving.clone());
    let ready = move || {
        let obstacles = [
            (*phase.borrow() != Phase::Serving, "draining\n"),
            (
                serving
                    .expires()
                    .is_none_or(|expiry| expiry < SystemTime::now()),
                "no valid certificate yet\n",
            ),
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
    let scrape = move || {
        let expiry = certificate
            .expires()
            .and_then(|expiry| expiry.duration_since(SystemTime::UNIX_EPOCH).ok());
        metrics
            .certificate_expiry
            .set(expiry.unwrap_or_default().as_secs().cast_signed());
        std::future::ready(metrics.encode())
    };
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(scrape))
}
