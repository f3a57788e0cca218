//! Prints the report of `verify`.

use serde_json::{Value, json};

use super::trial::Trial;
use crate::cli::report::{Report, ReportEntry, ReportRow};

/// The width of the first two columns, with the space between them.
const INDENT: usize = 31;

/// The topic of a row in the report.
#[derive(Clone, Copy)]
pub enum Step {
    Rights,
    Webhook,
    Trial(Trial),
    CleanUp,
}

impl Step {
    fn name(self) -> &'static str {
        match self {
            Self::Rights => "rights",
            Self::Webhook => "webhook",
            Self::Trial(trial) => trial.name(),
            Self::CleanUp => "clean-up",
        }
    }

    fn uid_label(self) -> Option<&'static str> {
        match self {
            Self::Trial(trial) => trial.uid_label(),
            Self::Rights | Self::Webhook | Self::CleanUp => None,
        }
    }

    fn title(self) -> String {
        match self.uid_label() {
            Some(uid) => format!("{}, {uid} uid", self.name()),
            None => self.name().to_owned(),
        }
    }
}

/// The report of one run of `verify`, with the facts about the run as a whole.
pub struct Verification {
    pub report: Report<Step>,
    namespace: String,
    pub op_version: Option<String>,
    /// The most requests that the run can take from a service account's quota.
    pub max_requests: u64,
    /// The requests that the token has made during the run, if they could be counted.
    pub used_requests: Option<u64>,
    pub was_interrupted: bool,
}

impl Verification {
    pub fn new(namespace: &str) -> Self {
        Self {
            report: Report::new(),
            namespace: namespace.into(),
            op_version: None,
            max_requests: 0,
            used_requests: None,
            was_interrupted: false,
        }
    }

    pub fn is_ok(&self) -> bool {
        !self.was_interrupted && !self.report.has_fault()
    }

    pub fn to_json(&self) -> Value {
        let checks: Vec<Value> = self.report.rows.iter().map(row_to_json).collect();
        json!({
            "ok": self.is_ok(),
            "namespace": self.namespace,
            "opVersion": self.op_version,
            "mostRequests": self.max_requests,
            "usedRequests": self.used_requests,
            "checks": checks,
        })
    }

    pub fn to_text(&self) -> String {
        let mut lines = Vec::new();
        let mut previous = None;
        for row in &self.report.rows {
            let parts = MessageParts::of(&row.assessment);
            let status = row.assessment.status.label();
            lines.push(format!(
                "{status:<8} {:<22} {}\n",
                row.topic.title(),
                parts.summary
            ));
            // One cause often fails several pods in a row. Its detail and remedy are printed once.
            let current = Some((parts.summary, parts.remedy));
            if current != previous {
                if let Some(detail) = parts.detail {
                    lines.push(format!("{:INDENT$} {detail}\n", ""));
                }
                if let Some(remedy) = parts.remedy {
                    lines.push(format!("{:INDENT$} remedy: {remedy}\n", ""));
                }
            }
            previous = current;
        }
        lines.extend(self.describe_cost());
        lines.concat()
    }

    fn describe_cost(&self) -> Option<String> {
        match self.used_requests {
            Some(used) => Some(format!("The token made {used} requests during this run.\n")),
            None if self.max_requests > 0 => {
                Some("The run's requests could not be counted.\n".into())
            }
            None => None,
        }
    }
}

fn row_to_json(row: &ReportRow<Step>) -> Value {
    let parts = MessageParts::of(&row.assessment);
    json!({
        "check": row.topic.name(),
        "uid": row.topic.uid_label(),
        "status": row.assessment.status.label(),
        "message": parts.summary,
        "remedy": parts.remedy,
        "detail": parts.detail,
        "code": row.assessment.code(),
    })
}

/// Unlike the other commands, `verify` prints a finding's cause, remedy and detail separately.
struct MessageParts<'a> {
    summary: &'a str,
    remedy: Option<&'a str>,
    detail: Option<&'a str>,
}

impl<'a> MessageParts<'a> {
    fn of(assessment: &'a ReportEntry) -> Self {
        match &assessment.diagnostic {
            Some(diagnostic) => Self {
                summary: &diagnostic.cause,
                remedy: diagnostic.remedy.as_deref(),
                detail: diagnostic.detail.as_deref(),
            },
            None => Self {
                summary: &assessment.message,
                remedy: None,
                detail: None,
            },
        }
    }
}
