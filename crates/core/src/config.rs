//! What the administrator decides for the whole cluster.

use k8s_openapi::api::core::v1::ResourceRequirements;

use crate::settings::Defaults;

/// `op` is large, and its copy in an in-memory volume is charged to the container that writes it.
pub const MEMORY_FOR_OP: &str = "128Mi";
/// The least in which the fetch of `resolver: connect` is known to run. It is not imposed.
pub const MEMORY_FOR_CONNECT: &str = "8Mi";

#[derive(Default)]
pub struct Config {
    pub defaults: Defaults,
    pub op_repository: String,
    pub op_pull_policy: String,
    /// The image that holds `op-launch`.
    pub init_image: String,
    pub init_pull_policy: String,
    pub init_pull_secrets: Vec<String>,
    /// `None` inherits the uid from the pod.
    pub init_uid: Option<i64>,
    pub init_resources: Option<ResourceRequirements>,
    /// In place of the usual amounts of `op-refresh`.
    pub refresh_resources: ResourceRequirements,
    pub ca_config_map: Option<String>,
}
