//! What sets one helper apart from the others, and the container that is made from that.

use k8s_openapi::api::core::v1::{
    Capabilities, Container, ResourceRequirements, SeccompProfile, SecurityContext,
};
use op_contract::backend::Backend;

use super::order::Slot;
use crate::config::Config;
use crate::mount::Mount;
use crate::observe::HelperRole;
use crate::pod::Pod;
use crate::targets::Target;

pub struct HelperRecipe<'a> {
    pub role: HelperRole,
    pub name: String,
    pub image: HelperImage<'a>,
    pub command: Vec<String>,
    pub mounts: Vec<Mount>,
    /// With `None`, the helper has the pod's uid.
    pub uid: Option<i64>,
    /// Whether a helper from an earlier pass is changed to `uid` too, because the files that it
    /// writes must belong to that uid.
    pub enforces_uid: bool,
    pub slot: Option<Slot>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum HelperImage<'a> {
    /// Our own image, which has `op-injector` and `op-launch`.
    Injector,
    /// 1Password's image of the `op` CLI.
    Op { tag: &'a str },
}

impl<'a> HelperImage<'a> {
    pub fn for_fetch(target: &Target<'a>) -> Self {
        match target.backend {
            Backend::Op => Self::Op {
                tag: target.options.version,
            },
            Backend::Connect | Backend::Gateway => Self::Injector,
        }
    }

    pub fn has_op(self) -> bool {
        matches!(self, Self::Op { .. })
    }
}

impl HelperRecipe<'_> {
    /// The helper as the patch adds it. The patch adds its env in separate operations.
    pub fn into_container(
        self,
        pod: &Pod<'_>,
        config: &Config,
        resources: Option<ResourceRequirements>,
        sets_seccomp: bool,
    ) -> Container {
        let (image, pull_policy) = match self.image {
            HelperImage::Op { tag } => (
                format!("{}:{tag}", config.op_repository),
                &config.op_pull_policy,
            ),
            HelperImage::Injector => (config.init_image.clone(), &config.init_pull_policy),
        };
        Container {
            name: self.name,
            image: Some(image),
            image_pull_policy: Some(pull_policy.clone()),
            command: Some(self.command),
            volume_mounts: Some(self.mounts.iter().map(Mount::to_volume_mount).collect()),
            resources,
            restart_policy: (self.role == HelperRole::Refresh).then(|| "Always".into()),
            security_context: Some(restricted(self.uid, pod, sets_seccomp)),
            termination_message_policy: Some("FallbackToLogsOnError".into()),
            ..Container::default()
        }
    }
}

/// A security context that passes Pod Security `restricted` wherever the app's does.
fn restricted(uid: Option<i64>, pod: &Pod<'_>, sets_seccomp: bool) -> SecurityContext {
    // A helper runs as root only where its app may. The kubelet would refuse to start it with
    // `runAsNonRoot: true`, which it could also inherit from the pod.
    let run_as_non_root = match (uid, pod.uid()) {
        (Some(0), _) => Some(false),
        (None, Some(0)) => None,
        _ => Some(true),
    };
    SecurityContext {
        allow_privilege_escalation: Some(false),
        capabilities: Some(Capabilities {
            add: None,
            drop: Some(vec!["ALL".into()]),
        }),
        read_only_root_filesystem: Some(true),
        run_as_non_root,
        run_as_user: uid,
        seccomp_profile: sets_seccomp.then(default_seccomp_profile),
        ..SecurityContext::default()
    }
}

pub fn default_seccomp_profile() -> SeccompProfile {
    SeccompProfile {
        type_: "RuntimeDefault".into(),
        localhost_profile: None,
    }
}
