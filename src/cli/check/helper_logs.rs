//! Repeats what the logs of a pod's helpers say.

use k8s_openapi::api::core::v1::Pod;
use kube::api::LogParams;
use kube::{Api, Client, ResourceExt};
use op_contract::op_error::NOTE;
use op_contract::refresh::{FAILING, WORKING};

use super::output::{Report, Status};
use op_core::observe::{HelperRole, Observation};

const SIDECAR_LINES: i64 = 100;

pub async fn repeat(
    client: &Client,
    pod: &Pod,
    observation: &Observation<'_>,
    report: &mut Report,
) {
    let pods = Api::<Pod>::namespaced(client.clone(), &pod.namespace().unwrap_or_default());
    for helper in observation
        .containers
        .iter()
        .filter(|observed| matches!(observed.role, Some(HelperRole::Fetch | HelperRole::Refresh)))
    {
        let (name, is_sidecar) = (helper.name(), helper.role == Some(HelperRole::Refresh));
        let params = LogParams {
            container: Some(name.into()),
            limit_bytes: Some(64 * 1024),
            tail_lines: is_sidecar.then_some(SIDECAR_LINES),
            ..LogParams::default()
        };
        match pods.logs(&pod.name_any(), &params).await {
            Ok(log) if is_sidecar => match present_failure(&log) {
                Some(cause) => {
                    report.add(
                        Status::Fault,
                        "container",
                        format_args!("\"{name}\" cannot refresh: {cause}"),
                    );
                }
                None => report.add(
                    Status::Ok,
                    "container",
                    format_args!("\"{name}\" reports no failure"),
                ),
            },
            // What a fetch left as it was, such as a reference in a volume that is not rendered.
            Ok(log) => {
                for note in log.lines().filter_map(|line| line.strip_prefix(NOTE)) {
                    report.add(
                        Status::Warning,
                        "container",
                        format_args!("\"{name}\": {note}"),
                    );
                }
            }
            Err(kube::Error::Api(status)) if status.is_forbidden() => {
                return report.add(
                    Status::Warning,
                    "container",
                    "not checked: you may not read the fetch's log",
                );
            }
            // It has not started, or its log is gone.
            Err(_) => {}
        }
    }
}

fn present_failure(log: &str) -> Option<&str> {
    let mut lines = log
        .lines()
        .rev()
        .skip_while(|line| !line.starts_with(FAILING) && !line.starts_with(WORKING));
    lines.next().filter(|line| line.starts_with(FAILING))?;
    lines.next()
}
