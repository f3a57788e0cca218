//! Asks the gateway again while the only faults are passing ones.

use std::time::{Duration, Instant};

use op_contract::diagnostic::Diagnostic;
use op_contract::failure_codes::IDENTITY_REFUSED;
use op_contract::gateway::v1::FetchRequest;

use super::answer::Answer;
use super::client::{GatewayClient, RequestError};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);
/// If the API server fails to read the pod for a moment, it reports that as a bad token. So a
/// refusal counts only at this attempt or a later one.
const ATTEMPTS_WITH_A_REFUSED_IDENTITY: usize = 3;

type Attempt = Result<Answer, Box<RequestError>>;

/// No new attempt starts after `period`.
pub fn ask(client: &GatewayClient<'_>, request: &FetchRequest, period: Duration) -> Attempt {
    let started = Instant::now();
    let mut pause = FIRST_PAUSE;
    let mut attempts = 0;
    loop {
        let attempt = client.ask(request);
        attempts += 1;
        let Some(fault) = passing_fault(&attempt, attempts) else {
            return attempt;
        };
        if started.elapsed() + pause >= period {
            return attempt;
        }
        if attempts == 1 {
            let seconds = period.as_secs();
            eprintln!("waiting for up to {seconds} seconds, as {}", fault.cause);
        }
        drop(attempt);
        std::thread::sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// Returns `None` if the attempt has succeeded, or if any of its faults would last.
fn passing_fault(attempt: &Attempt, attempts: usize) -> Option<&Diagnostic> {
    match attempt {
        Ok(answer) if answer.failures().all(|failed| failed.is_passing) => {
            Some(&answer.failures().next()?.diagnostic)
        }
        Ok(_) => None,
        Err(error) => {
            let may_be_accepted = error.diagnostic.code == IDENTITY_REFUSED
                && attempts < ATTEMPTS_WITH_A_REFUSED_IDENTITY;
            (error.is_passing || may_be_accepted).then_some(&error.diagnostic)
        }
    }
}
