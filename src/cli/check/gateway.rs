//! Checks the gateway: its replicas, its rules, and whether it can read 1Password.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use op_contract::diagnostic::Diagnostic;
use op_contract::gateway::config_map::{self, Data};
use op_contract::rules::Rules;
use op_core::codes::GATEWAY_UNAVAILABLE;
use op_gateway::{Role, Status};

use super::output::CheckReport;
use super::pod_status::{container_statuses, failed_exit, waiting_message};
use super::{admin_status, outage, replicas, token_key};
use crate::cli::codes;
use crate::cli::gateway_viewer::GatewayName;
use crate::cli::report::{ReportEntry, RowStatus};

const CHECK: &str = "gateway";

/// `checked_namespace` is the namespace that the user asks about. Returns the rules in force, if
/// they can be read.
pub async fn check(
    client: &Client,
    gateway: &GatewayName,
    checked_namespace: Option<&str>,
    report: &mut CheckReport,
) -> Option<Rules> {
    let GatewayName { namespace, name } = gateway;
    let result = Api::<Deployment>::namespaced(client.clone(), namespace)
        .get(name)
        .await;
    let what = format!("Deployment {namespace}/{name}");
    let deployment = report.value_or_report(CHECK, what, result);
    if let Some(deployment) = &deployment {
        replicas::check(CHECK, deployment, report);
        // The old replicas of a stuck rollout stay ready, with their old token.
        if let Some((secret, key)) = token_secret(deployment) {
            let secrets = Api::namespaced(client.clone(), namespace);
            token_key::check(&secrets, secret, key, CHECK, report).await;
        }
    }
    check_pods(client, namespace, name, report).await;

    let result = Api::<ConfigMap>::namespaced(client.clone(), namespace)
        .get(name)
        .await;
    let what = format!("ConfigMap {namespace}/{name}");
    let object = report.value_or_report(CHECK, what, result)?;
    let rules = check_data(&object.data.unwrap_or_default(), report);
    // With no replica, the API server's refusal would be retried until the time limit.
    if deployment.as_ref().map(replicas::ready_replicas) > Some(0) {
        outage::check(client, gateway, checked_namespace, report).await;
    }
    Some(rules)
}

/// The name and the key of the Secret from which a new replica gets its token.
fn token_secret(deployment: &Deployment) -> Option<(&str, &str)> {
    let pod = deployment.spec.as_ref()?.template.spec.as_ref()?;
    let volume = pod
        .volumes
        .iter()
        .flatten()
        .find(|volume| volume.name == "token")?;
    let source = volume.secret.as_ref()?;
    Some((
        source.secret_name.as_ref()?,
        &source.items.as_ref()?.first()?.key,
    ))
}

fn check_data(data: &Data, report: &mut CheckReport) -> Rules {
    if config_map::read_endpoint(data).is_none() {
        let cause = "it has not published its CA, so the pods that need it are denied";
        let diagnostic = Diagnostic::new(GATEWAY_UNAVAILABLE, cause);
        report.fault(
            CHECK,
            diagnostic.with_remedy("see why its replicas do not start, or their log"),
        );
    }
    let in_force = config_map::read_rules(data);
    let rules = in_force.rules.unwrap_or_default();
    if let Some(error) = in_force.error {
        let cause = format!("the last good rules stay in use, as the new ones are broken: {error}");
        let diagnostic = Diagnostic::new(codes::BAD_RULES, cause).with_remedy(
            "run helm upgrade with correct gateway.rules; Helm 4 needs --force-conflicts",
        );
        report.add(
            CHECK,
            ReportEntry::one_line_finding(RowStatus::Fault, diagnostic),
        );
    } else if rules.all().is_empty() {
        let diagnostic = Diagnostic::new(codes::BAD_RULES, "it has no rule, so it serves no pod");
        report.warning(CHECK, diagnostic.with_remedy("set gateway.rules"));
    } else {
        report.ok(CHECK, format_args!("rules in force: {}", rules.all().len()));
    }
    rules
}

/// Each replica has a role and a network of its own, so each is asked.
async fn check_pods(client: &Client, namespace: &str, name: &str, report: &mut CheckReport) {
    let selector = ListParams::default().labels(&format!("app={name}"));
    let result = Api::<Pod>::namespaced(client.clone(), namespace)
        .list(&selector)
        .await;
    let what = format!("the pods in {namespace}");
    let Some(pods) = report.value_or_report(CHECK, what, result) else {
        return;
    };
    for pod in &pods {
        if let Some(diagnostic) = explain_failed_start(pod) {
            let entry = ReportEntry::one_line_finding(RowStatus::Fault, diagnostic);
            report.add(CHECK, entry.with_prefix(pod.name_any()));
        }
    }
    for pod in pods.iter().filter(|pod| admin_status::is_running(pod)) {
        let entry = match admin_status::read(client, pod).await {
            Ok(status) => assess_status(status, namespace, &pod.name_any()),
            Err(not_checked) => ReportEntry::finding(RowStatus::Warning, *not_checked),
        };
        report.add(CHECK, entry.with_prefix(pod.name_any()));
    }
}

/// A replica's own last words say more than the kubelet's, which only tell of the back-off.
fn explain_failed_start(pod: &Pod) -> Option<Diagnostic> {
    if pod.metadata.deletion_timestamp.is_some() {
        return None;
    }
    let words = container_statuses(pod).find_map(|status| match failed_exit(status) {
        Some(exit) => exit.message.as_deref().or(exit.reason.as_deref()),
        None => waiting_message(status),
    })?;
    let last_line = words.trim().lines().last().unwrap_or_default();
    let cause = format!("it cannot start: {last_line}");
    let diagnostic = Diagnostic::new(codes::REPLICAS_NOT_READY, cause);
    Some(diagnostic.with_remedy("check the chart's gateway values, and the token"))
}

/// Returns `None` if the replica works with the others as it should.
fn explain_role(role: Role) -> Option<Diagnostic> {
    let cause = match role {
        Role::Leader | Role::Follower => return None,
        Role::Starting => "it is still waiting for the other replicas' copies",
        Role::CutOff => "it cannot reach the leader, and serves its own copies",
        Role::Alone => "it cannot reach a leader, so it shares nothing and adds to the requests",
    };
    let remedy = "if that lasts, see its log, and check that the gateway's pods may reach each \
                  other on port 8443";
    Some(Diagnostic::new(codes::REPLICA_CUT_OFF, cause).with_remedy(remedy))
}

fn assess_status(status: Status, namespace: &str, pod: &str) -> ReportEntry {
    if let Some(diagnostic) = status.role.and_then(explain_role) {
        return ReportEntry::one_line_finding(RowStatus::Warning, diagnostic);
    }
    let role = status.role.unwrap_or(Role::Leader).label();
    let last_read = status.seconds_since_contact.map_or_else(
        || "never".to_owned(),
        |seconds| format!("{seconds} seconds ago"),
    );
    let state = format!("({role}; last read {last_read})");
    match (status.error, status.vaults) {
        (Some(error), _) => {
            let advice = match status.cached_items {
                Some(1..) => "it holds cached items, so do not stop all replicas at once",
                _ => "if 1Password is up, check the chart's gateway values",
            };
            let remedy = format!("{advice}, and see `kubectl -n {namespace} logs {pod}`");
            let diagnostic = Diagnostic::new(error.code, format!("{} {state}", error.cause));
            ReportEntry::one_line_finding(RowStatus::Fault, diagnostic.with_remedy(remedy))
        }
        (None, Some(count)) => {
            let message =
                format!("it reads 1Password {state}; vaults that its token sees: {count}");
            ReportEntry::statement(RowStatus::Ok, message)
        }
        (None, None) => {
            let cause = "not checked: it has not had an answer from 1Password yet";
            let diagnostic = Diagnostic::new(codes::NOT_CHECKED, cause);
            ReportEntry::finding(RowStatus::Warning, diagnostic)
        }
    }
}
