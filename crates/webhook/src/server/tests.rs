//! How reviews meet the limits and the slow lane. No test here depends on the machine's speed.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::http::{Request, StatusCode};
use futures::FutureExt;
use op_core::scope::Scope;
use op_runtime::server::Limits;
use serde_json::{Value, json};
use tokio::time::Instant;
use tower_service::Service;

use super::routes::router;
use crate::admission::{AdmissionPolicy, AdmissionService, EntrypointLookups, Webhook};
use crate::metrics::WebhookMetrics;
use crate::registry::{self, Hosts, Registry};

const NEVER: Duration = Duration::from_hours(1);

fn service() -> Arc<AdmissionService> {
    let metrics = Arc::new(WebhookMetrics::default());
    let config = registry::RegistryConfig {
        hosts: Hosts {
            allowed: vec!["none.invalid".parse().unwrap()],
            ..Hosts::default()
        },
        ca_file: None,
        docker_config: None,
        cache_lifetime: Duration::ZERO,
    };
    let policy = AdmissionPolicy {
        config: op_core::Config::default(),
        scope: Scope {
            needs_opt_in: false,
            always: Vec::new(),
        },
        restarter_namespaces: Vec::new(),
        namespaces: None,
        gateway: None,
        lookups: EntrypointLookups {
            registry: Registry::new(config, metrics.clone()).unwrap(),
            pull_secrets: None,
        },
    };
    Arc::new(AdmissionService::new(policy, metrics))
}

/// The review of a pod whose containers all get a variable of `value_bytes`.
fn review(containers: usize, value_bytes: usize) -> String {
    let containers: Value = (0..containers)
        .map(|index| json!({"name": format!("c{index}"), "command": ["x"]}))
        .collect();
    let annotations = json!({
        "operator.1password.io/inject": "*",
        "operator.1password.io/env.A": "x".repeat(value_bytes),
    });
    let request = json!({
        "uid": "u",
        "kind": {"kind": "Pod"},
        "operation": "CREATE",
        "namespace": "apps",
        "object": {"metadata": {"annotations": annotations}, "spec": {"containers": containers}},
    });
    json!({"request": request}).to_string()
}

async fn post(router: &mut Router, body: String) -> StatusCode {
    let request = Request::post("/inject").header("content-type", "application/json");
    let response = router.call(request.body(Body::from(body)).unwrap()).await;
    response.unwrap().status()
}

async fn assert_injected(service: Arc<AdmissionService>, body: String) {
    let answer = service.review(Webhook::Inject, body.into(), NEVER).await;
    let answer: Value = serde_json::from_slice(&answer.ok().unwrap()).unwrap();
    assert!(answer["response"]["patch"].is_string(), "{answer}");
}

/// Returns `None` if the metric has no series.
fn answered(service: &AdmissionService) -> Option<usize> {
    let series = "op_injector_admission_duration_seconds_count{webhook=\"inject\"} ";
    let metrics = service.metrics.encode();
    let count = metrics.lines().find_map(|line| line.strip_prefix(series))?;
    Some(count.parse().unwrap())
}

#[tokio::test]
async fn with_the_budget_used_up_only_ordinary_reviews_are_answered() {
    let ordinary = include_str!("../../../../benches/admission/typical.json").to_owned();
    let large_body = ordinary.clone() + &" ".repeat(1 << 20);
    let large_answer = review(35, 40_000);
    assert!(large_answer.len() < Limits::default().uncharged_bytes);

    let used_up = Limits {
        max_bytes_in_flight: 0,
        ..Limits::default()
    };
    let mut full = router(service(), used_up);
    let mut free = router(service(), Limits::default());
    assert_eq!(post(&mut full, ordinary).await, 200);
    for body in [large_body, large_answer] {
        assert_eq!(post(&mut full, body.clone()).await, 503);
        assert_eq!(post(&mut free, body).await, 200);
    }
}

/// The runtime has a single worker, which also stands for the one that answers health checks. If a
/// costly review ran on that worker, or blocked it while waiting, the test would fail.
#[tokio::test]
async fn ordinary_reviews_overtake_costly_ones() {
    let service = service();
    let (release, released) = mpsc::channel::<()>();
    let blocker = service
        .slow_lane
        .run(Instant::now() + NEVER, move || released.recv_timeout(NEVER));
    let mut blocker = Box::pin(blocker);
    assert!((&mut blocker).now_or_never().is_none());

    let costly_to_decide = review(200, 1);
    let costly_to_read = review(1, 1) + &" ".repeat(1 << 20);
    let mut waiting = Vec::new();
    for body in [costly_to_decide, costly_to_read].iter().cycle().take(6) {
        let mut costly = Box::pin(assert_injected(service.clone(), body.clone()));
        assert!((&mut costly).now_or_never().is_none());
        waiting.push(costly);
    }
    for _ in 0..3 {
        assert_injected(service.clone(), review(1, 1)).await;
    }
    assert_eq!(answered(&service), Some(3));

    release.send(()).unwrap();
    blocker.await.unwrap().unwrap();
    futures::future::join_all(waiting).await;
    assert_eq!(answered(&service), Some(9));
}
