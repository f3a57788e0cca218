//! Finds the install, and checks what can be read from its objects.

use std::collections::BTreeMap;
use std::time::SystemTime;

use k8s_openapi::api::admissionregistration::v1::{MutatingWebhook, MutatingWebhookConfiguration};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Namespace, Service};
use kube::api::Api;
use kube::{Client, ResourceExt};

use super::output::{Report, Status};
use super::restarter;
use crate::cli::flags::DEFAULTS_VARIABLE;
use crate::cli::serve::{ALWAYS_VARIABLE, OPT_IN_VARIABLE, RESTARTER_VARIABLE};
use crate::cli::webhooks;
use op_core::scope::Scope;
use op_core::settings::Defaults;
use op_runtime::tls::authority::Root;

const OLD_CONFIGURATION: &str = "secrets-injector-webhook-config";

pub struct Install {
    pub webhook: MutatingWebhook,
    pub scope: Scope,
    pub defaults: Defaults,
    /// If the Deployment could not be read, those two are the chart's defaults.
    pub is_guess: bool,
}

impl Install {
    pub fn selects(&self, namespace: &Namespace) -> bool {
        webhooks::matches(self.webhook.namespace_selector.as_ref(), namespace.labels())
    }

    pub fn why_unserved(&self, namespace: &Namespace) -> Option<String> {
        let name = namespace.name_any();
        if !self.selects(namespace) {
            return Some(format!(
                "namespace \"{name}\" is left out by webhook.namespaceSelector or namespaces.never; change its labels or those values"
            ));
        }
        self.scope
            .serves(&name, &namespace.metadata.clone().into())
            .err()
            .map(|why| why.explain(&name).to_string())
    }
}

/// `subject` is the namespace that the user asks about.
pub async fn check(
    client: &Client,
    name: Option<&str>,
    subject: Option<&str>,
    report: &mut Report,
) -> Option<Install> {
    let (name, webhook) = find(client, name, report).await?;
    let Some(service) = webhook.client_config.service.clone() else {
        report.add(
            Status::Fault,
            "installed",
            format_args!("webhook configuration {name} names no Service; install the chart again"),
        );
        return None;
    };
    report.add(
        Status::Ok,
        "installed",
        format_args!(
            "webhook configuration {name} calls Service {}/{}",
            service.namespace, service.name
        ),
    );
    let (namespace, name) = (&service.namespace, &service.name);
    report.read(
        "ready",
        format_args!("Service {namespace}/{name}"),
        Api::<Service>::namespaced(client.clone(), namespace)
            .get(name)
            .await
            .map(drop),
    );
    let deployment = Api::<Deployment>::namespaced(client.clone(), namespace)
        .get(name)
        .await;
    let deployment = report.read(
        "ready",
        format_args!("Deployment {namespace}/{name}"),
        deployment,
    );
    if let Some(deployment) = &deployment {
        check_replicas(deployment, report);
    }
    check_bundle(&webhook, report);

    let is_guess = deployment.is_none();
    let env = webhooks::server_variables(deployment);
    let variable = |name: &str| env.get(name).map_or("", String::as_str);
    if !variable(RESTARTER_VARIABLE).is_empty() {
        restarter::check(client, namespace, name, subject, report).await;
    }
    Some(Install {
        webhook,
        is_guess,
        scope: Scope {
            needs_opt_in: variable(OPT_IN_VARIABLE) != "false",
            always: variable(ALWAYS_VARIABLE)
                .split(',')
                .map(String::from)
                .collect(),
        },
        defaults: Defaults::from_names(
            serde_json::from_str::<BTreeMap<String, String>>(variable(DEFAULTS_VARIABLE))
                .unwrap_or_default(),
        ),
    })
}

async fn find(
    client: &Client,
    name: Option<&str>,
    report: &mut Report,
) -> Option<(String, MutatingWebhook)> {
    // Nothing else can be checked without it, so this is a fault even when it is only forbidden.
    let mut installs = webhooks::find(client, name)
        .await
        .map_err(|error| {
            report.add(
                Status::Fault,
                "installed",
                format_args!("cannot read webhook configurations: {error}"),
            );
        })
        .ok()?;
    let names = installs
        .iter()
        .map(|(name, _)| &**name)
        .collect::<Vec<_>>()
        .join(", ");
    match installs.len() {
        0 => report.add(
            Status::Fault,
            "installed",
            "op-injector's webhook configuration does not exist; install the chart",
        ),
        1 => return installs.pop(),
        _ => report.add(
            Status::Fault,
            "installed",
            format_args!("there are several installs ({names}); choose one with --name"),
        ),
    }
    None
}

fn check_replicas(deployment: &Deployment, report: &mut Report) {
    let wanted = deployment
        .spec
        .as_ref()
        .and_then(|spec| spec.replicas)
        .unwrap_or(1);
    let ready = deployment
        .status
        .as_ref()
        .and_then(|status| status.ready_replicas)
        .unwrap_or(0);
    let count = format!("{ready} of {wanted} replicas are ready");
    if ready > 0 && ready >= wanted {
        return report.add(Status::Ok, "ready", count);
    }
    let look = format!(
        "kubectl -n {} describe pods -l app={}",
        deployment.namespace().unwrap_or_default(),
        deployment.name_any()
    );
    report.add(
        if ready == 0 {
            Status::Fault
        } else {
            Status::Warning
        },
        "ready",
        format_args!("{count}; see `{look}`"),
    );
}

fn check_bundle(webhook: &MutatingWebhook, report: &mut Report) {
    let roots = Root::all_in(
        webhook
            .client_config
            .ca_bundle
            .as_ref()
            .map_or(&[], |bundle| &bundle.0),
    );
    let remedy = "a ready replica writes it under tls.mode self; otherwise set tls.caBundle, or check cert-manager";
    match roots.iter().map(|root| root.expires).max() {
        None => report.add(
            Status::Fault,
            "bundle",
            format_args!("caBundle holds no certificate; {remedy}"),
        ),
        Some(expiry) if expiry < SystemTime::now() => {
            report.add(
                Status::Fault,
                "bundle",
                format_args!("every CA in caBundle has expired; {remedy}"),
            );
        }
        Some(expiry) => report.add(
            Status::Ok,
            "bundle",
            format_args!(
                "caBundle is valid until {}",
                humantime::format_rfc3339(expiry)
            ),
        ),
    }
}

pub async fn check_old_injector(client: &Client, report: &mut Report) {
    let found = Api::<MutatingWebhookConfiguration>::all(client.clone())
        .get_opt(OLD_CONFIGURATION)
        .await;
    let Some(found) = report.read("old-injector", OLD_CONFIGURATION, found) else {
        return;
    };
    let Some(configuration) = found else {
        return report.add(
            Status::Ok,
            "old-injector",
            format_args!("{OLD_CONFIGURATION} is not left over"),
        );
    };
    let mut is_running = false;
    if let Some(service) = configuration
        .webhooks
        .into_iter()
        .flatten()
        .find_map(|hook| hook.client_config.service)
    {
        let deployment = Api::<Deployment>::namespaced(client.clone(), &service.namespace)
            .get_opt(&service.name)
            .await;
        let what = format_args!(
            "Deployment {}/{}, which {OLD_CONFIGURATION} calls",
            service.namespace, service.name
        );
        let Some(deployment) = report.read("old-injector", what, deployment) else {
            return;
        };
        // After an upgrade in place, the Deployment of that name is ours.
        is_running = deployment.is_some_and(|deployment| {
            deployment
                .labels()
                .get("app.kubernetes.io/name")
                .is_none_or(|name| name != "op-injector")
                && deployment
                    .status
                    .and_then(|status| status.ready_replicas)
                    .is_some_and(|ready| ready > 0)
        });
    }
    let remedy = format!("`kubectl delete mutatingwebhookconfiguration {OLD_CONFIGURATION}`");
    if is_running {
        report.add(
            Status::Warning,
            "old-injector",
            format_args!("the old injector runs too; when you uninstall it, run {remedy}"),
        );
    } else {
        report.add(
            Status::Fault,
            "old-injector",
            format_args!("{OLD_CONFIGURATION} is left over and blocks pods; run {remedy}"),
        );
    }
}
