//! Clients that never read, against a replica in its container.

use crate::harness::install::Install;
use crate::harness::namespace::{is_injected, pod_with_secret};
use crate::support::server::refusals;
use crate::support::{raw, shapes, until};

/// The limit counts what the kernel holds for the sockets too.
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
        let metrics = install.metrics(replica);
        refusals(&metrics, "busy") + refusals(&metrics, "timeout") == unread.len()
    });
    install.uninstall();
}
