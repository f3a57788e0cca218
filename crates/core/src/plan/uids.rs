//! The uids of our init containers. `None` leaves the uid to the pod's own `runAsUser`.

use crate::config::Config;
use crate::pod::{Container, Pod};
use crate::targets::Target;
use op_contract::backend::Backend;

/// The user of the `op` image. The image gives it by name, which the kubelet cannot check against `runAsNonRoot`.
pub const OP_USER: i64 = 999;

/// Without `op`, a fetch runs as its app, which suits any rule on uids. But a sidecar of that uid that sees the fetch's
/// process could read its token.
pub fn for_fetch(pod: &Pod<'_>, target: &Target<'_>, config: &Config) -> Option<i64> {
    if target.backend == Backend::Connect && !pod.shares_processes() {
        return for_copy(pod, std::iter::once(target.container()), config);
    }
    config
        .init_uid
        .or_else(|| inherited(pod, not_root(pod, target.container())))
}

pub fn for_copy<'a>(
    pod: &Pod<'_>,
    mut apps: impl Iterator<Item = &'a Container<'a>>,
    config: &Config,
) -> Option<i64> {
    let own = apps.find_map(|app| not_root(pod, app));
    match config.init_uid {
        Some(default) => Some(own.unwrap_or(default)),
        None => inherited(pod, own),
    }
}

/// `OpenShift` gives each container its uid before webhooks are called.
fn inherited(pod: &Pod<'_>, of_app: Option<i64>) -> Option<i64> {
    pod.uid().is_none().then_some(of_app.unwrap_or(OP_USER))
}

fn not_root(pod: &Pod<'_>, app: &Container<'_>) -> Option<i64> {
    pod.uid_of(app).filter(|uid| *uid != 0)
}
