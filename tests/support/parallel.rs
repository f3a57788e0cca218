//! Runs the cases of one test side by side.

use std::thread;

/// Gives each case a thread. This is for a few cases that spend their time waiting, so that the
/// test takes as long as its slowest case. It panics if any case does.
pub fn in_parallel<T: Send>(cases: impl IntoIterator<Item = T>, check: impl Fn(T) + Sync) {
    thread::scope(|scope| {
        for case in cases {
            let check = &check;
            scope.spawn(move || check(case));
        }
    });
}
