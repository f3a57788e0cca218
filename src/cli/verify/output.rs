//! What `verify` found.

use std::fmt::{self, Display};
use std::io::Write;

use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Ok,
    /// It failed, as the manual says that it will.
    Limit,
    Skipped,
    Fault,
}

impl Status {
    fn label(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Limit => "limit",
            Self::Skipped => "skipped",
            Self::Fault => "fault",
        }
    }
}

pub struct Verdict {
    pub status: Status,
    message: String,
    pub remedy: Option<String>,
    /// The words of `op` or of the kubelet.
    pub detail: Option<String>,
}

impl Verdict {
    pub fn ok(message: impl Into<String>) -> Self {
        Self {
            status: Status::Ok,
            message: message.into(),
            remedy: None,
            detail: None,
        }
    }

    pub fn skipped(reason: &str) -> Self {
        Self {
            status: Status::Skipped,
            ..Self::ok(reason)
        }
    }

    pub fn fault(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            status: Status::Fault,
            remedy: Some(remedy.into()),
            ..Self::ok(cause)
        }
    }

    pub fn with_detail(self, detail: &str) -> Self {
        Self {
            detail: Some(detail.into()),
            ..self
        }
    }
}

struct Row {
    check: &'static str,
    uid: Option<&'static str>,
    verdict: Verdict,
}

#[derive(Default)]
pub struct Report {
    pub namespace: String,
    pub op_version: Option<String>,
    /// Of a service account's quota.
    pub most_requests: usize,
    pub was_interrupted: bool,
    rows: Vec<Row>,
}

impl Report {
    pub fn new(namespace: &str) -> Self {
        Self {
            namespace: namespace.into(),
            ..Self::default()
        }
    }

    pub fn add(&mut self, check: &'static str, uid: Option<&'static str>, verdict: Verdict) {
        self.rows.push(Row {
            check,
            uid,
            verdict,
        });
    }

    pub fn is_ok(&self) -> bool {
        !self.was_interrupted
            && self
                .rows
                .iter()
                .all(|row| row.verdict.status != Status::Fault)
    }

    pub fn to_json(&self) -> Value {
        let row = |Row {
                       check,
                       uid,
                       verdict,
                   }: &Row| {
            let Verdict {
                status,
                message,
                remedy,
                detail,
            } = verdict;
            json!({"check": check, "uid": uid, "status": status.label(), "message": message, "remedy": remedy, "detail": detail})
        };
        json!({
            "ok": self.is_ok(),
            "namespace": self.namespace,
            "opVersion": self.op_version,
            "mostRequests": self.most_requests,
            "checks": self.rows.iter().map(row).collect::<Vec<_>>(),
        })
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut told: Option<&Verdict> = None;
        for Row {
            check,
            uid,
            verdict,
        } in &self.rows
        {
            let subject = uid.map_or((*check).to_owned(), |uid| format!("{check}, {uid} uid"));
            writeln!(
                f,
                "{:<8} {subject:<22} {}",
                verdict.status.label(),
                verdict.message
            )?;
            // One cause often fails several pods in a row.
            if told.is_none_or(|told| {
                (&told.message, &told.remedy) != (&verdict.message, &verdict.remedy)
            }) {
                let remedy = verdict
                    .remedy
                    .as_ref()
                    .map(|remedy| format!("remedy: {remedy}"));
                verdict
                    .detail
                    .iter()
                    .chain(&remedy)
                    .try_for_each(|line| writeln!(f, "{:<31} {line}", ""))?;
            }
            told = Some(verdict);
        }
        Ok(())
    }
}

/// On standard error, which leaves standard output to the report. A closed one must not stop the clean-up.
pub fn progress(line: impl Display) {
    writeln!(std::io::stderr(), "{line}").ok();
}
