//! The routes of the admin port: `/healthz`, `/readyz`, `/metrics`, and any that a program adds.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, get};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// The conditions that must all hold for a replica to be ready.
#[derive(Default)]
pub struct Readiness {
    conditions: Vec<ReadyCondition>,
}

struct ReadyCondition {
    name: String,
    holds: Box<dyn Fn() -> bool + Send + Sync>,
}

impl Readiness {
    /// Adds a condition. `/readyz` answers with the name of the first condition that does not hold,
    /// so the name should say what is wrong, as "namespaces not listed yet" does.
    pub fn require(
        &mut self,
        name: impl Into<String>,
        holds: impl Fn() -> bool + Send + Sync + 'static,
    ) {
        self.conditions.push(ReadyCondition {
            name: name.into(),
            holds: Box::new(holds),
        });
    }

    fn first_unmet(&self) -> Option<&str> {
        let unmet = self.conditions.iter().find(|each| !(each.holds)())?;
        Some(&unmet.name)
    }
}

/// Collects what a program shows on its admin port.
pub struct AdminRouter {
    readiness: Readiness,
    /// The conditions without which the kubelet should restart the replica.
    liveness: Readiness,
    encode_metrics: Box<dyn Fn() -> String + Send + Sync>,
    extra_routes: Router,
}

impl AdminRouter {
    /// `encode_metrics` is called for each scrape.
    pub fn new(
        readiness: Readiness,
        encode_metrics: impl Fn() -> String + Send + Sync + 'static,
    ) -> Self {
        Self {
            readiness,
            liveness: Readiness::default(),
            encode_metrics: Box::new(encode_metrics),
            extra_routes: Router::new(),
        }
    }

    #[must_use]
    pub fn route(mut self, path: &str, handler: MethodRouter) -> Self {
        self.extra_routes = self.extra_routes.route(path, handler);
        self
    }

    /// Has `/healthz` fail with `name` while the condition does not hold.
    #[must_use]
    pub fn require_for_health(
        mut self,
        name: &str,
        holds: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Self {
        self.liveness.require(name, holds);
        self
    }

    /// Adds conditions that are checked before the program's own.
    pub(crate) fn require_first(&mut self, first: Readiness) {
        self.readiness.conditions.splice(..0, first.conditions);
    }

    pub(crate) fn into_router(self) -> Router {
        let extra_routes = self.extra_routes.clone();
        Router::new()
            .route("/healthz", get(healthz))
            .route("/readyz", get(readyz))
            .route("/metrics", get(metrics))
            .with_state(Arc::new(self))
            .merge(extra_routes)
    }
}

async fn healthz(State(admin): State<Arc<AdminRouter>>) -> (StatusCode, String) {
    answer_probe(&admin.liveness)
}

async fn readyz(State(admin): State<Arc<AdminRouter>>) -> (StatusCode, String) {
    answer_probe(&admin.readiness)
}

fn answer_probe(conditions: &Readiness) -> (StatusCode, String) {
    match conditions.first_unmet() {
        Some(name) => (StatusCode::SERVICE_UNAVAILABLE, format!("{name}\n")),
        None => (StatusCode::OK, "ok\n".into()),
    }
}

async fn metrics(State(admin): State<Arc<AdminRouter>>) -> impl IntoResponse {
    ([(CONTENT_TYPE, OPEN_METRICS)], (admin.encode_metrics)())
}
