//! Looks for the webhook configuration of 1Password's own injector. That injector creates the
//! configuration when it starts, so the configuration outlives an uninstall and then blocks pods.

use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use k8s_openapi::api::apps::v1::Deployment;
use kube::{Api, Client, ResourceExt};
use op_contract::diagnostic::Diagnostic;

use super::output::CheckReport;
use super::replicas::ready_replicas;
use crate::cli::codes;

const CHECK: &str = "old-injector";
const CONFIGURATION: &str = "secrets-injector-webhook-config";

pub async fn check(client: &Client, report: &mut CheckReport) {
    let api = Api::<MutatingWebhookConfiguration>::all(client.clone());
    let result = api.get_opt(CONFIGURATION).await;
    let Some(configuration) = report.value_or_report(CHECK, "webhook configurations", result)
    else {
        return;
    };
    let Some(configuration) = configuration else {
        report.ok(CHECK, format_args!("{CONFIGURATION} is not left over"));
        return;
    };
    let Some(is_running) = is_running(client, configuration, report).await else {
        return;
    };
    let command = format!("`kubectl delete mutatingwebhookconfiguration {CONFIGURATION}`");
    if is_running {
        let remedy = format!("when you uninstall it, run {command}");
        let diagnostic = Diagnostic::new(codes::OLD_INJECTOR_RUNNING, "the old injector runs too");
        report.warning(CHECK, diagnostic.with_remedy(remedy));
    } else {
        let cause = format!("{CONFIGURATION} is left over and blocks pods");
        let diagnostic = Diagnostic::new(codes::OLD_INJECTOR_LEFT_OVER, cause);
        report.fault(CHECK, diagnostic.with_remedy(format_args!("run {command}")));
    }
}

/// Returns `None` if the old injector's Deployment cannot be read.
async fn is_running(
    client: &Client,
    configuration: MutatingWebhookConfiguration,
    report: &mut CheckReport,
) -> Option<bool> {
    let mut webhooks = configuration.webhooks.unwrap_or_default().into_iter();
    let Some(service) = webhooks.find_map(|webhook| webhook.client_config.service) else {
        return Some(false);
    };
    let (namespace, name) = (&service.namespace, &service.name);
    let api = Api::<Deployment>::namespaced(client.clone(), namespace);
    let what = format!("Deployment {namespace}/{name}, which {CONFIGURATION} calls");
    let deployment = report.value_or_report(CHECK, what, api.get_opt(name).await)?;
    Some(deployment.is_some_and(|found| !is_ours(&found) && ready_replicas(&found) > 0))
}

/// After an upgrade in place, our Deployment has the old injector's name.
fn is_ours(deployment: &Deployment) -> bool {
    let label = deployment.labels().get("app.kubernetes.io/name");
    label.is_some_and(|name| name == "op-injector")
}
