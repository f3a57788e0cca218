//! Requests and connections that a server refuses to serve, and the metric that counts them.

use axum::http::StatusCode;
use axum::http::header::CONNECTION;
use axum::response::{IntoResponse, Response};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;

use crate::metrics::{self, Labels};

#[derive(Clone, Copy)]
pub(super) enum RefusalReason {
    Malformed,
    ContentType,
    TooLarge,
    Timeout,
    Busy,
    TooManyConnections,
    Handshake,
    Unauthenticated,
    Unavailable,
}

impl RefusalReason {
    /// The value of `reason` in logs and metrics.
    fn label(self) -> &'static str {
        match self {
            Self::Malformed => "malformed",
            Self::ContentType => "content_type",
            Self::TooLarge => "too_large",
            Self::Timeout => "timeout",
            Self::Busy => "busy",
            Self::TooManyConnections => "too_many_connections",
            Self::Handshake => "handshake",
            Self::Unauthenticated => "unauthenticated",
            Self::Unavailable => "unavailable",
        }
    }
}

/// The error of a handler that will not serve a request. The server logs and counts it.
#[derive(Clone)]
pub struct Refusal {
    status: StatusCode,
    reason: RefusalReason,
    message: String,
}

impl Refusal {
    pub(super) fn new(
        status: StatusCode,
        reason: RefusalReason,
        message: impl Into<String>,
    ) -> Self {
        Self {
            status,
            reason,
            message: message.into(),
        }
    }

    pub fn malformed(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, RefusalReason::Malformed, message)
    }

    pub fn wrong_content_type(expected: &str) -> Self {
        Self::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            RefusalReason::ContentType,
            format!("the content type must be {expected}"),
        )
    }

    pub fn too_large(message: impl Into<String>) -> Self {
        Self::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            RefusalReason::TooLarge,
            message,
        )
    }

    pub fn unauthenticated(message: impl Into<String>) -> Self {
        Self::new(
            StatusCode::UNAUTHORIZED,
            RefusalReason::Unauthenticated,
            message,
        )
    }

    /// Something that the server depends on does not work now.
    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            RefusalReason::Unavailable,
            message,
        )
    }

    /// The value of `reason` in logs and metrics.
    pub fn reason(&self) -> &'static str {
        self.reason.label()
    }

    pub fn busy() -> Self {
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            RefusalReason::Busy,
            "too many requests or bytes are in flight; try again",
        )
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        // hyper closes a connection whose body was not read. A client that is not told of this
        // would send its next request on that connection, and lose the request.
        let headers = [(CONNECTION, "close")];
        let mut response = (self.status, headers, format!("{}\n", self.message)).into_response();
        // `RefusalCounter::record_response` finds the refusal there.
        response.extensions_mut().insert(self);
        response
    }
}

/// Counts refusals by reason. The default counter belongs to no registry, so nobody sees its
/// counts.
#[derive(Clone, Default)]
pub struct RefusalCounter(Family<Labels<1>, Counter>);

impl RefusalCounter {
    /// The program gives the help text, as it knows what the requests were for.
    pub fn register(registry: &mut Registry, help: &str) -> Self {
        Self(metrics::register(registry, "refusals", help))
    }

    pub(super) fn count(&self, reason: RefusalReason) {
        self.0.get_or_create(&[("reason", reason.label())]).inc();
    }

    /// Logs and counts the response if it was made from a [`Refusal`].
    pub(super) fn record_response(&self, response: &Response) {
        if let Some(refusal) = response.extensions().get::<Refusal>() {
            tracing::debug!(
                reason = refusal.reason.label(),
                detail = refusal.message,
                "refused a request"
            );
            self.count(refusal.reason);
        }
    }
}
