//! Answers reviews: gathers what a decision needs, and counts and logs it.
//!
//! Deciding never waits. When it lacks a fact, the fact is fetched and the review is decided
//! again, so a waiting review holds only its body.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use serde_json::value::RawValue;
use tokio::time::Instant;

use super::lookups::{Answers, Lookups, Wanted};
use super::review::{self, Request, Unreadable};
use super::slow_lane::{self, SlowLane};
use crate::cluster::namespaces::Namespaces;
use op_core::decide::{DecisionInput, Undecided, decide};
use op_core::lint;
use op_core::message::{Denial, DenialReason, Warnings};
use op_core::observe::Observation;
use op_core::patch::Patch;
use op_core::pod::{Pod, workload};
use op_core::scope::{Namespace, Scope, Unserved};
use op_core::settings::{self, STATUS, SettingSource};
use op_runtime::metrics::Metrics;

const NOT_SEEN: &str = "not injected: the injector was not called, as when a later webhook adds the inject key; \
    put the key in the manifest";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Webhook {
    Inject,
    /// Runs the same core on workloads, and only warns.
    Warn,
}

pub struct Admission {
    pub config: op_core::Config,
    pub scope: Scope,
    /// Those that a restarter watches, or `*`.
    pub restarter_namespaces: Vec<String>,
    /// `None` without a cluster.
    pub namespaces: Option<Arc<Namespaces>>,
    pub lookups: Lookups,
    pub slow_lane: SlowLane,
    pub metrics: Arc<Metrics>,
}

pub enum NoAnswer {
    Unreadable(Unreadable),
    /// It is costly, and others took all its time.
    Busy,
}

/// What has been found out for one review.
#[derive(Default, Clone)]
struct Facts {
    is_costly: bool,
    namespace: Option<Fetched>,
    images: Option<Answers>,
}

#[derive(Clone)]
enum Fetched {
    Current(Arc<Namespace>),
    /// The API server could not say, and this is how the watch last saw it.
    Earlier(Arc<Namespace>),
    Unknown,
}

enum Need {
    SlowLane,
    Namespace(String),
    Images(Wanted, Arc<Namespace>),
}

/// The answer, or what must be done before the review is decided again.
type Step = Result<Result<Vec<u8>, Need>, Unreadable>;

enum Verdict {
    Injected(Patch),
    Unchanged,
    Skipped(&'static str),
    Denied(Denial),
}

impl Admission {
    /// `time_to_spend` is asked only if the review must wait.
    pub async fn review(
        self: &Arc<Self>,
        webhook: Webhook,
        body: &Bytes,
        time_to_spend: impl Fn() -> Duration,
    ) -> Result<Vec<u8>, NoAnswer> {
        let started = Instant::now();
        let deadline = || started + time_to_spend();
        let mut facts = Facts {
            is_costly: slow_lane::is_costly_to_read(body),
            ..Facts::default()
        };
        // Each wait is boxed, so that the usual review does not carry these large futures.
        loop {
            let step = if facts.is_costly {
                let (this, body, facts) = (self.clone(), body.clone(), facts.clone());
                let work = move || this.step(webhook, &body, &facts, started);
                Box::pin(self.slow_lane.run(deadline(), work))
                    .await
                    .ok_or(NoAnswer::Busy)?
            } else {
                self.step(webhook, body, &facts, started)
            };
            match step.map_err(NoAnswer::Unreadable)? {
                Ok(answer) => return Ok(answer),
                Err(Need::SlowLane) => facts.is_costly = true,
                Err(Need::Namespace(name)) => {
                    facts.namespace = Some(Box::pin(self.fetch_namespace(&name, deadline())).await);
                }
                Err(Need::Images(wanted, namespace)) => {
                    facts.namespace.get_or_insert(Fetched::Current(namespace));
                    facts.images = Some(Box::pin(self.lookups.fetch(wanted, deadline())).await);
                }
            }
        }
    }

    fn step(&self, webhook: Webhook, body: &[u8], facts: &Facts, started: Instant) -> Step {
        match webhook {
            Webhook::Inject => self.inject(body, facts, started),
            Webhook::Warn => self.warn(body, facts, started),
        }
    }

    fn inject(&self, body: &[u8], facts: &Facts, started: Instant) -> Step {
        let (request, unread) = review::decode::<Pod<'_>>(body)?;
        let is_new_pod = request.operation.as_deref() == Some("CREATE")
            && request.template_path().is_some_and(<[_]>::is_empty);
        let mut warnings = Warnings::default();
        let verdict = match &request.object {
            _ if !is_new_pod => Ok(Verdict::Skipped("not_pod_create")),
            Some(pod) => self.judge(pod, request.namespace(), body.len(), facts, &mut warnings),
            None => Ok(Verdict::Denied(unread.unwrap_or_else(|| {
                Denial::new(DenialReason::Malformed, "the review has no request.object")
            }))),
        };
        let metadata = request.object.as_ref().map(|pod| &pod.metadata);
        let name = metadata.and_then(|metadata| {
            metadata
                .name
                .as_deref()
                .or(metadata.generate_name.as_deref())
        });
        Ok(verdict
            .map(|verdict| self.answer("inject", &request, name, &verdict, &warnings, started)))
    }

    fn warn<'a>(&self, body: &'a [u8], facts: &Facts, started: Instant) -> Step {
        let (request, _) = review::decode::<&RawValue>(body)?;
        let mut warnings = Warnings::default();
        let read = |(object, path): (&'a RawValue, _)| {
            Some((workload::read(object.get(), path).ok()?, object.get().len()))
        };
        if let Some((workload, bytes)) = request.object.zip(request.template_path()).and_then(read)
        {
            lint::about_workload(&workload, &mut warnings);
            let (pod, namespace) = (&workload.pod, request.namespace());
            let has_restarter = self
                .restarter_namespaces
                .iter()
                .any(|name| name == "*" || name == namespace);
            lint::about_auto_restart(&workload, request.kind(), has_restarter, &mut warnings);
            if !workload.path.is_empty() || settings::inject(&pod.metadata).is_none() {
                match self.judge(pod, namespace, bytes, facts, &mut warnings) {
                    Err(need) => return Ok(Err(need)),
                    Ok(Verdict::Denied(denial)) if !is_in_doubt(&denial, facts) => {
                        warnings.add(format_args!("its pods will be denied: {denial}"));
                    }
                    Ok(_) => {}
                }
            } else if pod.metadata.annotations.get(STATUS).is_none() {
                // If the injector has seen this pod, it has said all else that there is to say.
                match self.judge(pod, namespace, bytes, facts, &mut Warnings::default()) {
                    Ok(Verdict::Injected(_) | Verdict::Denied(_)) | Err(Need::Images(..)) => {
                        warnings.add(NOT_SEEN)
                    }
                    Err(need) => return Ok(Err(need)),
                    Ok(_) => {}
                }
            }
        }
        Ok(Ok(self.answer(
            "warn",
            &request,
            request.name.as_deref(),
            &Verdict::Unchanged,
            &warnings,
            started,
        )))
    }

    fn judge(
        &self,
        pod: &Pod<'_>,
        name: &str,
        pod_bytes: usize,
        facts: &Facts,
        warnings: &mut Warnings,
    ) -> Result<Verdict, Need> {
        let own = || settings::on_object(&pod.metadata);
        if !settings::is_requested(&pod.metadata) {
            if !facts.is_costly && slow_lane::is_costly_to_decide(pod, own()) {
                return Err(Need::SlowLane);
            }
            lint::about_unrequested(pod, warnings);
            return Ok(Verdict::Skipped("not_requested"));
        }
        if pod
            .metadata
            .annotations
            .get("kubernetes.io/config.mirror")
            .is_some()
        {
            warnings.add("not injected: the kubelet runs a static pod from its file; use `op-injector inject` on that");
            return Ok(Verdict::Skipped("static_pod"));
        }
        let namespace = match (&facts.namespace, &self.namespaces) {
            (Some(Fetched::Current(fetched)), _) => fetched.clone(),
            (Some(Fetched::Earlier(known)), _) => {
                warnings.add(
                    "the API server did not give the injector the namespace, so its settings as last seen are used",
                );
                known.clone()
            }
            (Some(Fetched::Unknown), _) => {
                let message = "the injector cannot read the pod's namespace from the API server; try again, and see its log";
                return Ok(Verdict::Denied(Denial::new(
                    DenialReason::NamespaceUnknown,
                    message,
                )));
            }
            // The watch may lag, so it is never the ground for skipping a pod.
            (None, Some(watched)) => watched
                .current(name)
                .filter(|known| self.scope.serves(name, known).is_ok())
                .ok_or_else(|| Need::Namespace(name.into()))?,
            (None, None) => Arc::default(),
        };
        if let Err(why) = self.scope.serves(name, &namespace) {
            warnings.add(format_args!("not injected: {}", why.explain(name)));
            return Ok(Verdict::Skipped(if why == Unserved::Disabled {
                "namespace_disabled"
            } else {
                "namespace_not_opted_in"
            }));
        }

        let inherited = namespace
            .defaults
            .settings(SettingSource::Namespace)
            .chain(self.config.defaults.settings(SettingSource::Chart));
        if !facts.is_costly && slow_lane::is_costly_to_decide(pod, own().chain(inherited)) {
            return Err(Need::SlowLane);
        }
        let look_up = |images| match &facts.images {
            Some(answers) => Ok(answers.entrypoints.clone()),
            None => self.lookups.remembered(images, pod, name),
        };
        let observation = &Observation::of(pod);
        let decided = decide(
            DecisionInput {
                observation,
                pod_bytes,
                namespace: &namespace.defaults,
                config: &self.config,
            },
            look_up,
            warnings,
        );
        facts
            .images
            .iter()
            .flat_map(|answers| &answers.warnings)
            .for_each(|warning| warnings.add(warning));
        match decided {
            Ok(decision) if decision.targets.is_empty() => Ok(Verdict::Skipped("no_container")),
            Ok(decision) if decision.patch.is_empty() => Ok(Verdict::Unchanged),
            Ok(decision) => Ok(Verdict::Injected(decision.patch)),
            Err(Undecided::Denied(denial)) => Ok(Verdict::Denied(denial)),
            Err(Undecided::Waiting(wanted)) => Err(Need::Images(wanted, namespace.clone())),
        }
    }

    async fn fetch_namespace(&self, name: &str, deadline: Instant) -> Fetched {
        let Some(namespaces) = &self.namespaces else {
            return Fetched::Unknown;
        };
        let error = match tokio::time::timeout_at(deadline, namespaces.fetch(name)).await {
            Ok(Ok(found)) => return Fetched::Current(found.unwrap_or_default()),
            Ok(Err(error)) => error.to_string(),
            Err(elapsed) => elapsed.to_string(),
        };
        tracing::warn!(error, namespace = clip(name), "cannot read a namespace");
        let known = namespaces
            .last_seen(name)
            .filter(|known| self.scope.serves(name, known).is_ok());
        known.map_or(Fetched::Unknown, Fetched::Earlier)
    }

    /// Encodes the answer, counts it, and writes the admission's one log line.
    fn answer<O>(
        &self,
        webhook: &'static str,
        request: &Request<'_, O>,
        name: Option<&str>,
        verdict: &Verdict,
        warnings: &Warnings,
        started: Instant,
    ) -> Vec<u8> {
        let warnings = warnings.messages();
        let (outcome, reason, result) = match verdict {
            Verdict::Injected(patch) => ("injected", "none", Ok(Some(patch))),
            Verdict::Unchanged if webhook == "warn" && !warnings.is_empty() => {
                ("warned", "none", Ok(None))
            }
            Verdict::Unchanged => ("unchanged", "none", Ok(None)),
            Verdict::Skipped(reason) => ("skipped", *reason, Ok(None)),
            Verdict::Denied(denial) => ("denied", denial.reason.label(), Err(denial)),
        };
        let answer = review::encode(&request.uid, result, warnings);
        let took = started.elapsed();
        self.metrics.admission(webhook, outcome, reason, took);
        tracing::info!(
            webhook,
            uid = &*request.uid,
            namespace = clip(request.namespace()),
            name = name.map(clip),
            outcome,
            reason = (reason != "none").then_some(reason),
            dry_run = request.dry_run.filter(|is_dry| *is_dry),
            warnings = (!warnings.is_empty()).then_some(warnings.len()),
            denial = result.err().map(ToString::to_string),
            micros = u64::try_from(took.as_micros()).unwrap_or(u64::MAX),
            "admission"
        );
        answer
    }
}

/// Whether the workload's pods may well be admitted, though its template was not.
fn is_in_doubt(denial: &Denial, facts: &Facts) -> bool {
    denial.reason == DenialReason::NamespaceUnknown
        || (denial.reason == DenialReason::Entrypoint
            && facts
                .images
                .as_ref()
                .is_some_and(|answers| answers.may_change))
}

fn clip(name: &str) -> &str {
    &name[..name.floor_char_boundary(253)]
}
