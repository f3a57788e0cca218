//! The report that `lint`, `check` and `verify` collect. Each command has a module `output`, which
//! prints the report in that command's layout.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::process::ExitCode;

use op_contract::diagnostic::{Code, Diagnostic};
use op_runtime::api_error;

use super::codes;

/// The most serious status sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum RowStatus {
    Fault,
    /// The row is about a likely mistake, or about something that could not be checked.
    Warning,
    /// A pod failed in a way that the manual lists as a limit.
    Limit,
    Skipped,
    Info,
    Ok,
}

impl RowStatus {
    /// A fault if `is_fault`, and otherwise a warning.
    pub fn fault_if(is_fault: bool) -> Self {
        if is_fault { Self::Fault } else { Self::Warning }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Fault => "fault",
            Self::Warning => "warning",
            Self::Limit => "limit",
            Self::Skipped => "skipped",
            Self::Info => "info",
            Self::Ok => "ok",
        }
    }
}

/// What one row of a report says.
pub struct ReportEntry {
    pub status: RowStatus,
    /// The whole text for people, with any remedy.
    pub message: String,
    /// This is `None` if the row reports no finding.
    pub diagnostic: Option<Diagnostic>,
    /// This is set only in a report that covers several namespaces.
    pub namespace: Option<String>,
}

impl ReportEntry {
    pub fn statement(status: RowStatus, message: impl Display) -> Self {
        Self {
            status,
            message: message.to_string(),
            diagnostic: None,
            namespace: None,
        }
    }

    pub fn finding(status: RowStatus, diagnostic: Diagnostic) -> Self {
        Self {
            status,
            message: diagnostic.to_string(),
            diagnostic: Some(diagnostic),
            namespace: None,
        }
    }

    /// A finding whose message is one bounded line, as admission would give it. This suits a
    /// diagnostic that quotes a manifest, which may hold any text.
    pub fn one_line_finding(status: RowStatus, diagnostic: Diagnostic) -> Self {
        Self {
            status,
            message: diagnostic.message(),
            diagnostic: Some(diagnostic),
            namespace: None,
        }
    }

    /// Puts `prefix` and a colon in front of the message.
    #[must_use]
    pub fn with_prefix(mut self, prefix: impl Display) -> Self {
        self.message = format!("{prefix}: {}", self.message);
        self
    }

    pub fn is_problem(&self) -> bool {
        matches!(self.status, RowStatus::Warning | RowStatus::Fault)
    }

    /// What the user may not do, if the row says that a check was left out for that reason.
    pub fn missing_right(&self) -> Option<&str> {
        let diagnostic = self.diagnostic.as_ref()?;
        let is_left_out = diagnostic.code == codes::NOT_CHECKED;
        diagnostic.detail.as_deref().filter(|_| is_left_out)
    }

    pub fn code(&self) -> Option<&Code> {
        Some(&self.diagnostic.as_ref()?.code)
    }
}

pub struct ReportRow<Topic> {
    /// What the row is about: a line of a file for `lint`, a named check for `check`, and a step
    /// for `verify`.
    pub topic: Topic,
    pub assessment: ReportEntry,
}

pub struct Report<Topic> {
    pub rows: Vec<ReportRow<Topic>>,
}

impl<Topic> Report<Topic> {
    pub fn new() -> Self {
        Self { rows: Vec::new() }
    }

    pub fn add(&mut self, topic: Topic, assessment: ReportEntry) {
        self.rows.push(ReportRow { topic, assessment });
    }

    pub fn ok(&mut self, topic: Topic, message: impl Display) {
        self.add(topic, ReportEntry::statement(RowStatus::Ok, message));
    }

    pub fn info(&mut self, topic: Topic, message: impl Display) {
        self.add(topic, ReportEntry::statement(RowStatus::Info, message));
    }

    pub fn warning(&mut self, topic: Topic, diagnostic: Diagnostic) {
        self.add(topic, ReportEntry::finding(RowStatus::Warning, diagnostic));
    }

    pub fn fault(&mut self, topic: Topic, diagnostic: Diagnostic) {
        self.add(topic, ReportEntry::finding(RowStatus::Fault, diagnostic));
    }

    pub fn not_checked(&mut self, topic: Topic, reason: impl Display) {
        let cause = format!("not checked: {reason}");
        self.warning(topic, Diagnostic::new(codes::NOT_CHECKED, cause));
    }

    /// `right` is what the user may not do, such as `create pods`.
    pub fn lacks_right(&mut self, topic: Topic, right: impl Display) {
        let cause = format!("not checked: you may not {right}");
        if !self.has_message(&cause) {
            let diagnostic = Diagnostic::new(codes::NOT_CHECKED, cause).with_detail(right);
            self.warning(topic, diagnostic);
        }
    }

    /// Removes the rows whose messages are in `seen`, and adds the other messages to it.
    pub fn remove_repeats(&mut self, seen: &mut BTreeSet<String>) {
        self.rows
            .retain(|row| seen.insert(row.assessment.message.clone()));
    }

    /// Takes the warnings and faults from `other`, which is the report on one namespace.
    pub fn add_problems_of_namespace(&mut self, namespace: &str, other: Self) {
        for mut row in other.rows {
            if let Some(right) = row.assessment.missing_right() {
                self.lacks_right(row.topic, right);
            } else if row.assessment.is_problem() {
                row.assessment.namespace = Some(namespace.into());
                self.rows.push(row);
            }
        }
    }

    /// Takes the warnings and faults from `other`, which is the report on one pod or workload.
    /// `object` names that pod or workload. A row whose message this report has is left out.
    pub fn add_problems(&mut self, object: impl Display, other: Self) {
        for ReportRow { topic, assessment } in other.rows {
            if !assessment.is_problem() || self.has_message(&assessment.message) {
                continue;
            }
            // A right that the user lacks is lacking for every object, so it is reported once.
            if assessment.code() == Some(&codes::NOT_CHECKED) {
                self.add(topic, assessment);
            } else {
                self.add(topic, assessment.with_prefix(&object));
            }
        }
    }

    fn has_message(&self, message: &str) -> bool {
        self.rows
            .iter()
            .any(|row| row.assessment.message == message)
    }

    /// Returns what was read from the API server, or adds a row that says why `what` was not read.
    /// A missing right is only a warning, because the user can still learn from the other checks.
    pub fn value_or_report<T>(
        &mut self,
        topic: Topic,
        what: impl Display,
        result: kube::Result<T>,
    ) -> Option<T> {
        match result {
            Ok(found) => return Some(found),
            Err(kube::Error::Api(status)) if status.is_forbidden() => {
                self.lacks_right(topic, format_args!("read {what}"));
            }
            Err(kube::Error::Api(status)) if status.is_not_found() => {
                let cause = format!("{what} does not exist");
                self.fault(topic, Diagnostic::new(codes::OBJECT_MISSING, cause));
            }
            Err(error) => {
                let cause = format!("cannot read {what}: {}", api_error::describe(&error));
                self.fault(topic, Diagnostic::new(codes::API_ERROR, cause));
            }
        }
        None
    }

    /// Like [`value_or_report`](Self::value_or_report), for the very thing that the user asked
    /// about. A missing right is then a fault, because a pass would say nothing.
    pub fn value_or_fault<T>(
        &mut self,
        topic: Topic,
        what: impl Display,
        result: kube::Result<T>,
    ) -> Option<T> {
        match result {
            Err(kube::Error::Api(status)) if status.is_forbidden() => {
                let cause = format!("you may not read {what} in this namespace");
                let diagnostic = Diagnostic::new(codes::MISSING_RIGHTS, cause)
                    .with_remedy("check the namespace's name, and your role in it");
                self.fault(topic, diagnostic);
                None
            }
            result => self.value_or_report(topic, what, result),
        }
    }

    pub fn has_fault(&self) -> bool {
        self.rows
            .iter()
            .any(|row| row.assessment.status == RowStatus::Fault)
    }
}

pub fn exit_code(is_ok: bool) -> ExitCode {
    if is_ok {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

#[cfg(test)]
mod tests {
    use super::{Diagnostic, Report, codes};

    #[test]
    fn a_problem_names_its_pod_but_a_missing_right_is_reported_once() {
        let mut report = Report::new();
        for pod in ["pod/a", "pod/b"] {
            let mut own = Report::new();
            own.ok("pod", "fine");
            own.warning("pod", Diagnostic::new(codes::NOT_CHECKED, "no right"));
            own.warning("pod", Diagnostic::new(codes::FETCH_NOTE, "not checked"));
            report.add_problems(pod, own);
        }
        let rows = report.rows.into_iter();
        let messages: Vec<String> = rows.map(|row| row.assessment.message).collect();
        assert_eq!(
            messages,
            ["no right", "pod/a: not checked", "pod/b: not checked"]
        );
    }
}
