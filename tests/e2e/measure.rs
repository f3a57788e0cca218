//! The figures that need a real API server. `make bench-cluster` prints them; they are no tests.

use std::time::Instant;

use serde_json::json;

use crate::harness::api;
use crate::harness::install::Install;
use crate::harness::namespace::{is_injected, usual};
use crate::support::{key, peak_megabytes, until};

#[test]
#[ignore = "a benchmark"]
fn figures() {
    let install = Install::new("measured", "{injector: {replicas: 1}}");
    let namespace = install.namespace("measured-apps");
    let asking = usual("pod", "");
    let mut plain = asking.clone();
    plain["metadata"]["annotations"] = json!({});
    // Taken in turn, so that both see the same noise.
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..2000 {
        for (pod, times) in [&plain, &asking].into_iter().zip(&mut times) {
            let started = Instant::now();
            assert_eq!(is_injected(&namespace.dry_run(pod).unwrap()), *pod == asking);
            times.push(started.elapsed());
        }
    }
    for (name, mut times) in ["not injected", "injected"].into_iter().zip(times) {
        times.sort();
        println!("dry-run pod, {name}: p50 {:.2?}, p99 {:.2?}", times[times.len() / 2], times[times.len() * 99 / 100]);
    }

    for index in 0..5000 {
        let annotations = json!({key("service-account-secret"): "op", key("env.STAGE"): "prod", "example.com/owner": "x".repeat(500)});
        let metadata = json!({"name": format!("many-{index}"), "labels": {"secrets-injection": "enabled"}, "annotations": annotations});
        api::post("/api/v1/namespaces", &json!({"metadata": metadata})).unwrap();
    }
    for how in ["watched", "listed at start"] {
        let pod = &install.pods()[0];
        until("all namespaces to be known", || install.metrics(pod).contains("op_injector_namespaces 50"));
        println!(
            "peak memory with 5,000 namespaces {how}: {:.1} MB",
            peak_megabytes(crate::harness::install::process_of(pod))
        );
        install.scale(0);
        install.scale(1);
    }
}
