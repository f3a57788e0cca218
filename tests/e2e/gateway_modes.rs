//! The tests of the modes, with the same expected results, through a gateway.

use crate::harness::gateway::GatewayInstall;
use crate::harness::install::Install;
use crate::support::gateway::Upstream;
use crate::support::parallel::in_parallel;
use crate::support::resolvers::{Resolver, account_with};
use crate::{isolated, one_fetch, volumes};

type ModeTest = fn(&Install, &Resolver);

/// The lists run side by side.
const MODE_TESTS: [&[ModeTest]; 2] = [
    &[
        isolated::compare_with_secret_key_ref,
        isolated::run_probes_hooks_and_a_restart,
        isolated::signal_the_app,
        isolated::ask_for_a_missing_item,
    ],
    &[
        isolated::read_files,
        one_fetch::read_private_files,
        volumes::mount_a_reference,
    ],
];

fn run_mode_tests(name: &'static str, upstream: Upstream) {
    let rules = format!("[{{name: all, namespaces: ['*-{name}'], vaults: ['*']}}]");
    let account = account_with(&isolated::references());
    let gateway = GatewayInstall::new(name, upstream, &account, &rules);
    in_parallel(MODE_TESTS, |tests| {
        for test in tests {
            test(&gateway.install, &Resolver::InstalledGateway(name));
        }
    });
    let of_probes = gateway.audit_of(&format!("probes-{name}"));
    assert_eq!(of_probes.len(), 1, "two containers, and a restart");
    assert!(!gateway.logs().contains("s3cret") && !gateway.logs().contains("t0ken"));
}

#[test]
fn the_modes_hold_in_front_of_connect() {
    run_mode_tests("via-connect", Upstream::Connect);
}

#[test]
fn the_modes_hold_in_front_of_a_service_account() {
    run_mode_tests("via-op", Upstream::ServiceAccount);
}
