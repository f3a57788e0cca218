//! Answers reviews: gathers what each decision needs, and counts and logs the outcome.
//!
//! Each attempt to decide a review starts again from the review's body. So a review that waits for
//! a namespace or an image holds only its body, and not the decoded pod.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use op_core::message::Warnings;
use op_core::pod::Pod;
use serde_json::value::RawValue;
use tokio::time::Instant;
use tracing::field::Empty;
use tracing::{Instrument, Span};

use super::outcome::AdmissionOutcome;
use super::policy::{AdmissionPolicy, FetchedNamespace, Prerequisite, ReviewFacts};
use super::request::{AdmissionRequest, UnreadableReview};
use super::response::AdmissionResponse;
use super::slow_lane::{self, SlowLane};
use crate::metrics::WebhookMetrics;

/// No valid name of an object is longer. A longer one is cut before it is logged.
const MAX_LOGGED_NAME_BYTES: usize = 253;

#[derive(Clone, Copy)]
pub(crate) enum Webhook {
    /// Patches or denies new pods.
    Inject,
    /// Runs the same core on workloads, and only warns.
    Warn,
}

impl Webhook {
    fn label(self) -> &'static str {
        match self {
            Self::Inject => "inject",
            Self::Warn => "warn",
        }
    }
}

pub struct AdmissionService {
    pub(crate) policy: AdmissionPolicy,
    pub(crate) metrics: Arc<WebhookMetrics>,
    pub(crate) slow_lane: SlowLane,
}

/// Why no `AdmissionReview` is sent in answer.
pub(crate) enum ReviewError {
    Unreadable(UnreadableReview),
    /// The review is costly, and its time ran out while it waited for the slow lane.
    Busy,
}

/// A review that has not been answered yet.
#[derive(Clone)]
struct PendingReview {
    webhook: Webhook,
    body: Bytes,
    started: Instant,
    span: Span,
    is_first_attempt: bool,
    facts: ReviewFacts,
}

/// How one attempt to decide a review has ended.
enum AttemptOutcome {
    /// This holds the encoded `AdmissionReview`.
    Answered(Vec<u8>),
    Needs(Prerequisite),
    Failed(ReviewError),
}

impl AdmissionService {
    pub fn new(policy: AdmissionPolicy, metrics: Arc<WebhookMetrics>) -> Self {
        Self {
            policy,
            metrics,
            slow_lane: SlowLane::default(),
        }
    }

    /// Returns the encoded answer. `time_limit` bounds all the waiting that the review does.
    pub(crate) async fn review(
        self: &Arc<Self>,
        webhook: Webhook,
        body: Bytes,
        time_limit: Duration,
    ) -> Result<Vec<u8>, ReviewError> {
        // The span has the level `error`, so that it is on whichever level is logged.
        let span = tracing::error_span!(
            "review",
            webhook = webhook.label(),
            uid = Empty,
            namespace = Empty
        );
        let review = PendingReview {
            webhook,
            started: Instant::now(),
            span: span.clone(),
            is_first_attempt: true,
            facts: ReviewFacts {
                in_slow_lane: slow_lane::is_costly_to_read(&body),
                ..ReviewFacts::default()
            },
            body,
        };
        self.attempt_until_answered(review, time_limit)
            .instrument(span)
            .await
    }

    async fn attempt_until_answered(
        self: &Arc<Self>,
        mut review: PendingReview,
        time_limit: Duration,
    ) -> Result<Vec<u8>, ReviewError> {
        let deadline = review.started + time_limit;
        loop {
            let outcome = if review.facts.in_slow_lane {
                self.attempt_in_slow_lane(review.clone(), deadline).await
            } else {
                self.attempt(&review)
            };
            match outcome {
                AttemptOutcome::Answered(answer) => return Ok(answer),
                AttemptOutcome::Failed(error) => return Err(error),
                AttemptOutcome::Needs(prerequisite) => {
                    self.fulfil(prerequisite, &mut review.facts, deadline).await;
                }
            }
            review.is_first_attempt = false;
        }
    }

    async fn attempt_in_slow_lane(
        self: &Arc<Self>,
        review: PendingReview,
        deadline: Instant,
    ) -> AttemptOutcome {
        let service = self.clone();
        let outcome = self.slow_lane.run(deadline, move || {
            review.span.in_scope(|| service.attempt(&review))
        });
        match outcome.await {
            Some(outcome) => outcome,
            None => AttemptOutcome::Failed(ReviewError::Busy),
        }
    }

    fn attempt(&self, review: &PendingReview) -> AttemptOutcome {
        match review.webhook {
            Webhook::Inject => self.attempt_inject(review),
            Webhook::Warn => self.attempt_warn(review),
        }
    }

    fn attempt_inject(&self, review: &PendingReview) -> AttemptOutcome {
        let mut request = match review.decode::<Pod<'_>>() {
            Ok(request) => request,
            Err(error) => return AttemptOutcome::Failed(error),
        };
        let mut warnings = Warnings::default();
        let body_bytes = review.body.len();
        let decided = self
            .policy
            .inject(&mut request, body_bytes, &review.facts, &mut warnings);
        match decided {
            Ok(outcome) => {
                let name = request.object.as_ref().and_then(name_or_prefix);
                AttemptOutcome::Answered(self.answer(review, &request, name, &outcome, &warnings))
            }
            Err(prerequisite) => AttemptOutcome::Needs(prerequisite),
        }
    }

    fn attempt_warn(&self, review: &PendingReview) -> AttemptOutcome {
        let request = match review.decode::<&RawValue>() {
            Ok(request) => request,
            Err(error) => return AttemptOutcome::Failed(error),
        };
        let mut warnings = Warnings::default();
        if let Err(prerequisite) = self.policy.warn(&request, &review.facts, &mut warnings) {
            return AttemptOutcome::Needs(prerequisite);
        }
        let outcome = if warnings.is_empty() {
            AdmissionOutcome::Unchanged
        } else {
            AdmissionOutcome::Warned
        };
        let name = request.name.as_deref();
        AttemptOutcome::Answered(self.answer(review, &request, name, &outcome, &warnings))
    }

    async fn fulfil(&self, prerequisite: Prerequisite, facts: &mut ReviewFacts, deadline: Instant) {
        match prerequisite {
            Prerequisite::MoveToSlowLane => facts.in_slow_lane = true,
            Prerequisite::FetchNamespace(name) => {
                facts.namespace = Some(self.fetch_namespace(&name, deadline).await);
            }
            Prerequisite::LookUpImages { request, namespace } => {
                if facts.namespace.is_none() {
                    facts.namespace = Some(FetchedNamespace::Current(namespace));
                }
                facts.images = Some(self.policy.lookups.fetch(request, deadline).await);
            }
        }
    }

    async fn fetch_namespace(&self, name: &str, deadline: Instant) -> FetchedNamespace {
        let Some(namespaces) = &self.policy.namespaces else {
            return FetchedNamespace::Unknown;
        };
        let error = match tokio::time::timeout_at(deadline, namespaces.fetch(name)).await {
            // A namespace that does not exist counts as one without labels or annotations.
            Ok(Ok(found)) => return FetchedNamespace::Current(found.unwrap_or_default()),
            Ok(Err(error)) => op_runtime::api_error::describe(&error),
            Err(elapsed) => elapsed.to_string(),
        };
        tracing::warn!(error, namespace = clip(name), "cannot read a namespace");
        match namespaces.last_seen(name) {
            // An old copy may let a pod be injected, but never lets one be skipped.
            Some(namespace) if self.policy.serves(name, &namespace).is_ok() => {
                FetchedNamespace::LastSeen(namespace)
            }
            _ => FetchedNamespace::Unknown,
        }
    }

    /// Encodes the answer, counts it, and writes the admission's one log line.
    fn answer<O>(
        &self,
        review: &PendingReview,
        request: &AdmissionRequest<'_, O>,
        object_name: Option<&str>,
        outcome: &AdmissionOutcome,
        warnings: &Warnings,
    ) -> Vec<u8> {
        let uid = &*request.uid;
        let response = match outcome {
            AdmissionOutcome::Injected(patch) | AdmissionOutcome::Described(patch) => {
                AdmissionResponse::patch(uid, patch)
            }
            AdmissionOutcome::Denied(denial) => AdmissionResponse::deny(uid, denial),
            AdmissionOutcome::Unchanged
            | AdmissionOutcome::Warned
            | AdmissionOutcome::Skipped(_) => AdmissionResponse::allow(uid),
        };
        let answer = response.with_warnings(warnings).encode();

        let webhook = review.webhook.label();
        let reason = outcome.reason_label();
        let duration = review.started.elapsed();
        self.metrics
            .count_admission(webhook, outcome.label(), reason.unwrap_or("none"), duration);
        // A field whose value is `None` is left out of the line.
        tracing::info!(
            webhook,
            uid,
            namespace = clip(request.namespace()),
            name = object_name.map(clip),
            outcome = outcome.label(),
            reason,
            dry_run = (request.dry_run == Some(true)).then_some(true),
            warnings = (!warnings.is_empty()).then_some(warnings.messages().len()),
            denial = outcome.denial().map(ToString::to_string),
            micros = u64::try_from(duration.as_micros()).unwrap_or(u64::MAX),
            "admission"
        );
        answer
    }
}

impl PendingReview {
    /// Decodes the request, and gives the span the fields that identify the review.
    fn decode<'a, O: serde::Deserialize<'a>>(
        &'a self,
    ) -> Result<AdmissionRequest<'a, O>, ReviewError> {
        let request = AdmissionRequest::decode(&self.body).map_err(ReviewError::Unreadable)?;
        // A text log would repeat a field that was recorded twice.
        if self.is_first_attempt {
            // A JSON log encodes all the span's fields again for each call, so there is only one.
            tracing::record_all!(
                self.span,
                uid = &*request.uid,
                namespace = clip(request.namespace())
            );
        }
        Ok(request)
    }
}

/// A controller's pod has only a `generateName` at admission.
fn name_or_prefix<'a>(pod: &'a Pod<'_>) -> Option<&'a str> {
    let name = pod.metadata.name.as_deref();
    name.or(pod.metadata.generate_name.as_deref())
}

fn clip(name: &str) -> &str {
    &name[..name.floor_char_boundary(MAX_LOGGED_NAME_BYTES)]
}
