//! Prints the report of `lint`.

use op_contract::diagnostic::one_line;
use serde_json::{Value, json};

use crate::cli::report::{Report, ReportRow, RowStatus};

/// A fault in this report means that a pod would be denied, or that a file cannot be parsed.
pub type LintReport = Report<SourceLine>;
pub type LintRow = ReportRow<SourceLine>;

/// The line of the input that a finding is about.
pub struct SourceLine {
    pub file: String,
    pub line: u64,
    /// The object's kind and name, on one bounded line.
    pub object: Option<String>,
}

/// Orders the rows by file and line, and removes a row that is printed like the row before it.
pub fn sort_and_dedup(report: &mut LintReport) {
    report.rows.sort_by(|a, b| sort_key(a).cmp(&sort_key(b)));
    report.rows.dedup_by(|a, b| sort_key(a) == sort_key(b));
}

fn sort_key(row: &LintRow) -> (&str, u64, RowStatus, Option<&str>, &str) {
    let LintRow { topic, assessment } = row;
    (
        &topic.file,
        topic.line,
        assessment.status,
        topic.object.as_deref(),
        &assessment.message,
    )
}

pub fn to_text(report: &LintReport) -> String {
    report
        .rows
        .iter()
        .map(|row| row_to_text(row) + "\n")
        .collect()
}

pub fn row_to_text(row: &LintRow) -> String {
    let LintRow { topic, assessment } = row;
    let start = format!(
        "{}:{}: {}",
        one_line(&topic.file),
        topic.line,
        severity(assessment.status)
    );
    match &topic.object {
        Some(object) => format!("{start}: {object}: {}", assessment.message),
        None => format!("{start}: {}", assessment.message),
    }
}

pub fn to_json(report: &LintReport) -> Value {
    let findings: Vec<Value> = report.rows.iter().map(row_to_json).collect();
    json!({"ok": findings.is_empty(), "findings": findings})
}

fn row_to_json(row: &LintRow) -> Value {
    json!({
        "file": row.topic.file,
        "line": row.topic.line,
        "severity": severity(row.assessment.status),
        "object": row.topic.object,
        "message": row.assessment.message,
        "code": row.assessment.code(),
    })
}

/// Editors and CI systems know the words of compilers, so a fault is printed as `error`.
fn severity(status: RowStatus) -> &'static str {
    match status {
        RowStatus::Fault => "error",
        other => other.label(),
    }
}
