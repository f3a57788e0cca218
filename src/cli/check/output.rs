//! Prints the report of `check`.

use serde_json::{Value, json};

use crate::cli::report::{Report, ReportRow, RowStatus};

/// The topic of a row is the name of a check, such as `dry-run`. Users' scripts filter by these
/// names.
pub type CheckReport = Report<&'static str>;

/// All the rights that the user lacks are named in one line, at the end.
pub fn to_text(report: &CheckReport) -> String {
    let mut lines = Vec::new();
    let mut missing_rights = Vec::new();
    for ReportRow { topic, assessment } in &report.rows {
        if let Some(right) = assessment.missing_right() {
            missing_rights.push(right);
        } else if let Some(namespace) = &assessment.namespace {
            let message = format!("in {namespace}: {}", assessment.message);
            lines.push(line(assessment.status, topic, &message));
        } else {
            lines.push(line(assessment.status, topic, &assessment.message));
        }
    }
    if !missing_rights.is_empty() {
        let message = format!("not checked: you may not {}", missing_rights.join(", nor "));
        lines.push(line(RowStatus::Warning, "rights", &message));
    }
    lines.concat()
}

/// A helper's message may have several lines, which all start in the last column.
fn line(status: RowStatus, topic: &str, message: &str) -> String {
    let start = format!("{:<8} {topic:<13} ", status.label());
    let message = message.replace('\n', &format!("\n{}", " ".repeat(start.len())));
    format!("{start}{message}\n")
}

pub fn to_json(report: &CheckReport) -> Value {
    let checks: Vec<Value> = report.rows.iter().map(row_to_json).collect();
    json!({"ok": !report.has_fault(), "checks": checks})
}

fn row_to_json(row: &ReportRow<&str>) -> Value {
    let mut json = json!({
        "check": row.topic,
        "status": row.assessment.status.label(),
        "message": row.assessment.message,
        "code": row.assessment.code(),
    });
    if let Some(namespace) = &row.assessment.namespace {
        json["namespace"] = namespace.as_str().into();
    }
    json
}
