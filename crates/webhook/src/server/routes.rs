//! The HTTP side of the two webhooks.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use op_runtime::server::{Limits, Refusal, RequestLimiter};

use crate::admission::{AdmissionService, ReviewError, Webhook};

const JSON: &str = "application/json";
/// The API server's default for a webhook's `timeoutSeconds`, and the most that it allows.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_TIMEOUT: Duration = Duration::from_secs(30);
/// The API server rounds the time that is left up to whole seconds, so the margin must exceed one.
const TIMEOUT_MARGIN: Duration = Duration::from_millis(1500);

struct RouterState {
    service: Arc<AdmissionService>,
    limiter: RequestLimiter,
}

pub fn router(service: Arc<AdmissionService>, limits: Limits) -> Router {
    let limiter = RequestLimiter::new(limits);
    Router::new()
        .route("/inject", post(inject))
        .route("/warn", post(warn))
        .with_state(Arc::new(RouterState { service, limiter }))
}

async fn inject(state: State<Arc<RouterState>>, request: Request) -> Result<Response, Refusal> {
    review(&state, Webhook::Inject, request).await
}

async fn warn(state: State<Arc<RouterState>>, request: Request) -> Result<Response, Refusal> {
    review(&state, Webhook::Warn, request).await
}

async fn review(
    RouterState { service, limiter }: &RouterState,
    webhook: Webhook,
    request: Request,
) -> Result<Response, Refusal> {
    let (head, body) = request.into_parts();
    let (body, reservation) = limiter.read_body(body).await?;
    if body.is_empty() {
        let message = "the body is empty; send an AdmissionReview";
        return Err(Refusal::malformed(message));
    }
    if !is_json(&head.headers) {
        return Err(Refusal::wrong_content_type(JSON));
    }
    let _in_flight = limiter.start_request()?;
    let answer = match service.review(webhook, body, time_limit(&head.uri)).await {
        Ok(answer) => limiter.hold_answer(answer, reservation)?,
        Err(ReviewError::Unreadable(why)) => return Err(Refusal::malformed(why.to_string())),
        Err(ReviewError::Busy) => return Err(Refusal::busy()),
    };
    Ok(([(CONTENT_TYPE, JSON)], answer).into_response())
}

fn is_json(headers: &HeaderMap) -> bool {
    let Some(Ok(content_type)) = headers.get(CONTENT_TYPE).map(|value| value.to_str()) else {
        return false;
    };
    let media_type = content_type.split(';').next().unwrap_or_default();
    media_type.trim().eq_ignore_ascii_case(JSON)
}

/// How long the review may wait for other servers, and still be answered before the API server
/// gives up. The API server says when that is in the parameter `timeout`.
fn time_limit(uri: &Uri) -> Duration {
    let mut parameters = uri.query().unwrap_or_default().split('&');
    let timeout = parameters
        .find_map(|parameter| parameter.strip_prefix("timeout="))
        .and_then(|text| humantime::parse_duration(text).ok())
        .unwrap_or(DEFAULT_TIMEOUT)
        .min(MAX_TIMEOUT);
    timeout.saturating_sub(TIMEOUT_MARGIN).max(timeout / 4)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_review_stops_waiting_before_the_api_server_does() {
        for (uri, milliseconds) in [
            ("/inject", 8500),
            ("/inject?timeout=soon", 8500),
            ("/inject?a=b&timeout=5s", 3500),
            ("/inject?timeout=1s", 250),
            ("/inject?timeout=1h", 28_500),
        ] {
            let limit = time_limit(&Uri::from_static(uri));
            assert_eq!(limit, Duration::from_millis(milliseconds), "{uri}");
        }
    }
}
