//! Sends a test pod through the API server as a dry run. Only the API server can show whether it
//! reaches the webhook, and whether it trusts the webhook's certificate.

use k8s_openapi::api::core::v1::Namespace;
use kube::api::{Api, ListParams};
use kube::{Client, ResourceExt};
use op_contract::diagnostic::Diagnostic;
use op_runtime::api_error;
use serde_json::Value;

use super::install::Install;
use super::output::CheckReport;
use super::test_pods::{self, MARKER_VARIABLE};
use crate::cli::api_errors::RefusalCause;
use crate::cli::codes;
use crate::cli::report::{ReportEntry, RowStatus};
use crate::cli::webhooks::{self, DryRun, ResponseWarnings};

/// Several namespaces are tried in turn, because a quota or a policy may refuse the test pod.
const MAX_NAMESPACES: usize = 5;
const TRUSTED: &str = "the API server trusts the injector's certificate";

/// Tries the test pod in `chosen`, or else in the most promising namespaces of the cluster.
pub async fn check_anywhere(
    client: &Client,
    install: &Install,
    chosen: Option<&str>,
    report: &mut CheckReport,
) {
    let result = find_candidates(client, install, chosen).await;
    if let Some(candidates) = report.value_or_report("dry-run", "namespaces", result) {
        check_in(client, install, &candidates, report).await;
    }
}

/// Served namespaces come first. A namespace that is only selected still shows that the webhook is
/// called.
async fn find_candidates(
    client: &Client,
    install: &Install,
    chosen: Option<&str>,
) -> kube::Result<Vec<Namespace>> {
    let api: Api<Namespace> = Api::all(client.clone());
    let mut namespaces = match chosen {
        Some(name) => vec![api.get(name).await?],
        None => api.list(&ListParams::default()).await?.items,
    };
    namespaces.retain(|namespace| {
        namespace.metadata.deletion_timestamp.is_none() && install.selects(namespace)
    });
    namespaces.sort_by_key(|namespace| install.why_unserved(namespace).is_some());
    namespaces.truncate(MAX_NAMESPACES);
    Ok(namespaces)
}

/// Stops at the first namespace whose dry run says something about the webhook.
pub async fn check_in(
    client: &Client,
    install: &Install,
    candidates: &[Namespace],
    report: &mut CheckReport,
) {
    let mut obstacle = "the webhook's namespace selector leaves no namespace to try".to_owned();
    let test_pod = test_pods::asking_for_injection(&install.test_pod_labels);
    for namespace in candidates {
        let name = namespace.name_any();
        match webhooks::dry_run(client, &name, &test_pod).await {
            Ok(DryRun::Admitted { pod, warnings }) => {
                return report_admission(install, namespace, Some(&pod), &warnings, report);
            }
            Ok(DryRun::Refused { message, warnings }) => {
                match RefusalCause::of(&message) {
                    RefusalCause::OurGuardDenies => {
                        return report_admission(install, namespace, None, &warnings, report);
                    }
                    RefusalCause::Forbidden if candidates.len() == 1 => {
                        return report.lacks_right("dry-run", "create pods");
                    }
                    _ => {}
                }
                if let Some((check, diagnostic)) = webhook_fault(&name, &message) {
                    return report.fault(check, diagnostic);
                }
                obstacle = format!("the test pod was refused for another reason: {message}");
            }
            Err(error) => return report.fault("dry-run", api_server_failure(&error)),
        }
    }
    report.not_checked("dry-run", obstacle);
}

pub fn api_server_failure(error: &anyhow::Error) -> Diagnostic {
    let cause = format!(
        "cannot ask the API server: {}",
        api_error::describe(error.as_ref())
    );
    Diagnostic::new(codes::API_ERROR, cause)
}

/// The name of the failed check and its finding, if a webhook has caused the refusal.
fn webhook_fault(namespace: &str, message: &str) -> Option<(&'static str, Diagnostic)> {
    match RefusalCause::of(message) {
        RefusalCause::OurCertificate => {
            let cause = format!("caBundle does not trust the injector's certificate: {message}");
            Some(("trust", Diagnostic::new(codes::WEBHOOK_NOT_TRUSTED, cause)))
        }
        RefusalCause::OurWebhookDenies | RefusalCause::OurWebhookFails => {
            let cause = format!("a pod in namespace \"{namespace}\" is refused: {message}");
            Some(("dry-run", Diagnostic::new(codes::POD_REFUSED, cause)))
        }
        RefusalCause::OtherWebhookFails => {
            let cause =
                format!("another webhook blocks pods in namespace \"{namespace}\": {message}");
            Some((
                "dry-run",
                Diagnostic::new(codes::OTHER_WEBHOOK_FAILS, cause),
            ))
        }
        RefusalCause::OurGuardDenies
        | RefusalCause::Forbidden
        | RefusalCause::QuotaExceeded
        | RefusalCause::Other => None,
    }
}

/// `pod` is `None` if the guard has refused the test pod, which was then not injected.
fn report_admission(
    install: &Install,
    namespace: &Namespace,
    pod: Option<&Value>,
    warnings: &ResponseWarnings,
    report: &mut CheckReport,
) {
    let title = format!("a pod in namespace \"{}\"", namespace.name_any());
    // A warning of our webhook proves that it was called.
    let has_warned = warnings.last_of_ours().is_some();
    let containers = pod.map(|pod| pod["spec"]["containers"].to_string());
    if containers.is_some_and(|json| json.contains(MARKER_VARIABLE)) {
        report.ok("trust", TRUSTED);
        report.ok("dry-run", format_args!("{title} comes back injected"));
    } else if has_warned && let Some(reason) = install.why_unserved(namespace) {
        report.ok("trust", TRUSTED);
        let assessment = ReportEntry::finding(RowStatus::Warning, reason)
            .with_prefix("the injector answers, but injected nothing");
        report.add("dry-run", assessment);
    } else {
        let cause = format!("{title} comes back without injection");
        let remedy = if install.webhook.is_some() {
            "check webhook.matchConditions; \
             under failurePolicy Ignore, a failed call looks the same"
        } else {
            "the injector is not installed or is down, or its selectors leave this namespace out, \
             so ask the cluster's administrator to run op-injector check"
        };
        let diagnostic = Diagnostic::new(codes::TEST_POD_NOT_INJECTED, cause).with_remedy(remedy);
        report.fault("dry-run", diagnostic);
    }
}
