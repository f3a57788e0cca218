//! What the guard adds to the creation of a pod that does not use the injector.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harness::install::Install;
use crate::harness::namespace::one_shot_pod;
use crate::support::until;

fn usual_pod() -> Value {
    let env: Vec<Value> = (0..15)
        .map(|index| json!({"name": format!("SETTING_{index}"), "value": "https://example.com/a"}))
        .collect();
    let env = json!(env);
    let spec = format!("containers: [{{name: app, env: {env}}}, {{name: proxy, env: {env}}}]");
    one_shot_pod("usual", "", &spec)
}

#[test]
#[ignore = "a benchmark"]
fn figures() {
    let install = Install::new(
        "timed",
        "{injector: {replicas: 1}, guard: {action: Warn}, namespaces: {never: [timed-exempt]}}",
    );
    // The second namespace has webhooks too, but no guard. Both take turns, and so see the same noise.
    let without_guard = Install::new("untimed", "{injector: {replicas: 1}}");
    let namespaces = [
        install.namespace("timed-guarded"),
        without_guard.namespace("timed-exempt"),
    ];
    install.upgrade(&["--set=guard.action=Deny"]);
    let unguarded = one_shot_pod("x", "inject: other", "containers: [{name: app}]");
    until("the guard to deny", || {
        namespaces[0].dry_run(&unguarded).is_err()
    });
    namespaces[1].dry_run(&unguarded).unwrap();

    let pod = usual_pod();
    let mut times: [Vec<Duration>; 2] = Default::default();
    for _ in 0..2000 {
        for (namespace, times) in namespaces.iter().zip(&mut times) {
            let started = Instant::now();
            namespace.dry_run(&pod).unwrap();
            times.push(started.elapsed());
        }
    }
    for (namespace, mut times) in namespaces.iter().zip(times) {
        times.sort();
        println!(
            "dry-run pod in {}: p50 {:.2?}",
            namespace.name,
            times[times.len() / 2]
        );
    }
    install.upgrade(&[]);
    install.uninstall();
    without_guard.uninstall();
}
