//! Says where `auto-restart` has no effect, because another project's controller runs the pod.

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use op_contract::diagnostic::{Diagnostic, Quoted};
use op_core::codes::SETTING_HAS_NO_EFFECT;

use super::context::NamespaceContext;
use super::output::CheckReport;
use crate::cli::controllers::{self, auto_restart_in, controller_in};
use crate::cli::report::{ReportEntry, RowStatus};

pub async fn check(context: &NamespaceContext<'_>, pod: &Pod, report: &mut CheckReport) {
    let Some(owner) = controller_in(pod.owner_references()) else {
        return;
    };
    let namespace = context.namespace_name();
    let Some(controller) = controllers::find_foreign(context.client, &namespace, owner).await
    else {
        return;
    };
    let auto_restart = auto_restart_in(&pod.metadata)
        .or(controller.auto_restart)
        .or(auto_restart_in(&context.namespace.metadata));
    if auto_restart == Some(true) {
        let cause = format!(
            "auto-restart has no effect, as its controller is of the kind {}, \
             and only a Deployment, StatefulSet or DaemonSet is restarted",
            Quoted(&controller.kind)
        );
        let diagnostic = Diagnostic::new(SETTING_HAS_NO_EFFECT, cause).with_remedy(
            "restart it yourself when op-injector list --stale shows it, or use refresh",
        );
        report.add(
            "pod",
            ReportEntry::one_line_finding(RowStatus::Warning, diagnostic),
        );
    }
}
