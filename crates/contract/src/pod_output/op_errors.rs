//! Finds an error of `op` itself in a container's log. In mode `run`, no program of ours stands
//! between `op` and the log, so there is no record to read.

use crate::diagnostic::Diagnostic;
use crate::op_error::{OpError, OpErrorKind};

const ERROR_PREFIX: &str = "[ERROR] ";
const SIGNS_OF_1PASSWORD: [&str; 3] = ["1password", "op://", "/v1/vaults"];

pub struct LoggedOpError {
    /// The detail has the words of `op`. They are not redacted, and may hold the token.
    pub failure: Diagnostic,
    /// This is false if an app may have written the error. Many apps log in the same form as `op`,
    /// and have network errors of their own.
    pub is_surely_from_op: bool,
}

pub fn read_op_error(log: &str) -> Option<LoggedOpError> {
    if !log.contains(ERROR_PREFIX) {
        return None;
    }
    let error = OpError::read(log);

    // `op` fails before the app has written anything.
    let is_first_output = log
        .lines()
        .find(|line| !line.is_empty() && !line.starts_with("Using configuration at"))
        .is_some_and(|line| line.starts_with(ERROR_PREFIX));
    let is_common_in_apps = matches!(
        error.cause,
        OpErrorKind::Unknown | OpErrorKind::Network | OpErrorKind::Certificate
    );
    let words = error.message.to_lowercase();
    let names_1password = SIGNS_OF_1PASSWORD.iter().any(|sign| words.contains(sign));
    let is_typical_of_op = !is_common_in_apps || error.cost_no_quota || names_1password;
    Some(LoggedOpError {
        failure: to_diagnostic(error),
        is_surely_from_op: is_first_output && is_typical_of_op,
    })
}

pub(super) fn to_diagnostic(error: OpError) -> Diagnostic {
    let (cause, remedy) = error.cause.explain();
    Diagnostic::new(error.cause.code(), cause)
        .with_remedy(remedy)
        .with_detail(error.message)
}
