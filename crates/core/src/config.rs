//! What the administrator decides for the whole cluster.

use k8s_openapi::api::core::v1::ResourceRequirements;

use crate::settings::Defaults;

/// The lowest memory limit that a helper in `op`'s image gets. `op` is large, and its copy on an
/// in-memory volume is charged to the container that writes it.
pub const MEMORY_FOR_OP: &str = "128Mi";
/// The least memory in which a fetch without `op` is known to run. A lower limit only gets a warning.
pub const MEMORY_FOR_CONNECT: &str = "8Mi";

#[derive(Default)]
pub struct Config {
    /// The chart's default settings.
    pub defaults: Defaults,
    /// The `op` image, without a tag.
    pub op_repository: String,
    pub op_pull_policy: String,
    /// Our own image, which holds `op-launch`.
    pub init_image: String,
    pub init_pull_policy: String,
    pub init_pull_secrets: Vec<String>,
    /// The uid of our helpers. With `None`, they inherit the pod's uid.
    pub init_uid: Option<i64>,
    /// The resources of our helpers. With `None`, they get a copy of the app's.
    pub init_resources: Option<ResourceRequirements>,
    /// Each amount in here replaces the sidecar's default for that amount.
    pub refresh_resources: ResourceRequirements,
    /// A `ConfigMap` in each pod's namespace that has the CA of a private Connect server.
    pub ca_config_map: Option<String>,
}
