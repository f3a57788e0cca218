//! Reads `/status` from the admin port of one of the chart's pods, through the API server.

use k8s_openapi::api::core::v1::Pod;
use kube::core::Request;
use kube::{Client, Resource, ResourceExt};
use op_contract::diagnostic::Diagnostic;
use serde::de::DeserializeOwned;

use super::pod_status;
use crate::cli::codes;

const ADMIN_PORT: u16 = 8080;

/// A running init container does not count.
pub fn is_running(pod: &Pod) -> bool {
    let statuses = pod
        .status
        .as_ref()
        .and_then(|status| status.container_statuses.as_deref());
    pod.metadata.deletion_timestamp.is_none()
        && statuses
            .unwrap_or_default()
            .iter()
            .any(pod_status::is_running)
}

/// The error is a warning that the pod was not checked.
pub async fn read<T: DeserializeOwned>(client: &Client, pod: &Pod) -> Result<T, Box<Diagnostic>> {
    request(client, pod).await.map_err(|error| {
        let message = op_runtime::api_error::describe(&error);
        let cause = format!("not checked, so see its log: {message}");
        Diagnostic::new(codes::NOT_CHECKED, cause).into()
    })
}

async fn request<T: DeserializeOwned>(client: &Client, pod: &Pod) -> kube::Result<T> {
    let request = Request::new(Pod::url_path(&(), pod.namespace().as_deref()))
        .get_subresource("proxy/status", &format!("{}:{ADMIN_PORT}", pod.name_any()))
        .map_err(kube::Error::BuildRequest)?;
    client.request(request).await
}
