//! Asks the restarter how it is doing.

use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, ListParams};
use kube::core::Request;
use kube::{Client, Resource, ResourceExt};

use super::output::{Report, Status};

const CHECK: &str = "restarter";
const PORT: u16 = 8080;

/// `install` is the name of the webhook's Deployment. With `only`, the workloads of other namespaces are left out.
pub async fn check(
    client: &Client,
    namespace: &str,
    install: &str,
    only: Option<&str>,
    report: &mut Report,
) {
    let selector = format!("app={install}-restarter");
    let pods = Api::<Pod>::namespaced(client.clone(), namespace)
        .list(&ListParams::default().labels(&selector))
        .await;
    let Some(pods) = report.read(CHECK, format_args!("the pods in {namespace}"), pods) else {
        return;
    };
    let is_running = |pod: &&Pod| {
        let statuses = pod
            .status
            .iter()
            .flat_map(|status| status.container_statuses.iter().flatten());
        let mut states = statuses.filter_map(|status| status.state.as_ref());
        pod.metadata.deletion_timestamp.is_none() && states.any(|state| state.running.is_some())
    };
    let newest = pods.items.iter().max_by_key(|pod| pod.creation_timestamp());
    let Some(pod) = newest.filter(is_running) else {
        let look = format!("kubectl -n {namespace} describe pods -l {selector}");
        return report.add(
            Status::Fault,
            CHECK,
            format_args!("it is not running; see `{look}`"),
        );
    };
    let mut status = match ask(client, namespace, &pod.name_any()).await {
        Ok(status) => status,
        Err(error) => {
            let why = if let kube::Error::Api(status) = error {
                status.message
            } else {
                error.to_string()
            };
            return report.add(
                Status::Warning,
                CHECK,
                format_args!("not checked, so see its log: {why}"),
            );
        }
    };
    for findings in [&mut status.faults, &mut status.warnings] {
        findings.retain(|finding| {
            finding
                .namespace
                .as_deref()
                .zip(only)
                .is_none_or(|(own, only)| own == only)
        });
    }
    if status.faults.is_empty() && status.has_polled {
        let (opted_in, stale) = (status.restartable_workloads, status.stale_workloads);
        report.add(
            Status::Ok,
            CHECK,
            format_args!(
                "it polls 1Password; workloads with auto-restart: {opted_in}, stale: {stale}"
            ),
        );
    } else if status.faults.is_empty() {
        report.add(
            Status::Warning,
            CHECK,
            "it has not finished its first poll; check again in a minute",
        );
    }
    for (level, findings) in [
        (Status::Fault, status.faults),
        (Status::Warning, status.warnings),
    ] {
        for finding in findings {
            report.add(level, CHECK, finding.message.replace(char::is_control, " "));
        }
    }
}

async fn ask(client: &Client, namespace: &str, pod: &str) -> kube::Result<op_restarter::Status> {
    let request = Request::new(Pod::url_path(&(), Some(namespace)))
        .get_subresource("proxy/status", &format!("{pod}:{PORT}"));
    client
        .request(request.map_err(kube::Error::BuildRequest)?)
        .await
}
