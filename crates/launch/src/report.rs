//! Reports a failure twice: as a message for people, and as a [`LogRecord`] for `op-injector check`
//! and `op-injector verify`.

use op_contract::diagnostic::{Code, Diagnostic, one_line};
use op_contract::log_record::LogRecord;
use op_onepassword::error::Failure;

/// The start of each message of `op-launch`.
pub const PREFIX: &str = "op-launch: ";

/// The kubelet reads only this much of a termination message, from its end.
const MAX_TERMINATION_MESSAGE_BYTES: usize = 4096;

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

/// Writes the record and then the message to the log. The message comes last, because the last line
/// of a log is the first that a person reads.
pub fn log_failure(prefix: &str, failure: &Failure) {
    eprintln!("{}\n{prefix}{}", record_of(failure), failure.message);
}

/// The message, then the notes, then the record. A note often explains the failure.
///
/// If the pod has many containers, the kubelet keeps only the start of each termination message. So
/// the message comes first, and text that does not fit is cut from the end of the notes.
pub fn termination_message(notes: &[String], prefix: &str, failure: &Failure) -> String {
    let mut text = format!("{prefix}{}", failure.message);
    for note in notes {
        text.extend(["\n", note]);
    }
    let record = record_of(failure);
    let room = MAX_TERMINATION_MESSAGE_BYTES.saturating_sub(record.len() + "\n\n".len());
    text.truncate(text.floor_char_boundary(room));
    format!("{text}\n{record}\n")
}

fn record_of(failure: &Failure) -> String {
    LogRecord::Failure(failure.diagnostic.clone()).encode()
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;
    use op_contract::diagnostic::Diagnostic;
    use op_contract::failure_codes::{FETCH_FAILED, NO_SUCH_ITEM};
    use op_contract::log_record::LogRecord;
    use op_onepassword::error::Failure;

    use super::{termination_message, to_failure};

    #[test]
    fn an_error_keeps_its_code_under_any_context() {
        let diagnostic = Diagnostic::new(NO_SUCH_ITEM, "no item").with_remedy("add it");
        let error = anyhow!(Failure::from(diagnostic.clone())).context("outer");
        let failure = to_failure(&error, FETCH_FAILED);
        assert_eq!(failure.message, "outer: no item; add it");
        assert_eq!(failure.diagnostic, diagnostic);

        let other = to_failure(&anyhow!("disk\nfull").context("outer"), FETCH_FAILED);
        let expected = Diagnostic::new(FETCH_FAILED, "outer: disk full");
        assert_eq!(other.diagnostic, expected);
    }

    #[test]
    fn a_long_termination_message_keeps_its_start_and_its_record() {
        let error = anyhow!("start {}", "é".repeat(5000));
        let failure = to_failure(&error, FETCH_FAILED);
        let text = termination_message(&["note: lost".into()], "op-launch: ", &failure);
        assert!((4090..=4096).contains(&text.len()), "{}", text.len());
        assert!(text.starts_with("op-launch: start éé"));
        assert_eq!(
            LogRecord::decode(text.lines().last().unwrap()),
            Some(LogRecord::Failure(failure.diagnostic))
        );
    }
}
