//! Asks the gateway again while the only faults are passing ones.

use op_contract::diagnostic::Diagnostic;
use op_contract::failure_codes::IDENTITY_REFUSED;
use op_contract::gateway::v1::FetchRequest;

use super::answer::Answer;
use super::client::{GatewayClient, RequestError};
use crate::resolver::RetryPolicy;
use crate::waiting::Waiting;

/// If the API server fails to read the pod for a moment, it reports that as a bad token. So only
/// this many refusals in a row are final.
const FINAL_REFUSALS: usize = 3;

type Attempt = Result<Answer, Box<RequestError>>;

pub fn ask(client: &GatewayClient<'_>, request: &FetchRequest, policy: RetryPolicy) -> Attempt {
    let waiting = Waiting::start(policy);
    let mut pauses = 0;
    let mut refusals = 0;
    loop {
        let attempt = client.ask(request);
        refusals = if is_refusal(&attempt) {
            refusals + 1
        } else {
            0
        };
        match passing_fault(&attempt) {
            Some(fault) if refusals < FINAL_REFUSALS && waiting.pause(fault, pauses) => pauses += 1,
            _ => return attempt,
        }
    }
}

fn is_refusal(attempt: &Attempt) -> bool {
    let error = attempt.as_ref().err();
    error.is_some_and(|error| error.diagnostic.code == IDENTITY_REFUSED)
}

/// Returns `None` if the attempt has succeeded, or if any of its faults would last.
fn passing_fault(attempt: &Attempt) -> Option<&Diagnostic> {
    match attempt {
        Ok(answer) if answer.failures().all(|failed| failed.is_passing) => {
            Some(&answer.failures().next()?.diagnostic)
        }
        Ok(_) => None,
        Err(error) => (error.is_passing || is_refusal(attempt)).then_some(&error.diagnostic),
    }
}
