//! Repeats calls of an item store while Connect may still be starting.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::error::StoreError;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);

/// The retries of one piece of work, such as a fetch or a poll.
///
/// All the calls of that work share one period in which they are repeated, so that a server that
/// keeps failing cannot hold the work up anew at each call. Each piece of work needs its own value.
pub struct Retries {
    /// The time limit of each attempt, and also the length of the shared period.
    timeout: Duration,
    started: Instant,
    has_made_a_call: AtomicBool,
    should_log_the_wait: AtomicBool,
}

impl Retries {
    /// The period starts now.
    pub fn new(timeout: Duration) -> Self {
        Self {
            timeout,
            started: Instant::now(),
            has_made_a_call: AtomicBool::new(false),
            should_log_the_wait: AtomicBool::new(false),
        }
    }

    /// Also says once, as a plain line on standard error, that the work has to wait.
    pub fn with_log(timeout: Duration) -> Self {
        Self {
            should_log_the_wait: AtomicBool::new(true),
            ..Self::new(timeout)
        }
    }

    /// `attempt` is given its time limit.
    pub fn run<T>(
        &self,
        mut attempt: impl FnMut(Duration) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let mut pause = FIRST_PAUSE;
        let mut was_forbidden = false;
        loop {
            let is_first_call = !self.has_made_a_call.swap(true, Relaxed);
            match attempt(self.timeout) {
                // Old servers answer their very first request with 401.
                Err(error) if is_first_call && error.is_token_refused_by_connect() => {
                    std::thread::sleep(self.timeout / 30);
                }
                Err(error) if error.is_forbidden_by_connect() && !was_forbidden => {
                    was_forbidden = true;
                    std::thread::sleep(FIRST_PAUSE);
                }
                Err(error) if error.is_transient() && self.has_time_for(pause) => {
                    self.log_the_wait_once();
                    std::thread::sleep(pause);
                    pause = LONGEST_PAUSE.min(pause * 2);
                }
                outcome => return outcome,
            }
        }
    }

    fn has_time_for(&self, pause: Duration) -> bool {
        self.started.elapsed() + pause < self.timeout
    }

    fn log_the_wait_once(&self) {
        if self.should_log_the_wait.swap(false, Relaxed) {
            let seconds = self.timeout.as_secs();
            eprintln!("waiting for Connect, for up to {seconds} seconds");
        }
    }
}
