//! One of our init containers as the patch adds it, without its env.

use k8s_openapi::api::core::v1::ResourceRequirements;
use serde::Serialize;

use crate::mount::Mount;
use crate::pod::Pod;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NewContainer<'a> {
    pub command: Vec<String>,
    pub image: String,
    pub image_pull_policy: &'a str,
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<ResourceRequirements>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restart_policy: Option<&'static str>,
    pub security_context: SecurityContext,
    pub termination_message_policy: &'static str,
    pub volume_mounts: Vec<Mount>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SecurityContext {
    allow_privilege_escalation: bool,
    capabilities: Capabilities,
    read_only_root_filesystem: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    run_as_non_root: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    run_as_user: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seccomp_profile: Option<SeccompProfile>,
}

#[derive(Serialize)]
struct Capabilities {
    drop: [&'static str; 1],
}

#[derive(Serialize)]
#[serde(tag = "type")]
pub enum SeccompProfile {
    RuntimeDefault,
}

impl SecurityContext {
    /// All that Pod Security `restricted` asks for.
    pub fn restricted(uid: Option<i64>, has_seccomp: bool, pod: &Pod<'_>) -> Self {
        Self {
            allow_privilege_escalation: false,
            capabilities: Capabilities { drop: ["ALL"] },
            read_only_root_filesystem: true,
            // It is root only where the app is. The kubelet would then refuse to start it, as it would if the pod said `true`.
            run_as_non_root: match (uid, pod.uid()) {
                (Some(0), _) => Some(false),
                (None, Some(0)) => None,
                _ => Some(true),
            },
            run_as_user: uid,
            seccomp_profile: has_seccomp.then_some(SeccompProfile::RuntimeDefault),
        }
    }
}
