//! Says in one line whether the pods that run now could start again if 1Password went down.

use kube::Client;
use op_contract::diagnostic::Diagnostic;
use op_contract::gateway::versions::{Coverage, Purpose};
use op_onepassword::catalog::GatewayReport;
use op_restarter::usage::{Inventory, PodDigest};
use op_runtime::api_error;

use super::output::CheckReport;
use crate::cli::codes;
use crate::cli::gateway_viewer::{GatewayName, is_forbidden};
use crate::cli::list::gather;
use crate::cli::report::{ReportEntry, RowStatus};

const CHECK: &str = "outage";

/// Looks at the pods of one namespace, or of all if `namespace` is `None`.
pub async fn check(
    client: &Client,
    gateway: &GatewayName,
    namespace: Option<&str>,
    report: &mut CheckReport,
) {
    let what = format!("the pods in {}", namespace.unwrap_or("all namespaces"));
    let listed = gather::pods(client, namespace).await;
    let Some(inventory) = report.value_or_report(CHECK, what, listed) else {
        return;
    };
    let host = gateway.host();
    let mut items = inventory.items_for_gateway(&host);
    items.retain(|used| used.reader.is_some());
    match gateway.ask(client, Purpose::Check, items).await {
        Ok(answer) => {
            let direct_pods = count_direct_pods(&inventory);
            report.add(CHECK, assess(&answer, direct_pods));
        }
        Err(error) if is_forbidden(&error) => {
            let role = gateway.needed_role();
            report.lacks_right(CHECK, format_args!("ask the gateway without {role}"));
        }
        Err(error) => {
            let reason = api_error::describe(error.as_ref());
            report.not_checked(
                CHECK,
                format_args!("cannot ask the gateway: {}", reason.trim()),
            );
        }
    }
}

fn count_direct_pods(inventory: &Inventory) -> usize {
    let is_direct = |pod: &&PodDigest| {
        let through_gateway = pod.gateway.as_ref().map_or(0, |used| used.receipt_count);
        pod.receipts.len() > through_gateway
    };
    inventory.pods.values().filter(is_direct).count()
}

/// Each way in which an item can keep a pod from starting, with its remedy.
const OBSTACLES: [(&[Coverage], &str, &str); 3] = [
    (
        &[Coverage::NotCached],
        "not cached",
        "an item is cached once a pod fetches it, or the restarter polls",
    ),
    (
        &[Coverage::Expired],
        "older than gateway.maxStale",
        "raise gateway.maxStale",
    ),
    (
        &[Coverage::Refused, Coverage::Missing],
        "refused or missing",
        "mend the rules or the items",
    ),
];

fn assess(answer: &GatewayReport, direct_pods: usize) -> ReportEntry {
    let total = answer.coverage.names(|_| true).len();
    let (mut reasons, mut remedies) = (Vec::new(), Vec::new());
    for (kinds, state, remedy) in OBSTACLES {
        let names = answer.coverage.names(|item| kinds.contains(&item));
        if let Some(first) = names.first() {
            let (count, example) = (names.len(), first.to_string());
            reasons.push(format!(
                "items in use that are {state}: {count} of {total}, such as {example:.120}"
            ));
            remedies.push(remedy);
        }
    }
    if direct_pods > 0 {
        reasons.push(format!("pods that do not use the gateway: {direct_pods}"));
        remedies.push("move their namespaces to the gateway");
    }
    let when = match answer.fault {
        Some(_) => "while 1Password is down",
        None => "if 1Password went down now",
    };
    if reasons.is_empty() {
        let message =
            format!("{when}, running pods could start again; items in use, all cached: {total}");
        return ReportEntry::statement(RowStatus::Ok, message);
    }
    let reasons = reasons.join("; ");
    let cause = format!("{when}, some running pods could not start again ({reasons})");
    let diagnostic = Diagnostic::new(codes::NOT_READY_FOR_OUTAGE, cause);
    ReportEntry::one_line_finding(
        RowStatus::Warning,
        diagnostic.with_remedy(remedies.join("; ")),
    )
}

#[cfg(test)]
mod tests {
    use op_contract::gateway::versions::PodAccount;
    use op_contract::item_path::ItemName;

    use super::{Coverage, GatewayReport, RowStatus, assess};

    fn line(items: &[Coverage], direct_pods: usize) -> (RowStatus, String) {
        let mut answer = GatewayReport::new(String::new());
        for (number, item) in items.iter().enumerate() {
            let account = PodAccount {
                namespace: "shop".into(),
                service_account: "default".into(),
            };
            let name = ItemName::parse(&format!("op://v/i{number}")).unwrap();
            answer.coverage.insert(account, name, *item);
        }
        let entry = assess(&answer, direct_pods);
        (entry.status, entry.message)
    }

    #[test]
    fn pods_could_start_only_if_the_gateway_would_serve_all_that_they_use() {
        let (status, message) = line(&[Coverage::Cached, Coverage::Outdated], 0);
        assert_eq!(status, RowStatus::Ok);
        assert!(message.ends_with("all cached: 2"), "{message}");
        for (second, direct_pods, reason) in [
            (
                Coverage::NotCached,
                0,
                "not cached: 1 of 2, such as op://v/i1",
            ),
            (Coverage::Expired, 0, "raise gateway.maxStale"),
            (Coverage::Refused, 0, "refused or missing: 1 of 2"),
            (Coverage::Cached, 3, "do not use the gateway: 3"),
        ] {
            let (status, message) = line(&[Coverage::Cached, second], direct_pods);
            assert_eq!(status, RowStatus::Warning);
            assert!(message.contains(reason), "{message}");
        }
    }
}
