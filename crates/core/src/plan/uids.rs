//! Chooses the uids of our helpers. Each function returns `None` if the helper is to inherit the
//! pod's own `runAsUser`.

use op_contract::backend::Backend;

use crate::config::Config;
use crate::pod::{Container, Pod};
use crate::targets::Target;

/// The uid of the `op` image's user. The image gives that user by name, and the kubelet cannot
/// check a name against `runAsNonRoot`.
pub const OP_USER: i64 = 999;

/// A fetch that does not run `op` takes its app's uid, which satisfies any policy on uids. It does
/// not in a pod that shares its processes, where a sidecar of that uid could read the fetch's
/// token.
pub fn for_fetch(pod: &Pod<'_>, target: &Target<'_>, config: &Config) -> Option<i64> {
    let app = target.container();
    if target.backend != Backend::Op && !pod.shares_processes() {
        return like_apps(pod, [app], config);
    }
    config
        .init_uid
        .or_else(|| inherited(pod, non_root_uid(pod, app)))
}

/// The uid of the first of `apps` that has one other than root's, or else the configured uid.
pub fn like_apps<'a>(
    pod: &Pod<'_>,
    apps: impl IntoIterator<Item = &'a Container<'a>>,
    config: &Config,
) -> Option<i64> {
    let app_uid = apps.into_iter().find_map(|app| non_root_uid(pod, app));
    match config.init_uid {
        Some(configured) => Some(app_uid.unwrap_or(configured)),
        None => inherited(pod, app_uid),
    }
}

/// The uid under `init.runAsUser: inherit`. If the pod has no uid of its own, the app's is used,
/// because `OpenShift` gives each container its uid before it calls webhooks.
fn inherited(pod: &Pod<'_>, app_uid: Option<i64>) -> Option<i64> {
    match pod.uid() {
        Some(_) => None,
        None => Some(app_uid.unwrap_or(OP_USER)),
    }
}

fn non_root_uid(pod: &Pod<'_>, app: &Container<'_>) -> Option<i64> {
    pod.uid_of(app).filter(|uid| *uid != 0)
}
