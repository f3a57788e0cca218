//! Restarts, upgrades, outages and removal.

use std::process::Command;

use serde_json::Value;

use crate::harness::install::{Install, container_pid};
use crate::harness::load::assert_nothing_lost;
use crate::harness::namespace::{is_injected, one_shot_pod, pod_with_secret};
use crate::harness::{api, kubectl};
use crate::support::{assert_mentions, run, until};

#[test]
fn no_admission_is_lost_through_restarts_upgrades_and_scaling() {
    // The chart's own shutdown delay must be long enough to lose nothing.
    let install = Install::new("steady", "{injector: {shutdownDelaySeconds: null}}");
    let namespace = install.namespace("steady-load");
    assert_nothing_lost(&namespace, "a rolling restart", || {
        kubectl("-n steady rollout restart deployment/steady").ok();
        install.await_replicas(2);
    });
    assert_nothing_lost(&namespace, "helm upgrade", || {
        install.upgrade(&[
            "--set=injector.replicas=1,injector.logFormat=text,webhook.timeoutSeconds=20",
        ]);
        install.await_replicas(1);
    });
    assert_nothing_lost(&namespace, "scaling from 1 to 3 to 1", || {
        install.scale(3);
        install.scale(1);
    });
    install.upgrade(&["--set=tls.mode=helm", "--force-conflicts"]);
    until("another tls.mode to serve", || {
        namespace
            .dry_run(&pod_with_secret("after", ""))
            .is_ok_and(|pod| is_injected(&pod))
    });
    install.uninstall();
}

#[test]
fn an_outage_touches_only_pods_that_opt_in_and_an_uninstall_leaves_nothing() {
    let install = Install::new("outage", "{}");
    let namespace = install.namespace("outage-apps");
    let [victim, survivor] = <[Value; 2]>::try_from(install.pods()).unwrap();
    let served = || {
        install
            .metrics(&survivor)
            .lines()
            .find(|line| line.contains("outcome=\"injected\""))
            .map(String::from)
    };
    // The series may not exist yet. It must appear or grow below, which shows that its name is
    // right.
    let before = served();
    run(
        Command::new("sh").args([
            "-c",
            &format!(
                "kill -KILL {}",
                container_pid(&victim["status"]["containerStatuses"][0])
            ),
        ]),
        "",
    )
    .ok();
    until("the survivor to serve", || {
        namespace
            .dry_run(&pod_with_secret("after", ""))
            .is_ok_and(|pod| is_injected(&pod))
            && served() != before
    });
    let restarts = |pod: &Value| {
        api::get(&install.pod_path(pod))["status"]["containerStatuses"][0]["restartCount"].clone()
    };
    until("the kill to be seen", || restarts(&victim) == 1);
    assert_eq!(restarts(&survivor), 0);

    install.scale(0);
    assert_mentions(
        &namespace
            .dry_run(&pod_with_secret("asking", ""))
            .unwrap_err(),
        &["failed calling webhook"],
    );
    namespace
        .dry_run(&one_shot_pod("bystander", "", "containers: [{name: app}]"))
        .unwrap();
    namespace
        .dry_run(&one_shot_pod(
            "misspelt",
            "injetc: app",
            "containers: [{name: app}]",
        ))
        .unwrap();
    install.scale(1);

    install.uninstall();
    let kinds = "all,secrets,serviceaccounts,roles,rolebindings,poddisruptionbudgets,clusterroles,clusterrolebindings,\
        mutatingwebhookconfigurations,validatingwebhookconfigurations,validatingadmissionpolicies,validatingadmissionpolicybindings";
    until("everything to be gone", || {
        !kubectl(&format!("get -n outage -o name {kinds}"))
            .ok()
            .contains("outage")
    });
    assert!(!is_injected(
        &namespace.dry_run(&pod_with_secret("asking", "")).unwrap()
    ));
}
