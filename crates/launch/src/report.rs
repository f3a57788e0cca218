//! Reports a failure.

use op_contract::diagnostic::{Code, Diagnostic, one_line};
use op_onepassword::error::Failure;

/// The start of each message of `op-launch`.
pub const PREFIX: &str = "op-launch: ";

/// An error that is not already a [`Failure`] gets the code `fallback`.
pub fn to_failure(error: &anyhow::Error, fallback: Code) -> Failure {
    let message = format!("{error:#}");
    let diagnostic = match error.downcast_ref::<Failure>() {
        Some(failure) => failure.diagnostic.clone(),
        None => Diagnostic::new(fallback, one_line(&message)),
    };
    Failure {
        message,
        diagnostic,
    }
}

pub fn log_failure(prefix: &str, failure: &Failure) {
    eprintln!("{prefix}{}", failure.message);
}
