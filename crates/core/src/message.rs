//! What the pod's author is told. Messages name keys, containers and variables, never values.

use std::fmt::{self, Display};

/// Why a pod is denied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DenialReason {
    InvalidSetting,
    Conflict,
    Unsupported,
    Entrypoint,
    TooLarge,
    Malformed,
    NamespaceUnknown,
}

impl DenialReason {
    /// As logs and metrics show it.
    pub fn label(self) -> &'static str {
        match self {
            Self::InvalidSetting => "invalid_setting",
            Self::Conflict => "conflict",
            Self::Unsupported => "unsupported",
            Self::Entrypoint => "entrypoint",
            Self::TooLarge => "too_large",
            Self::Malformed => "malformed",
            Self::NamespaceUnknown => "namespace_unknown",
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Denial {
    pub reason: DenialReason,
    pub message: String,
}

impl Denial {
    pub fn new(reason: DenialReason, message: impl Display) -> Self {
        Self {
            reason,
            message: one_line(message),
        }
    }

    pub fn about(container: &str, reason: DenialReason, message: impl Display) -> Self {
        Self::new(
            reason,
            format_args!("container {}: {message}", Quoted(container)),
        )
    }
}

/// The API server drops what passes 4 KiB of warnings.
const MOST_WARNINGS: usize = 24;
const LONGEST_MESSAGE: usize = 1000;

#[derive(Default)]
pub struct Warnings {
    lines: Vec<String>,
    /// Long names are cut, so any number of mistakes can give the same line.
    repeats: usize,
}

impl Warnings {
    pub fn add(&mut self, message: impl Display) {
        match self.lines.len() {
            MOST_WARNINGS => self
                .lines
                .push("more warnings are left out; fix these and try again".into()),
            count if count > MOST_WARNINGS => {}
            _ => {
                let line = one_line(message);
                if self.lines.contains(&line) {
                    self.repeats += 1;
                } else {
                    self.lines.push(line);
                }
            }
        }
    }

    pub fn about(&mut self, container: &str, message: impl Display) {
        self.add(format_args!("container {}: {message}", Quoted(container)));
    }

    /// Lets callers stop looking for suggestions that would not be shown.
    pub fn is_full(&self) -> bool {
        self.lines.len() + self.repeats > MOST_WARNINGS
    }

    pub fn lines(&self) -> &[String] {
        &self.lines
    }
}

/// The API server discards a warning that holds a control character.
pub fn one_line(message: impl Display) -> String {
    let text = message.to_string();
    text.chars()
        .take(LONGEST_MESSAGE)
        .map(|c| if c.is_control() { ' ' } else { c })
        .collect()
}

/// A name from the pod, in quotes and of bounded length.
pub struct Quoted<'a>(pub &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{:.160}\"", self.0)
    }
}
