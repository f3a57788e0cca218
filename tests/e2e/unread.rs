//! Clients that never read, against a replica in its container.

use crate::harness::install::Install;
use crate::harness::metrics;
use crate::harness::namespace::{is_injected, pod_with_secret};
use crate::support::{raw, shapes, until};

fn refusals(page: &str, reason: &str) -> Option<u64> {
    metrics::value(
        page,
        &format!("op_injector_refusals_total{{reason=\"{reason}\"}}"),
    )
}

/// The container's memory limit also counts what the kernel holds for the sockets.
#[test]
fn a_replica_survives_200_unread_answers_under_half_the_charts_memory_limit() {
    let install = Install::new(
        "unread",
        "{injector: {replicas: 1, resources: {limits: {memory: 128M}}}}",
    );
    let (namespace, replica) = (install.namespace("unread-apps"), &install.pods()[0]);
    let address = format!("{}:10250", replica["status"]["podIP"].as_str().unwrap());
    let open = raw::connector_to(address, "unread.unread.svc".into(), &install.bundle());
    let request = raw::request(&shapes::amplifying().replace("\"apps\"", "\"unread-apps\""));

    let unread: Vec<_> = (0..200).map(|_| open(&request)).collect();
    assert!(is_injected(
        &namespace
            .dry_run(&pod_with_secret("meanwhile", ""))
            .unwrap()
    ));
    until("all to be refused or given up", || {
        assert_eq!(
            install.pods()[0]["status"]["containerStatuses"][0]["restartCount"],
            0
        );
        let page = install.metrics(replica);
        // A reason has no series until a request is refused for it, so both must have occurred.
        match (refusals(&page, "busy"), refusals(&page, "timeout")) {
            (Some(busy), Some(timed_out)) => busy + timed_out == unread.len() as u64,
            _ => false,
        }
    });
    install.uninstall();
}
