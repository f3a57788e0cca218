//! The API server must accept each random pod injected that it accepts plain, in the same class.

use crate::harness::install::MAIN;
use crate::support::random_pods;

#[test]
fn random_pods_are_accepted_injected() {
    let namespace = MAIN.namespace("random");
    let mut accepted = 0;
    for seed in 0..300 {
        let pod = random_pods::pod(seed);
        let mut plain = pod.clone();
        plain["metadata"]["labels"]["skip"] = "true".into();
        let plain = namespace
            .dry_run(&plain)
            .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        match namespace.dry_run(&pod) {
            Ok(injected) => {
                assert_ne!(
                    injected["spec"]["initContainers"], plain["spec"]["initContainers"],
                    "seed {seed}"
                );
                assert_eq!(
                    injected["status"]["qosClass"], plain["status"]["qosClass"],
                    "seed {seed}"
                );
                accepted += 1;
            }
            Err(error) => assert!(
                error.contains("\"inject.op-injector.internal\" denied the request: container"),
                "seed {seed}: {error}"
            ),
        }
    }
    assert!(accepted > 270, "{accepted}");
}
