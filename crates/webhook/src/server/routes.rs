//! The HTTP side of the two webhooks.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::header::{CONNECTION, CONTENT_TYPE};
use axum::http::{HeaderValue, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use tokio::sync::Semaphore;

use crate::admission::{AdmissionService, ReviewError, Webhook};
use op_runtime::budget::Share;
use op_runtime::server::body::{self, Refusal};

/// The API server gives no webhook longer.
pub const LONGEST_REVIEW: Duration = Duration::from_secs(30);
/// Counted once a body has arrived; until then, the limit on connections applies.
const REVIEWS_IN_FLIGHT: usize = 1024;
const BYTES_IN_FLIGHT: usize = 32 << 20;
const JSON: &str = "application/json";

struct Shared {
    admission: Arc<AdmissionService>,
    reviews: Semaphore,
    bytes: Arc<Semaphore>,
}

pub fn router(admission: Arc<AdmissionService>) -> Router {
    let shared = Shared {
        admission,
        reviews: Semaphore::new(REVIEWS_IN_FLIGHT),
        bytes: Semaphore::new(BYTES_IN_FLIGHT).into(),
    };
    Router::new()
        .route(
            "/inject",
            post(|State(shared), request| handle(shared, Webhook::Inject, request)),
        )
        .route(
            "/warn",
            post(|State(shared), request| handle(shared, Webhook::Warn, request)),
        )
        .with_state(Arc::new(shared))
}

async fn handle(shared: Arc<Shared>, webhook: Webhook, request: Request) -> Response {
    match review(&shared, webhook, request).await {
        Ok(answer) => {
            let mut response = Response::new(answer.into());
            response
                .headers_mut()
                .insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
            response
        }
        Err(Refusal {
            status,
            reason,
            message,
        }) => {
            tracing::debug!(reason, detail = message, "refused a request");
            shared.admission.metrics.refusal(reason);
            // An unread body ends the connection. Unless it is told, the client loses its next review on it.
            (status, [(CONNECTION, "close")], message + "\n").into_response()
        }
    }
}

async fn review(shared: &Shared, webhook: Webhook, request: Request) -> Result<Bytes, Refusal> {
    let (head, body) = request.into_parts();
    let mut share = Share::empty(&shared.bytes);
    let body = body::read(body, &mut share).await?;
    let malformed = |message: String| Refusal::new(StatusCode::BAD_REQUEST, "malformed", message);
    if body.is_empty() {
        return Err(malformed(
            "the body is empty; send an AdmissionReview".into(),
        ));
    }
    let content_type = head
        .headers
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok()?.split(';').next());
    if !content_type.is_some_and(|media_type| media_type.trim().eq_ignore_ascii_case(JSON)) {
        return Err(Refusal::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "content_type",
            "the content type must be application/json",
        ));
    }
    let _slot = shared.reviews.try_acquire().map_err(|_| Refusal::busy())?;
    match shared
        .admission
        .review(webhook, body, time_to_spend(&head.uri))
        .await
    {
        Ok(answer) => body::hold(answer, share),
        Err(ReviewError::Unreadable(why)) => Err(malformed(why.to_string())),
        Err(ReviewError::Busy) => Err(Refusal::busy()),
    }
}

/// `?timeout=` is the time left, rounded up to whole seconds, so more than one is kept spare.
fn time_to_spend(uri: &Uri) -> Duration {
    let given = uri.query().and_then(|query| {
        query
            .split('&')
            .find_map(|pair| pair.strip_prefix("timeout="))
    });
    let timeout = given
        .and_then(|text| humantime::parse_duration(text).ok())
        .unwrap_or(Duration::from_secs(10))
        .min(LONGEST_REVIEW);
    timeout
        .saturating_sub(Duration::from_millis(1500))
        .max(timeout / 4)
}
