//! Reads the messages of releases 0.1.0 and 0.2.0, which write no records. A pod keeps its image
//! for life, so such pods may still run.
//!
//! This is the only module that takes our own sentences apart. Each phrase is a literal of those
//! releases, and must stay as it is when a current message is reworded.

use super::op_errors;
use crate::diagnostic::{Code, Diagnostic};
use crate::failure_codes as codes;
use crate::op_error::OpError;

/// The start of each cause that a fetch of 0.2.0 gives: first with `op`, and then with Connect.
const CAUSES: &[(&str, Code)] = &[
    ("the token sees no such vault", codes::NO_SUCH_VAULT),
    ("the vault has no such item", codes::NO_SUCH_ITEM),
    ("the vault has several items", codes::AMBIGUOUS_NAME),
    ("the item has no such", codes::NO_SUCH_FIELD),
    ("a name in the reference has", codes::UNUSABLE_REFERENCE),
    ("the reference is malformed", codes::UNUSABLE_REFERENCE),
    ("1Password's rate limit is used up", codes::RATE_LIMITED),
    ("1Password refuses the token", codes::TOKEN_REFUSED),
    ("op cannot reach 1Password", codes::UNREACHABLE),
    ("op did not answer in time", codes::NO_ANSWER),
    ("op does not trust", codes::UNTRUSTED_CERTIFICATE),
    ("op's uid is not in", codes::UNKNOWN_USER),
    ("op cannot write in its temp folder", codes::NO_TEMP_FOLDER),
    ("a value passes 127 KiB", codes::VALUE_TOO_LARGE),
    ("op cannot sign in", codes::SIGN_IN_FAILED),
    ("op failed", codes::OP_FAILED),
    ("there is no token", codes::NO_TOKEN),
    ("there is no Connect token", codes::NO_TOKEN),
    ("OP_CONNECT_HOST must be", codes::BAD_CONNECTION_SETTING),
    ("the proxy refuses its login", codes::BAD_CONNECTION_SETTING),
    ("cannot reach Connect at", codes::UNREACHABLE),
    ("Connect's certificate is", codes::UNTRUSTED_CERTIFICATE),
    ("Connect did not answer within", codes::NO_ANSWER),
    ("Connect refuses the token", codes::TOKEN_REFUSED),
    ("the vault is outside the token's", codes::NO_SUCH_VAULT),
    ("several ", codes::AMBIGUOUS_NAME),
    ("the server ", codes::SERVER_ERROR),
    ("Connect's reply was cut short", codes::SERVER_ERROR),
    ("the reply is not the JSON", codes::SERVER_ERROR),
];

/// Reads `cannot fetch WHAT: CAUSE; REMEDY. DETAIL` from a fetch's log or termination message.
pub fn fetch_failure(output: &str) -> Option<Diagnostic> {
    let (_, rest) = output.split_once("cannot fetch ")?;
    let (_, explanation) = rest.lines().next()?.split_once(": ")?;
    let (sentence, detail) = split_off_detail(explanation);
    if sentence.contains("[ERROR] ") {
        // A fetch of 0.1.0 explains nothing, and repeats what `op` said.
        let error = OpError::read(sentence);
        return Some(op_errors::to_diagnostic(error));
    }
    let code = code_of(sentence);
    let failure = match sentence.split_once("; ") {
        Some((cause, remedy)) => Diagnostic::new(code, cause).with_remedy(remedy),
        None => Diagnostic::new(code, sentence),
    };
    Some(Diagnostic { detail, ..failure })
}

fn split_off_detail(explanation: &str) -> (&str, Option<String>) {
    if let Some((sentence, words)) = explanation.split_once(". op said: ") {
        return (sentence, Some(words.to_owned()));
    }
    match explanation.split_once(". The reference is ") {
        Some((sentence, rest)) => (sentence, Some(format!("The reference is {rest}"))),
        None => (explanation, None),
    }
}

fn code_of(sentence: &str) -> Code {
    for (start, code) in CAUSES {
        if sentence.starts_with(start) {
            return code.clone();
        }
    }
    codes::FETCH_FAILED
}

/// Reads `op-launch: CAUSE` from the last line of a log. The other lines may be the app's own.
pub fn launch_failure(log: &str) -> Option<Diagnostic> {
    let cause = log.lines().last()?.strip_prefix("op-launch: ")?;
    if cause.starts_with("files have changed") {
        // The process that sends `refresh-signal` writes this beside a running app.
        return None;
    }
    let code = if cause == "the item has no field with a value" {
        codes::ITEM_HAS_NO_FIELDS
    } else {
        codes::LAUNCH_FAILED
    };
    Some(Diagnostic::new(code, cause))
}

/// The code and the message of the sidecar's last round, if that round failed.
pub fn refresh_failure(log: &str) -> Option<(Code, &str)> {
    let mut lines = log.lines().rev();
    while let Some(line) = lines.next() {
        if line.starts_with("op-refresh: working") {
            return None;
        }
        if line.starts_with("op-refresh: the files stay as they are") {
            let message = lines.next()?;
            let code = fetch_failure(message).map_or(codes::FETCH_FAILED, |failure| failure.code);
            return Some((code, message));
        }
    }
    None
}
