//! The lines that the programs inside a pod write for `check`, `list` and `verify`, beside their messages
//! for people.
//!
//! ```text
//! op-injector record 1: {"kind":"failure","code":"no-such-item","cause":"…","remedy":"…"}
//! ```
//!
//! | Program | Where it writes a record |
//! |---|---|
//! | A fetch that fails | On the last line of its termination message. Its log has only the message. |
//! | A fetch that waits | In its log, once for each cause |
//! | Any other command of `op-launch` that fails, and a failed round of `op-refresh` | In its log, on the line before the message |
//! | `op-refresh` | In its log, after each line that says whether it is working, and whenever its report changes |
//!
//! This is a stored format: a pod keeps its image for life, so later releases must read it.

use serde::{Deserialize, Serialize};

use crate::diagnostic::Diagnostic;
use crate::receipt::{MAX_REPORT_BYTES, Receipt};

const PREFIX: &str = "op-injector record 1: ";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum LogRecord {
    /// The program failed. The code is one of [`crate::failure_codes`].
    Failure(Diagnostic),
    /// A fetch has met this passing fault, and goes on asking.
    Waiting(Diagnostic),
    /// `op-refresh` has started, or a round has succeeded after a failure.
    RefreshWorking,
    /// A round of `op-refresh` failed, for the cause in the last `Failure` before this record.
    RefreshFailing,
    /// What the files of `op-refresh` hold now.
    RefreshReport { containers: Vec<RefreshedContainer> },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RefreshedContainer {
    pub name: String,
    /// The items of the container's refreshed files, as an encoded [`Receipt`]. The
    /// text is empty if the container has lost its files.
    pub receipt: String,
    /// True while the process that sends `refresh-signal` runs in the container.
    pub has_watcher: bool,
}

impl RefreshedContainer {
    pub fn decode_receipt(&self) -> Option<Receipt> {
        Receipt::decode_within(&self.receipt, MAX_REPORT_BYTES)
    }
}

impl LogRecord {
    /// The record as one line, without a line break.
    pub fn encode(&self) -> String {
        let json = serde_json::to_string(self).expect("a record is plain JSON");
        format!("{PREFIX}{json}")
    }

    /// Returns `None` for any other line, for a record that the kubelet has cut short, and for a
    /// kind of record that a later release has added.
    pub fn decode(line: &str) -> Option<Self> {
        serde_json::from_str(line.strip_prefix(PREFIX)?).ok()
    }

    /// Whether the line is for programs, even if it cannot be decoded.
    pub fn is_record(line: &str) -> bool {
        line.starts_with(PREFIX)
    }
}

#[cfg(test)]
mod tests {
    use super::LogRecord;
    use crate::diagnostic::Diagnostic;
    use crate::failure_codes::NO_SUCH_ITEM;

    #[test]
    fn a_record_stays_one_line_and_no_part_of_it_is_taken_for_a_whole() {
        let failure = Diagnostic::new(NO_SUCH_ITEM, "two\n\"lines\"").with_remedy("fix it");
        let record = LogRecord::Failure(failure);
        let line = record.encode();
        assert!(!line.contains('\n'));
        assert_eq!(LogRecord::decode(&line), Some(record));
        for length in 0..line.len() {
            assert_eq!(LogRecord::decode(&line[..length]), None);
        }
    }
}
