//! Reads the end of the log of a sidecar `op-refresh`, which has the sidecar's state and report.

use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::LogParams;

const LINES: i64 = 100;
/// The API server cuts the newest lines off a log that passes this, so it must be ample.
const MAX_BYTES: i64 = 4 << 20;

pub async fn read(pods: &Api<Pod>, pod: &str, sidecar: &str) -> kube::Result<String> {
    let params = LogParams {
        container: Some(sidecar.into()),
        limit_bytes: Some(MAX_BYTES),
        tail_lines: Some(LINES),
        ..LogParams::default()
    };
    pods.logs(pod, &params).await
}
