//! Clients that keep creating pods, as dry runs, while a test disturbs the injector.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::namespace::{Namespace, is_injected, pod_with_secret};

const CLIENTS: usize = 8;
const MAX_REQUESTS_PER_CLIENT: usize = 20_000;
/// The pause between a client's requests. It lets two cores run the cluster and the other tests
/// too.
const PAUSE: Duration = Duration::from_millis(50);

/// Runs `disturb` under load, and checks that every pod was admitted and injected meanwhile.
/// `what` describes the disturbance.
#[track_caller]
pub fn assert_nothing_lost(namespace: &Namespace, what: &str, disturb: impl FnOnce()) {
    let is_over = AtomicBool::new(false);
    let outcomes: Vec<_> = std::thread::scope(|scope| {
        let clients: Vec<_> = (0..CLIENTS)
            .map(|_| scope.spawn(|| create_pods(namespace, what, &is_over)))
            .collect();
        // The clients must be told to stop even if `disturb` panics, or the scope would not end.
        let disturbed = catch_unwind(AssertUnwindSafe(disturb));
        std::thread::sleep(Duration::from_secs(1));
        is_over.store(true, Relaxed);
        disturbed.unwrap_or_else(|panic| resume_unwind(panic));
        clients
            .into_iter()
            .flat_map(|client| client.join().unwrap())
            .collect()
    });
    let lost: Vec<_> = outcomes
        .iter()
        .filter(|outcome| **outcome != Ok(true))
        .collect();
    assert!(
        lost.is_empty(),
        "{what}: {} of {} admissions failed or were not injected; the first: {:?}",
        lost.len(),
        outcomes.len(),
        lost[0]
    );
    assert!(outcomes.len() >= CLIENTS);
    // The test harness would capture `eprintln!`, and a passing run should show how much was tried.
    let summary = format!("{what}: none of {} admissions lost\n", outcomes.len());
    std::io::stderr().write_all(summary.as_bytes()).unwrap();
}

/// One client. For each request, it returns whether the pod was injected, or else the error.
fn create_pods(
    namespace: &Namespace,
    what: &str,
    is_over: &AtomicBool,
) -> Vec<Result<bool, String>> {
    let pod = pod_with_secret("load", "");
    let mut outcomes = Vec::new();
    while !is_over.load(Relaxed) {
        assert!(
            outcomes.len() < MAX_REQUESTS_PER_CLIENT,
            "{what} outlasted the load"
        );
        outcomes.push(namespace.dry_run(&pod).map(|pod| is_injected(&pod)));
        std::thread::sleep(PAUSE);
    }
    outcomes
}
