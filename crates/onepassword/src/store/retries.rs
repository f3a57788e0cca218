//! Repeats calls of an item store while Connect has a passing fault.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::error::StoreError;
use crate::resolver::RetryPolicy;
use crate::waiting::Waiting;

const PAUSE_AFTER_FORBIDDEN: Duration = Duration::from_millis(250);

/// The retries of one piece of work, such as a fetch or a poll. Each needs its own value.
pub struct Retries {
    /// The time limit of each attempt.
    timeout: Duration,
    waiting: Waiting,
    has_had_an_answer: AtomicBool,
}

impl Retries {
    /// Calls are repeated for as long as one attempt may take, and with no line in the log.
    pub fn new(timeout: Duration) -> Self {
        let policy = RetryPolicy {
            period: timeout,
            is_logged: false,
        };
        Self::with_policy(timeout, policy)
    }

    pub fn with_policy(timeout: Duration, policy: RetryPolicy) -> Self {
        Self {
            timeout,
            waiting: Waiting::start(policy),
            has_had_an_answer: AtomicBool::new(false),
        }
    }

    /// `attempt` is given its time limit.
    pub fn run<T>(
        &self,
        mut attempt: impl FnMut(Duration) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let mut pauses = 0;
        let mut was_forbidden = false;
        loop {
            let outcome = attempt(self.timeout);
            // After a passing fault, the server may be one that has just started.
            let is_answer = !outcome.as_ref().is_err_and(StoreError::is_transient);
            let is_first_answer = !self.has_had_an_answer.swap(is_answer, Relaxed);
            match outcome {
                // Old servers answer their very first request with 401.
                Err(error) if is_first_answer && error.is_token_refused_by_connect() => {
                    std::thread::sleep(self.timeout / 30);
                }
                Err(error) if error.is_forbidden_by_connect() && !was_forbidden => {
                    was_forbidden = true;
                    std::thread::sleep(PAUSE_AFTER_FORBIDDEN);
                }
                Err(error) if error.is_transient() => {
                    if !self.waiting.pause(&error.diagnostic(), pauses) {
                        return Err(error);
                    }
                    pauses += 1;
                }
                outcome => return outcome,
            }
        }
    }
}
