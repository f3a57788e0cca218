//! Turns the outcome of a trial's pod into a row of the report.

use op_contract::backend::Backend;
use op_contract::diagnostic::{Code, Diagnostic};
use op_contract::op_error::{OP_SAID, OpError};
use op_contract::{failure_codes, pod_output};
use op_core::settings::Mode;

use super::pod_base::APP;
use super::runner::{FailedContainer, PodOutcome};
use super::setup::NamespaceSetup;
use super::trial::{Trial, TrialUid};
use crate::cli::api_errors::RefusalCause;
use crate::cli::codes;
use crate::cli::report::{ReportEntry, RowStatus};

/// After one of these failures, every other trial would fail on the same reference.
const REFERENCE_FAILURES: [Code; 5] = [
    failure_codes::NO_SUCH_VAULT,
    failure_codes::NO_SUCH_ITEM,
    failure_codes::NO_SUCH_FIELD,
    failure_codes::AMBIGUOUS_NAME,
    failure_codes::UNUSABLE_REFERENCE,
];

pub struct Diagnosis {
    pub assessment: ReportEntry,
    /// Why it is no use to run the remaining trials.
    pub stop_reason: Option<&'static str>,
}

impl Diagnosis {
    fn statement(status: RowStatus, message: &str) -> Self {
        Self {
            assessment: ReportEntry::statement(status, message),
            stop_reason: None,
        }
    }

    fn finding(status: RowStatus, diagnostic: Diagnostic) -> Self {
        Self {
            assessment: ReportEntry::finding(status, diagnostic),
            stop_reason: None,
        }
    }

    fn fault(diagnostic: Diagnostic) -> Self {
        Self::finding(RowStatus::Fault, diagnostic)
    }

    fn stop_because(mut self, reason: &'static str) -> Self {
        self.stop_reason = Some(reason);
        self
    }
}

/// Reads the outcome of [`Trial::Version`].
pub fn op_version(outcome: &PodOutcome) -> Option<String> {
    let PodOutcome::Succeeded { log } = outcome else {
        return None;
    };
    Some(log.trim_end().lines().last()?.trim().to_owned())
}

pub fn diagnose(trial: Trial, outcome: &PodOutcome, setup: &NamespaceSetup) -> Diagnosis {
    match outcome {
        PodOutcome::Succeeded { .. } if trial == Trial::Version => {
            let version =
                op_version(outcome).unwrap_or("unknown (its log could not be read)".into());
            let message = format!("version {version}, from {}", setup.fetch_image());
            Diagnosis::statement(RowStatus::Ok, &message)
        }
        PodOutcome::Succeeded { .. } => {
            Diagnosis::statement(RowStatus::Ok, "the app got the secret")
        }
        PodOutcome::Failed(container) => diagnose_failure(trial, container, setup),
        PodOutcome::Refused { message } => diagnose_refusal(trial, message),
        PodOutcome::CannotPull { image, message } => {
            let diagnostic = pull_failure(image, setup).with_detail(message);
            Diagnosis::fault(diagnostic).stop_because("an image cannot be pulled")
        }
        PodOutcome::CannotStart { container, message } => {
            let cause = format!("container \"{container}\" cannot start: {message}");
            let diagnostic = Diagnostic::new(codes::CONTAINER_CANNOT_START, cause)
                .with_remedy("check that the token's Secret and its key exist in this namespace");
            Diagnosis::fault(diagnostic).stop_because("a container cannot start")
        }
        PodOutcome::TimedOut { waiting_for } => {
            let cause = format!("time ran out: {waiting_for}");
            let diagnostic = Diagnostic::new(codes::POD_TIMED_OUT, cause)
                .with_remedy("see the namespace's events; raise --timeout for a slow node or pull");
            Diagnosis::fault(diagnostic).stop_because("an earlier pod ran out of time")
        }
        PodOutcome::Lost { reason } => {
            let cause = format!("the pod was lost: {reason}");
            let diagnostic = Diagnostic::new(codes::POD_LOST, cause);
            Diagnosis::fault(diagnostic.with_remedy("see the namespace's events"))
        }
        PodOutcome::Interrupted => Diagnosis::statement(RowStatus::Skipped, "interrupted"),
    }
}

fn diagnose_refusal(trial: Trial, message: &str) -> Diagnosis {
    if trial == Trial::Refresh && RefusalCause::of(message) == RefusalCause::QuotaExceeded {
        let reason = "the namespace's quota has no room for the sidecar";
        return Diagnosis::statement(RowStatus::Skipped, reason);
    }
    let cause = format!("the pod is refused: {message}");
    let remedy = "change what refuses it, or try another namespace";
    Diagnosis::fault(Diagnostic::new(codes::POD_REFUSED, cause).with_remedy(remedy))
}

fn pull_failure(image: &str, setup: &NamespaceSetup) -> Diagnostic {
    let remedy = if setup.backend == Backend::Op && image == setup.fetch_image() {
        "check the version setting and op.imageRepository, \
         and add a private registry's Secret to init.imagePullSecrets"
    } else {
        "make it pullable from this namespace; see init.image and init.imagePullSecrets"
    };
    let cause = format!("image {image} cannot be pulled");
    Diagnostic::new(codes::IMAGE_PULL_FAILED, cause).with_remedy(remedy)
}

fn diagnose_failure(
    trial: Trial,
    container: &FailedContainer,
    setup: &NamespaceSetup,
) -> Diagnosis {
    let is_app = container.name == APP;
    let output = if container.log.trim().is_empty() {
        &container.termination_message
    } else {
        &container.log
    };
    let reported = if is_app {
        pod_output::launch_failure(output)
    } else {
        pod_output::recorded_failure(&container.termination_message)
            .or_else(|| pod_output::helper_failure(output))
    };
    let case = FailedTrial {
        trial,
        setup,
        app_ran_op: is_app && matches!(trial, Trial::Secret(Mode::Run, _)),
    };

    let mut code = codes::CONTAINER_FAILED;
    if let Some(failure) = reported {
        if failure.code == failure_codes::ITEM_HAS_NO_FIELDS {
            let reason = Diagnostic::new(failure.code, failure.cause);
            return Diagnosis::finding(RowStatus::Skipped, reason);
        }
        match setup.backend {
            _ if is_app => {}
            Backend::Connect | Backend::Gateway if failure.remedy.is_some() => {
                return diagnose_failure_without_op(failure);
            }
            Backend::Op if is_failure_of_op(&failure) => return case.diagnose_op_failure(failure),
            _ => {}
        }
        code = failure.code;
    }
    let text = pod_output::without_records(output);
    match pod_output::read_op_error(&text) {
        Some(logged) => case.diagnose_op_failure(logged.failure),
        None => case.diagnose_other_failure(code, &container.name, &text),
    }
}

/// A fetch gives the words of `op` as its detail, unless `op` did not answer.
fn is_failure_of_op(failure: &Diagnostic) -> bool {
    failure.detail.is_some() || failure.code == failure_codes::NO_ANSWER
}

/// The detail names the reference and may suggest another name, so it joins the remedy.
fn diagnose_failure_without_op(mut failure: Diagnostic) -> Diagnosis {
    if let (Some(remedy), Some(detail)) = (&failure.remedy, failure.detail.take()) {
        failure.remedy = Some(format!("{remedy}. {detail}"));
    }
    Diagnosis::fault(failure).stop_because("an earlier fetch failed")
}

struct FailedTrial<'a> {
    trial: Trial,
    setup: &'a NamespaceSetup,
    /// Whether `op` ran in the failed app. No fetch has then trimmed the token or redacted the log.
    app_ran_op: bool,
}

impl FailedTrial<'_> {
    fn diagnose_op_failure(&self, mut failure: Diagnostic) -> Diagnosis {
        let words = failure.detail.and_then(|words| self.redact(&words));
        failure.detail = words.map(|words| format!("{OP_SAID}{words}"));

        let code = failure.code.clone();
        if self.app_ran_op && code == failure_codes::UNKNOWN_USER && self.has_unknown_uid() {
            return Diagnosis::finding(RowStatus::Limit, failure);
        }
        if REFERENCE_FAILURES.contains(&code) {
            return Diagnosis::fault(failure).stop_because("the reference cannot be read");
        }
        if self.app_ran_op {
            let was_refused = code == failure_codes::TOKEN_REFUSED;
            let mut tokens = self.setup.tokens.iter();
            if let Some(hint) = tokens.find_map(|token| token.check_white_space(was_refused)) {
                failure.remedy = Some(hint.to_string());
            }
        }
        let diagnosis = Diagnosis::fault(failure);
        if code == failure_codes::RATE_LIMITED {
            diagnosis.stop_because("the rate limit is used up")
        } else if code == failure_codes::NO_ANSWER {
            diagnosis.stop_because("op did not answer an earlier pod")
        } else {
            diagnosis
        }
    }

    fn diagnose_other_failure(&self, code: Code, container: &str, output: &str) -> Diagnosis {
        let remedy =
            "check the field's value, and that init.image is of the same release as the injector";
        let mut diagnostic =
            Diagnostic::new(code, format_args!("container \"{container}\" failed"))
                .with_remedy(remedy);
        // This puts the output on one line, and drops the notices of `op`.
        let words = OpError::read(output).message;
        diagnostic.detail = self.redact(&words);
        Diagnosis::fault(diagnostic)
    }

    fn has_unknown_uid(&self) -> bool {
        self.setup.cluster_assigns_uids || matches!(self.trial, Trial::Secret(_, TrialUid::Unknown))
    }

    /// Returns `None` if `words` may hold a token that the user could not read.
    fn redact(&self, words: &str) -> Option<String> {
        let mut redacted = words.to_owned();
        for token in &self.setup.tokens {
            match token.redact(&redacted) {
                Some(text) => redacted = text,
                None if self.app_ran_op => return None,
                // A fetch has redacted its own output.
                None => {}
            }
        }
        Some(redacted)
    }
}
