//! Eight clients that create pods, as dry runs, while something is done to the injector.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::namespace::{Namespace, is_injected, usual};

const MOST_PER_CLIENT: usize = 20_000;
/// Leaves two cores enough time to run the cluster and the other tests.
const PAUSE: Duration = Duration::from_millis(50);

#[track_caller]
pub fn assert_nothing_lost(namespace: &Namespace, what: &str, disturb: impl FnOnce()) {
    let is_over = AtomicBool::new(false);
    let pod = usual("load", "");
    let client = || {
        let mut outcomes = Vec::new();
        while !is_over.load(Relaxed) {
            assert!(
                outcomes.len() < MOST_PER_CLIENT,
                "{what} outlasted the load"
            );
            outcomes.push(namespace.dry_run(&pod).map(|pod| is_injected(&pod)));
            std::thread::sleep(PAUSE);
        }
        outcomes
    };
    let outcomes: Vec<_> = std::thread::scope(|scope| {
        let clients: Vec<_> = (0..8).map(|_| scope.spawn(client)).collect();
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
    assert!(outcomes.len() >= 8);
    // Past the test harness's capture, so that a run shows how much was tried.
    std::io::Write::write_all(
        &mut std::io::stderr(),
        format!("{what}: none of {} admissions lost\n", outcomes.len()).as_bytes(),
    )
    .unwrap();
}
