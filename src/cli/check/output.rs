//! Prints the report of `check`.

use serde_json::{Value, json};

use crate::cli::report::{Report, ReportRow};

/// The topic of a row is the name of a check, such as `dry-run`. Users' scripts filter by these
/// names.
pub type CheckReport = Report<&'static str>;

pub fn to_text(report: &CheckReport) -> String {
    report.rows.iter().map(row_to_text).collect()
}

fn row_to_text(row: &ReportRow<&str>) -> String {
    let status = row.assessment.status.label();
    format!("{status:<8} {:<13} {}\n", row.topic, row.assessment.message)
}

pub fn to_json(report: &CheckReport) -> Value {
    let checks: Vec<Value> = report.rows.iter().map(row_to_json).collect();
    json!({"ok": !report.has_fault(), "checks": checks})
}

fn row_to_json(row: &ReportRow<&str>) -> Value {
    json!({
        "check": row.topic,
        "status": row.assessment.status.label(),
        "message": row.assessment.message,
        "code": row.assessment.code(),
    })
}
