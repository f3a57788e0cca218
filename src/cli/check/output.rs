//! What `check` found.

use std::fmt::{self, Display};

use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Ok,
    Info,
    /// A likely mistake, or something that could not be checked.
    Warning,
    Fault,
}

impl Status {
    fn label(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Fault => "fault",
        }
    }
}

#[derive(Default)]
pub struct Report(Vec<(Status, &'static str, String)>);

impl Report {
    pub fn add(&mut self, status: Status, check: &'static str, message: impl Display) {
        self.0.push((status, check, message.to_string()));
    }

    /// Takes over the warnings and faults of a report on one of many.
    pub fn add_problems(&mut self, about: impl Display, other: Self) {
        for (status, check, message) in other.0 {
            let is_said = self.0.iter().any(|(_, _, said)| *said == message);
            if matches!(status, Status::Warning | Status::Fault) && !is_said {
                // A right that the user lacks is lacking for all of them.
                let is_general = message.starts_with("not checked");
                self.add(
                    status,
                    check,
                    if is_general {
                        message
                    } else {
                        format!("{about}: {message}")
                    },
                );
            }
        }
    }

    /// A user who may not read something can still learn from the other checks.
    pub fn read<T>(
        &mut self,
        check: &'static str,
        what: impl Display,
        outcome: kube::Result<T>,
    ) -> Option<T> {
        match outcome {
            Ok(found) => return Some(found),
            Err(kube::Error::Api(status)) if status.is_forbidden() => {
                self.add(
                    Status::Warning,
                    check,
                    format_args!("not checked: you may not read {what}"),
                );
            }
            Err(kube::Error::Api(status)) if status.is_not_found() => {
                self.add(Status::Fault, check, format_args!("{what} does not exist"));
            }
            Err(error) => self.add(
                Status::Fault,
                check,
                format_args!("cannot read {what}: {error}"),
            ),
        }
        None
    }

    pub fn has_fault(&self) -> bool {
        self.0.iter().any(|(status, ..)| *status == Status::Fault)
    }

    pub fn to_json(&self) -> Value {
        let checks = self
            .0
            .iter()
            .map(|(status, check, message)| json!({"check": check, "status": status.label(), "message": message}));
        json!({"ok": !self.has_fault(), "checks": checks.collect::<Vec<_>>()})
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(status, check, message)| {
            writeln!(f, "{:<8} {check:<13} {message}", status.label())
        })
    }
}
