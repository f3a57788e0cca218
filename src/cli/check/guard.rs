//! Says which guard is in force, and finds a guard that an uninstalled release has left.

use k8s_openapi::api::admissionregistration::v1::ValidatingAdmissionPolicyBinding;
use kube::api::{Api, ListParams};
use kube::{Client, ResourceExt};
use op_contract::diagnostic::Diagnostic;

use super::output::CheckReport;
use super::test_pods;
use crate::cli::api_errors::{GUARD_SUFFIX, names_our_guard};
use crate::cli::codes;
use crate::cli::webhooks::{self, DryRun};

const CHECK: &str = "guard";
const LABELS: &str = "app.kubernetes.io/name=op-injector,app.kubernetes.io/component=guard";

/// The chart's `guard.action`, from the weakest to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum GuardAction {
    Off,
    Warn,
    Deny,
}

impl GuardAction {
    fn of(binding: &ValidatingAdmissionPolicyBinding) -> Self {
        let spec = binding.spec.as_ref();
        let actions = spec.and_then(|spec| spec.validation_actions.as_deref());
        let actions = actions.unwrap_or_default();
        if actions.iter().any(|action| action == "Deny") {
            Self::Deny
        } else if actions.iter().any(|action| action == "Warn") {
            Self::Warn
        } else {
            Self::Off
        }
    }

    /// `guard` names the guard, as the subject of the sentence.
    fn report(self, guard: &str, report: &mut CheckReport) {
        let pod = "a pod that would start with a reference as its secret";
        match self {
            Self::Deny => report.ok(CHECK, format_args!("Deny: {guard} refuses {pod}")),
            Self::Warn => report.info(CHECK, format_args!("Warn: {guard} only warns of {pod}")),
            Self::Off => report.info(CHECK, format_args!("Off: nothing stops {pod}")),
        }
    }
}

/// A user who may not read the guard's objects sees what it does to a dry run in `namespace`.
pub async fn check(client: &Client, namespace: Option<&str>, report: &mut CheckReport) {
    let api = Api::<ValidatingAdmissionPolicyBinding>::all(client.clone());
    let result = api.list(&ListParams::default().labels(LABELS)).await;
    if result.is_err()
        && let Some(namespace) = namespace
        && let Some(action) = try_out(client, namespace).await
    {
        return action.report("the guard", report);
    }
    let what = "the guard's policies";
    if let Some(bindings) = report.value_or_report(CHECK, what, result) {
        check_bindings(client, &bindings.items, report).await;
    }
}

/// Each guard covers the whole cluster, so with several installs the strongest is in force.
async fn check_bindings(
    client: &Client,
    bindings: &[ValidatingAdmissionPolicyBinding],
    report: &mut CheckReport,
) {
    let mut strongest = (GuardAction::Off, String::new());
    for binding in bindings {
        let name = binding.name_any();
        let Some(install_name) = name.strip_suffix(GUARD_SUFFIX) else {
            continue;
        };
        let installs = webhooks::find(client, Some(install_name)).await;
        if installs.is_ok_and(|installs| installs.is_empty()) {
            report.warning(CHECK, left_over(&name));
        }
        strongest = strongest.max((GuardAction::of(binding), name));
    }
    let (action, name) = strongest;
    action.report(&name, report);
}

fn left_over(name: &str) -> Diagnostic {
    let cause = format!(
        "{name} is left from a release that is uninstalled, and judges every pod that asks for injection"
    );
    let remedy = format!(
        "install the chart again, or run \
         `kubectl delete validatingadmissionpolicy,validatingadmissionpolicybinding {name}`"
    );
    Diagnostic::new(codes::GUARD_LEFT_OVER, cause).with_remedy(remedy)
}

/// Returns `None` if the test pod is refused before the guard has judged it.
async fn try_out(client: &Client, namespace: &str) -> Option<GuardAction> {
    let pod = test_pods::missing_injection();
    match webhooks::dry_run(client, namespace, &pod).await.ok()? {
        DryRun::Refused { message, .. } => names_our_guard(&message).then_some(GuardAction::Deny),
        DryRun::Admitted { warnings, .. } if warnings.headers().any(names_our_guard) => {
            Some(GuardAction::Warn)
        }
        DryRun::Admitted { .. } => Some(GuardAction::Off),
    }
}
