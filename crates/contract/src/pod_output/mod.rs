//! Reads the logs and termination messages of a pod's containers, for `check` and `verify`.
//!
//! A [`LogRecord`] is preferred. Text without a record goes to `older_releases`.
//!
//! A pod's author can put anything into a log or a termination message. So the text that these
//! functions take from a record or a helper is bounded and free of control characters.

mod older_releases;
mod op_errors;
#[cfg(test)]
mod tests;

use crate::diagnostic::{Code, Diagnostic};
use crate::failure_codes::FETCH_FAILED;
use crate::log_record::{LogRecord, RefreshedContainer};
use crate::op_error::NOTE;

pub use op_errors::{LoggedOpError, read_op_error};

/// This is the kubelet's limit for a termination message, so no message of ours is cut.
const MAX_TEXT_CHARACTERS: usize = 4096;
const MAX_CODE_BYTES: usize = 64;

/// The failure in the record that ends `output`, or that is on the line before its last.
///
/// An earlier record does not count, because the container went on after writing that record.
pub fn recorded_failure(output: &str) -> Option<Diagnostic> {
    output.lines().rev().take(2).find_map(failure_on_line)
}

/// Why a helper failed, from its termination message or its log.
pub fn helper_failure(output: &str) -> Option<Diagnostic> {
    if let Some(failure) = recorded_failure(output) {
        return Some(failure);
    }
    let text = without_records(output);
    older_releases::fetch_failure(&text)
        .or_else(|| older_releases::launch_failure(&text))
        .map(sanitize)
}

/// Why `op-launch` did not start an app, from the end of the app's log.
pub fn launch_failure(log: &str) -> Option<Diagnostic> {
    recorded_failure(log).or_else(|| older_releases::launch_failure(log).map(sanitize))
}

/// A round of `op-refresh` that has failed.
#[derive(Debug, PartialEq, Eq)]
pub struct RefreshFailure {
    pub code: Code,
    /// The round's message for people. Unlike the record's cause, it names the file.
    pub message: String,
}

/// Returns `None` if the sidecar is working, according to the end of its log.
pub fn refresh_failure(log: &str) -> Option<RefreshFailure> {
    let lines: Vec<&str> = log.lines().collect();
    let Some(last_state) = lines.iter().rposition(|line| is_refresh_state(line)) else {
        let (code, message) = older_releases::refresh_failure(log)?;
        return Some(RefreshFailure {
            code,
            message: plain_line(message),
        });
    };
    if LogRecord::decode(lines[last_state]) == Some(LogRecord::RefreshWorking) {
        return None;
    }
    for index in (0..last_state).rev() {
        if is_refresh_state(lines[index]) {
            // The lines above belong to an earlier round.
            break;
        }
        if let Some(failure) = failure_on_line(lines[index]) {
            let next_line = lines[index + 1];
            let message = if LogRecord::is_record(next_line) {
                failure.message()
            } else {
                plain_line(next_line)
            };
            return Some(RefreshFailure {
                code: failure.code,
                message,
            });
        }
    }
    Some(RefreshFailure {
        code: FETCH_FAILED,
        message: "its last round failed; see its log".into(),
    })
}

/// The last report in the log of `op-refresh`. The sidecar of 0.2.0 makes none.
pub fn refresh_report(log: &str) -> Option<Vec<RefreshedContainer>> {
    log.lines()
        .rev()
        .find_map(|line| match LogRecord::decode(line)? {
            LogRecord::RefreshReport { containers } => Some(containers),
            _ => None,
        })
}

/// The last passing fault that a fetch has logged.
pub fn cause_of_wait(log: &str) -> Option<Diagnostic> {
    log.lines()
        .rev()
        .find_map(|line| match LogRecord::decode(line)? {
            LogRecord::Waiting(fault) => Some(sanitize(fault)),
            _ => None,
        })
}

/// What a fetch has left as it was, such as a reference in a volume that is not rendered.
pub fn fetch_notes(log: &str) -> impl Iterator<Item = String> {
    log.lines()
        .filter_map(|line| line.strip_prefix(NOTE))
        .map(plain_line)
}

/// A helper's termination message, as it is shown to people.
pub fn message_for_people(termination_message: &str) -> String {
    let text = without_records(termination_message);
    let lines: Vec<String> = text.trim().lines().map(plain_line).collect();
    lines.join("\n").chars().take(MAX_TEXT_CHARACTERS).collect()
}

/// Removes the lines that are for programs. The other lines stay as they are.
pub fn without_records(output: &str) -> String {
    let mut lines: Vec<&str> = output.lines().collect();
    if lines.last().is_some_and(|line| is_start_of_record(line)) {
        lines.pop();
    }
    // The sidecar's termination message is the end of its log, and may start inside a record.
    let is_sidecar_log = lines.iter().any(|line| is_refresh_state(line));
    if is_sidecar_log && lines[0].ends_with('}') {
        lines.remove(0);
    }
    lines.retain(|line| !LogRecord::is_record(line));
    lines.join("\n")
}

/// The kubelet may cut a termination message in the middle of a record's prefix.
fn is_start_of_record(line: &str) -> bool {
    LogRecord::RefreshWorking.encode().starts_with(line)
}

fn is_refresh_state(line: &str) -> bool {
    matches!(
        LogRecord::decode(line),
        Some(LogRecord::RefreshWorking | LogRecord::RefreshFailing)
    )
}

fn failure_on_line(line: &str) -> Option<Diagnostic> {
    match LogRecord::decode(line)? {
        LogRecord::Failure(failure) => Some(sanitize(failure)),
        _ => None,
    }
}

/// The container is left out, because the caller knows whose output it has read.
fn sanitize(failure: Diagnostic) -> Diagnostic {
    let code = if is_well_formed(&failure.code) {
        failure.code
    } else {
        FETCH_FAILED
    };
    Diagnostic {
        remedy: failure.remedy.as_deref().map(plain_line),
        detail: failure.detail.as_deref().map(plain_line),
        ..Diagnostic::new(code, plain_line(&failure.cause))
    }
}

/// A code need not be a known one, because the pod may run a later release.
fn is_well_formed(code: &Code) -> bool {
    let name = code.as_str();
    (1..=MAX_CODE_BYTES).contains(&name.len())
        && name
            .bytes()
            .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
}

/// A control character could forge a row of a report, or send a command to the user's terminal.
fn plain_line(text: &str) -> String {
    text.chars()
        .take(MAX_TEXT_CHARACTERS)
        .map(|c| if c.is_control() { ' ' } else { c })
        .collect()
}
