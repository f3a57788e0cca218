//! Waits between attempts while a server has a passing fault.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use op_contract::diagnostic::Diagnostic;
use op_contract::log_record::LogRecord;

use crate::resolver::RetryPolicy;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// This bounds how long a pod stays down after the server has come back.
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
/// A server may word its refusal differently each time, and `check` reads only the log's start.
const MAX_LOGGED_CAUSES: usize = 20;

/// The wait of one piece of work, such as a fetch or a poll.
///
/// All the calls of that work share one period, so that a server that keeps failing cannot hold the
/// work up anew at each call.
pub struct Waiting {
    policy: RetryPolicy,
    started: Instant,
    logged_causes: Mutex<BTreeSet<String>>,
}

impl Waiting {
    /// The period starts now.
    pub fn start(policy: RetryPolicy) -> Self {
        Self {
            policy,
            started: Instant::now(),
            logged_causes: Mutex::default(),
        }
    }

    /// Sleeps until the next attempt of a call that has had `earlier_pauses`. Returns false at once
    /// if the period is over.
    pub fn pause(&self, fault: &Diagnostic, earlier_pauses: u32) -> bool {
        let factor = 2_u32.saturating_pow(earlier_pauses);
        let pause = LONGEST_PAUSE.min(FIRST_PAUSE.saturating_mul(factor));
        let Some(time_left) = self.policy.period.checked_sub(self.started.elapsed()) else {
            return false;
        };
        if self.policy.is_logged {
            self.log_if_new(fault);
        }
        std::thread::sleep(pause.min(time_left));
        true
    }

    fn log_if_new(&self, fault: &Diagnostic) {
        let logged = self.logged_causes.lock();
        let mut logged = logged.unwrap_or_else(PoisonError::into_inner);
        if logged.len() < MAX_LOGGED_CAUSES && logged.insert(fault.cause.clone()) {
            let record = LogRecord::Waiting(fault.clone()).encode();
            let period = humantime::format_duration(self.policy.period);
            eprintln!("{record}\nwaiting for up to {period}, as {fault}");
        }
    }
}
