//! Decides what becomes of a pod or a workload, from what is already in memory.
//!
//! Nothing here waits. If a decision needs a fact from another server, it stops with a
//! [`Prerequisite`], and the service calls again once it has added that fact to [`ReviewFacts`].

use std::sync::Arc;

use op_contract::diagnostic::Diagnostic;
use op_core::decide::{DecisionInput, Undecided, decide};
use op_core::description::{DESCRIPTION, InstallDescription};
use op_core::gateway::{GatewayFacts, RuleCoverage};
use op_core::message::{Denial, DenialReason, Warnings};
use op_core::observe::Observation;
use op_core::pod::{Pod, workload};
use op_core::scope::{Namespace, Scope, Unserved};
use op_core::settings::{self, STATUS, SettingSource};
use op_core::{codes, lint, patch};
use serde_json::value::RawValue;

use super::lookups::{EntrypointLookups, LookupRequest, LookupResults};
use super::outcome::{AdmissionOutcome, SkipReason};
use super::request::{AdmissionRequest, malformed};
use super::slow_lane;
use crate::cluster::gateway::{GatewayState, WatchedGateway};
use crate::cluster::namespaces::Namespaces;

/// The kubelet puts this annotation on the API server's copy of a static pod.
const MIRROR_POD_ANNOTATION: &str = "kubernetes.io/config.mirror";

pub struct AdmissionPolicy {
    pub config: op_core::Config,
    pub scope: Scope,
    /// The namespaces that a restarter watches. `*` stands for all.
    pub restarter_namespaces: Vec<String>,
    /// This is `None` if the webhook runs without a cluster.
    pub namespaces: Option<Arc<Namespaces>>,
    /// This is `None` if the chart has no gateway.
    pub gateway: Option<Arc<WatchedGateway>>,
    pub lookups: EntrypointLookups,
}

/// What the service has gathered for one review.
#[derive(Default, Clone)]
pub(super) struct ReviewFacts {
    pub in_slow_lane: bool,
    pub namespace: Option<FetchedNamespace>,
    pub images: Option<LookupResults>,
}

#[derive(Clone)]
pub(super) enum FetchedNamespace {
    Current(Arc<Namespace>),
    /// The API server did not answer, and this is the namespace as the watch last saw it.
    LastSeen(Arc<Namespace>),
    Unknown,
}

/// What the service must do before the review can be decided.
pub(super) enum Prerequisite {
    MoveToSlowLane,
    FetchNamespace(String),
    LookUpImages {
        request: LookupRequest,
        /// The next attempt must use this same copy, whose settings chose the images.
        namespace: Arc<Namespace>,
    },
}

/// A pod or pod template, with what its review says about it.
#[derive(Clone, Copy)]
struct ReviewedPod<'a> {
    pod: &'a Pod<'a>,
    namespace_name: &'a str,
    /// The pod's size as JSON.
    bytes: usize,
    facts: &'a ReviewFacts,
}

impl AdmissionPolicy {
    /// Decides a review on the route `/inject`, which may patch or deny a new pod.
    pub(super) fn inject(
        &self,
        request: &mut AdmissionRequest<'_, Pod<'_>>,
        body_bytes: usize,
        facts: &ReviewFacts,
        warnings: &mut Warnings,
    ) -> Result<AdmissionOutcome, Prerequisite> {
        if !request.creates_pod() {
            return Ok(AdmissionOutcome::Skipped(SkipReason::NotPodCreate));
        }
        let Some(pod) = &request.object else {
            let denial = match request.decoding_denial.take() {
                Some(denial) => denial,
                None => malformed("the review has no request.object"),
            };
            return Ok(AdmissionOutcome::Denied(denial));
        };
        if request.dry_run == Some(true) && asks_for_description(pod) {
            let description = self.describe(request.namespace());
            return Ok(AdmissionOutcome::Described(patch::describe(&description)));
        }
        let reviewed = ReviewedPod {
            pod,
            namespace_name: request.namespace(),
            bytes: body_bytes,
            facts,
        };
        self.decide_pod(reviewed, warnings)
    }

    /// Decides a review on the route `/warn`, which only gives warnings. An object that cannot be
    /// read gets none.
    pub(super) fn warn(
        &self,
        request: &AdmissionRequest<'_, &RawValue>,
        facts: &ReviewFacts,
        warnings: &mut Warnings,
    ) -> Result<(), Prerequisite> {
        let (Some(object), Some(path)) = (request.object, request.template_path()) else {
            return Ok(());
        };
        let Ok(workload) = workload::read(object.get(), path) else {
            return Ok(());
        };
        lint::about_workload(&workload, warnings);
        let has_restarter = self.has_restarter(request.namespace());
        lint::about_auto_restart(&workload, request.kind(), has_restarter, warnings);

        let reviewed = ReviewedPod {
            pod: &workload.pod,
            namespace_name: request.namespace(),
            bytes: object.get().len(),
            facts,
        };
        let metadata = &workload.pod.metadata;
        let is_pod_with_inject_key =
            workload.path.is_empty() && settings::inject(metadata).is_some();
        if !is_pod_with_inject_key {
            self.warn_of_injection(reviewed, warnings)
        } else if metadata.annotations.get(STATUS).is_none() {
            self.warn_if_injection_was_missed(reviewed, warnings)
        } else {
            // The route `/inject` has seen this pod, and has given all other warnings.
            Ok(())
        }
    }

    fn describe(&self, namespace: &str) -> InstallDescription {
        let defaults = self.config.defaults.settings(SettingSource::Chart);
        InstallDescription {
            defaults: defaults
                .map(|setting| (setting.name.into(), setting.value.into()))
                .collect(),
            needs_opt_in: self.scope.must_opt_in(namespace),
            has_restarter: self.has_restarter(namespace),
            gateway: self.coverage(namespace),
        }
    }

    pub(super) fn serves(&self, name: &str, namespace: &Namespace) -> Result<(), Unserved> {
        self.scope.serves(name, namespace, self.coverage(name))
    }

    fn coverage(&self, namespace: &str) -> RuleCoverage {
        gateway_facts(self.gateway_state().as_deref(), namespace).coverage
    }

    fn gateway_state(&self) -> Option<Arc<GatewayState>> {
        self.gateway.as_ref()?.state()
    }

    fn has_restarter(&self, namespace: &str) -> bool {
        self.restarter_namespaces
            .iter()
            .any(|watched| watched == "*" || watched == namespace)
    }

    /// Gives the warnings that injection would give. A denial becomes a warning.
    fn warn_of_injection(
        &self,
        reviewed: ReviewedPod<'_>,
        warnings: &mut Warnings,
    ) -> Result<(), Prerequisite> {
        if let AdmissionOutcome::Denied(denial) = self.decide_pod(reviewed, warnings)?
            && !may_not_apply_to_pods(&denial, reviewed.facts)
        {
            warnings.push(pods_will_be_denied(&denial));
        }
        Ok(())
    }

    /// The pod asks for injection and is not injected. If the webhook `inject` would have changed
    /// or denied this pod, then that webhook cannot have seen the pod as it is.
    fn warn_if_injection_was_missed(
        &self,
        reviewed: ReviewedPod<'_>,
        warnings: &mut Warnings,
    ) -> Result<(), Prerequisite> {
        match self.decide_pod(reviewed, &mut Warnings::default()) {
            Ok(AdmissionOutcome::Injected(_) | AdmissionOutcome::Denied(_))
            | Err(Prerequisite::LookUpImages { .. }) => warnings.push(injector_not_called()),
            Ok(_) => {}
            Err(prerequisite) => return Err(prerequisite),
        }
        Ok(())
    }

    fn decide_pod(
        &self,
        reviewed: ReviewedPod<'_>,
        warnings: &mut Warnings,
    ) -> Result<AdmissionOutcome, Prerequisite> {
        let ReviewedPod { pod, facts, .. } = reviewed;
        if !settings::is_requested(&pod.metadata) {
            let own_settings = settings::on_object(&pod.metadata);
            if !facts.in_slow_lane && slow_lane::is_costly_to_decide(pod, own_settings) {
                return Err(Prerequisite::MoveToSlowLane);
            }
            lint::about_unrequested(pod, warnings);
            return Ok(AdmissionOutcome::Skipped(SkipReason::NotRequested));
        }
        if pod
            .metadata
            .annotations
            .get(MIRROR_POD_ANNOTATION)
            .is_some()
        {
            warnings.push(static_pod());
            return Ok(AdmissionOutcome::Skipped(SkipReason::StaticPod));
        }

        let namespace = match &facts.namespace {
            None => self.watched_namespace(reviewed.namespace_name)?,
            Some(FetchedNamespace::Current(namespace)) => namespace.clone(),
            Some(FetchedNamespace::LastSeen(namespace)) => {
                warnings.push(namespace_as_last_seen());
                namespace.clone()
            }
            Some(FetchedNamespace::Unknown) => {
                return Ok(AdmissionOutcome::Denied(namespace_unknown()));
            }
        };
        if let Err(unserved) = self.serves(reviewed.namespace_name, &namespace) {
            warnings.push(unserved.warning(reviewed.namespace_name));
            return Ok(AdmissionOutcome::Skipped(match unserved {
                Unserved::Disabled => SkipReason::NamespaceDisabled,
                Unserved::NotOptedIn | Unserved::InNoRule => SkipReason::NamespaceNotOptedIn,
            }));
        }

        let all_settings = settings::on_object(&pod.metadata)
            .chain(namespace.defaults.settings(SettingSource::Namespace))
            .chain(self.config.defaults.settings(SettingSource::Chart));
        if !facts.in_slow_lane && slow_lane::is_costly_to_decide(pod, all_settings) {
            return Err(Prerequisite::MoveToSlowLane);
        }
        self.run_core(reviewed, &namespace, warnings)
    }

    /// The watch may lag behind a namespace that has just opted in. So the watch's copy is used
    /// only if it says that the namespace is served, and no pod is skipped on its word.
    fn watched_namespace(&self, name: &str) -> Result<Arc<Namespace>, Prerequisite> {
        let Some(namespaces) = &self.namespaces else {
            return Ok(Arc::default());
        };
        match namespaces.current(name) {
            Some(namespace) if self.serves(name, &namespace).is_ok() => Ok(namespace),
            _ => Err(Prerequisite::FetchNamespace(name.into())),
        }
    }

    fn run_core(
        &self,
        reviewed: ReviewedPod<'_>,
        namespace: &Arc<Namespace>,
        warnings: &mut Warnings,
    ) -> Result<AdmissionOutcome, Prerequisite> {
        let ReviewedPod { pod, facts, .. } = reviewed;
        let gateway = self.gateway_state();
        let input = DecisionInput {
            observation: &Observation::of(pod),
            pod_bytes: reviewed.bytes,
            namespace: &namespace.defaults,
            config: &self.config,
            gateway: gateway_facts(gateway.as_deref(), reviewed.namespace_name),
        };
        let decided = decide(
            input,
            |images| match &facts.images {
                Some(results) => Ok(results.entrypoints.clone()),
                None => self.lookups.cached(images, pod, reviewed.namespace_name),
            },
            warnings,
        );
        if let Some(results) = &facts.images {
            for warning in &results.warnings {
                warnings.push(warning.clone());
            }
        }
        match decided {
            Ok(decision) if decision.targets.is_empty() => {
                Ok(AdmissionOutcome::Skipped(SkipReason::NoContainerSelected))
            }
            Ok(decision) if decision.patch.is_empty() => Ok(AdmissionOutcome::Unchanged),
            Ok(decision) => Ok(AdmissionOutcome::Injected(decision.patch)),
            Err(Undecided::Denied(denial)) => Ok(AdmissionOutcome::Denied(denial)),
            Err(Undecided::Waiting(request)) => Err(Prerequisite::LookUpImages {
                request,
                namespace: namespace.clone(),
            }),
        }
    }
}

fn gateway_facts<'a>(state: Option<&'a GatewayState>, namespace: &'a str) -> GatewayFacts<'a> {
    state.map_or_else(GatewayFacts::default, |state| state.facts(namespace))
}

fn asks_for_description(pod: &Pod<'_>) -> bool {
    pod.metadata.annotations.get(DESCRIPTION).is_some() && !settings::is_requested(&pod.metadata)
}

/// Returns whether a workload's pods may well be admitted, although its template was denied.
fn may_not_apply_to_pods(denial: &Denial, facts: &ReviewFacts) -> bool {
    match (denial.reason, &facts.images) {
        (DenialReason::NamespaceUnknown, _) => true,
        (DenialReason::Entrypoint, Some(results)) => results.failures_may_pass,
        _ => false,
    }
}

/// The warning keeps the denial's code. The container's name stays behind the opening words.
fn pods_will_be_denied(denial: &Denial) -> Diagnostic {
    let mut warning = Diagnostic::clone(&denial.diagnostic);
    let remedy = warning.remedy.take();
    warning.cause = format!("its pods will be denied: {warning}");
    warning.container = None;
    warning.remedy = remedy;
    warning
}

fn injector_not_called() -> Diagnostic {
    let cause =
        "not injected: the injector was not called, as when a later webhook adds the inject key";
    Diagnostic::new(codes::NOT_INJECTED, cause).with_remedy("put the key in the manifest")
}

fn static_pod() -> Diagnostic {
    let cause = "not injected: the kubelet runs a static pod from its file";
    Diagnostic::new(codes::NOT_INJECTED, cause).with_remedy("use `op-injector inject` on that")
}

fn namespace_as_last_seen() -> Diagnostic {
    let cause = "the API server did not give the injector the namespace, \
                 so its settings as last seen are used";
    Diagnostic::new(codes::NAMESPACE_UNREADABLE, cause)
}

fn namespace_unknown() -> Denial {
    let cause = "the injector cannot read the pod's namespace from the API server";
    let diagnostic = Diagnostic::new(codes::NAMESPACE_UNREADABLE, cause)
        .with_remedy("try again, and see its log");
    DenialReason::NamespaceUnknown.deny(diagnostic)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_denial_that_becomes_a_warning_keeps_its_code_and_its_words() {
        let diagnostic = Diagnostic::new(codes::WRONG_MODE, "it fails")
            .in_container("app")
            .with_remedy("fix it");
        let warning = pods_will_be_denied(&DenialReason::InvalidSetting.deny(diagnostic));
        assert_eq!(warning.code, codes::WRONG_MODE);
        assert_eq!(
            warning.message(),
            "its pods will be denied: container \"app\": it fails; fix it"
        );
    }
}
