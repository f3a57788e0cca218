//! Finds the rendered volumes whose original was edited after the pod had made its copy. The
//! kubelet would bring such an edit to a running pod, but a copy does not follow it.

use std::time::SystemTime;

use k8s_openapi::api::core::v1::Pod;
use op_contract::diagnostic::{Diagnostic, Quoted};
use op_core::targets::Target;

use super::imports::PodImports;
use super::output::CheckReport;
use super::pod_status;
use crate::cli::codes;

pub fn check(pod: &Pod, target: &Target<'_>, imports: &PodImports, report: &mut CheckReport) {
    // A sidecar renders the volumes again in each round.
    if target.refresh.is_some() {
        return;
    }
    let Some(rendered_at) = time_of_fetch(pod, target) else {
        return;
    };
    for mounted in target.rendered() {
        for source in mounted.volume.imports() {
            if imports.last_edit(&source.import) > Some(rendered_at) {
                let cause = format!(
                    "{} was edited after the pod rendered volume {}, and only new pods get the edit",
                    source.import,
                    Quoted(&mounted.volume.name)
                );
                let diagnostic = Diagnostic::new(codes::RENDERED_COPY_OUTDATED, cause)
                    .with_remedy("run kubectl rollout restart, or set refresh");
                report.warning("container", diagnostic);
            }
        }
    }
}

/// When the container's fetch started, if it has succeeded.
fn time_of_fetch(pod: &Pod, target: &Target<'_>) -> Option<SystemTime> {
    let name = &*target.observed.fetch?.name;
    let status = pod_status::container_statuses(pod).find(|status| status.name == name)?;
    let exit = status.state.as_ref()?.terminated.as_ref()?;
    let started = exit.started_at.as_ref().filter(|_| exit.exit_code == 0)?;
    Some(started.0.into())
}
