//! Checks whether a namespace is served, and which default settings its pods get.

use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, Client, ResourceExt};
use op_core::pod::Metadata;
use op_core::settings::{Sources, options};
use op_core::{scope, targets};

use super::explain::describe_setting;
use super::install::Install;
use super::output::CheckReport;
use crate::cli::report::{ReportEntry, RowStatus};

/// Returns `None` if the Namespace cannot be read.
pub async fn check(
    client: &Client,
    install: &Install,
    name: &str,
    report: &mut CheckReport,
) -> Option<Namespace> {
    let title = format!("namespace \"{name}\"");
    let result = Api::<Namespace>::all(client.clone()).get(name).await;
    let namespace = report.value_or_report("namespace", &title, result)?;
    assess(install, &namespace, report);
    Some(namespace)
}

pub fn assess(install: &Install, namespace: &Namespace, report: &mut CheckReport) {
    let title = format!("namespace \"{}\"", namespace.name_any());
    match install.why_unserved(namespace) {
        // The selectors, which the user may not read, could still leave the namespace out.
        None if install.webhook.is_none() && !install.are_values_known => {
            report.ok("namespace", format_args!("{title} has opted in"));
        }
        None => report.ok("namespace", format_args!("{title} is served")),
        Some(mut reason) if install.may_serve(namespace) => {
            reason
                .cause
                .insert_str(0, "unless the chart's values serve it, ");
            report.warning("namespace", reason);
        }
        Some(reason) => report.fault("namespace", reason),
    }
    check_defaults(install, namespace, report);
}

/// Lists the settings that a pod with no settings of its own would get.
fn check_defaults(install: &Install, namespace: &Namespace, report: &mut CheckReport) {
    let coverage = install.gateway(&namespace.name_any()).coverage;
    let namespace = scope::Namespace::from(namespace.metadata.clone());
    let no_pod = Metadata::default();
    let sources = Sources::new(&no_pod, &namespace.defaults, &install.defaults);
    let mut settings = sources.for_container("", []);
    targets::apply_rule(&mut settings, coverage, false);
    for setting in settings {
        let assessment = match options::check_default(setting) {
            Ok(()) => ReportEntry::statement(RowStatus::Info, describe_setting(&setting)),
            Err(mistake) => ReportEntry::finding(RowStatus::Fault, *mistake),
        };
        report.add("default", assessment);
    }
}
