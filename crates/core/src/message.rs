//! What admission tells a pod's author: a list of warnings, and perhaps a denial.

use op_contract::diagnostic::Diagnostic;

use crate::codes;

/// The start of each warning that the webhook sends. It tells our warnings from other webhooks'.
pub const WARNING_PREFIX: &str = "op-injector: ";
/// The API server drops the warnings that pass 4 KiB.
const MAX_WARNINGS: usize = 24;

/// The broad class of a denial, by which logs and metrics count it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DenialReason {
    InvalidSetting,
    Conflict,
    Unsupported,
    Entrypoint,
    TooLarge,
    Malformed,
    NamespaceUnknown,
    GatewayUnknown,
}

impl DenialReason {
    /// The value of the label `reason` in logs and metrics.
    pub fn label(self) -> &'static str {
        match self {
            Self::InvalidSetting => "invalid_setting",
            Self::Conflict => "conflict",
            Self::Unsupported => "unsupported",
            Self::Entrypoint => "entrypoint",
            Self::TooLarge => "too_large",
            Self::Malformed => "malformed",
            Self::NamespaceUnknown => "namespace_unknown",
            Self::GatewayUnknown => "gateway_unknown",
        }
    }

    pub fn deny(self, diagnostic: Diagnostic) -> Denial {
        Denial {
            reason: self,
            diagnostic: Box::new(diagnostic),
        }
    }
}

/// Why a pod is refused.
#[derive(Debug, thiserror::Error)]
#[error("{}", diagnostic.message())]
pub struct Denial {
    pub reason: DenialReason,
    /// It is boxed, because most functions of the core return a `Result` with a denial.
    pub diagnostic: Box<Diagnostic>,
}

/// A pod's warnings, in the order in which they were raised. No two have the same message.
#[derive(Default)]
pub struct Warnings {
    diagnostics: Vec<Diagnostic>,
    /// The message of each diagnostic, kept to find repeats.
    messages: Vec<String>,
    /// The number of warnings that were dropped as repeats. Long names are cut in messages, so any
    /// number of mistakes can give the same message.
    repeats: usize,
}

impl Warnings {
    pub fn push(&mut self, diagnostic: Diagnostic) {
        if self.diagnostics.len() > MAX_WARNINGS {
            return;
        }
        let diagnostic = if self.diagnostics.len() == MAX_WARNINGS {
            Diagnostic::new(codes::TOO_MANY_WARNINGS, "more warnings are left out")
                .with_remedy("fix these and try again")
        } else {
            diagnostic
        };
        let message = diagnostic.message();
        if self.messages.contains(&message) {
            self.repeats += 1;
        } else {
            self.messages.push(message);
            self.diagnostics.push(diagnostic);
        }
    }

    /// Whether callers may stop looking for mistakes. Repeats count too, or a pod with thousands of
    /// them would cost a spelling suggestion each.
    pub fn is_full(&self) -> bool {
        self.diagnostics.len() + self.repeats > MAX_WARNINGS
    }

    pub fn is_empty(&self) -> bool {
        self.diagnostics.is_empty()
    }

    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    pub fn messages(&self) -> &[String] {
        &self.messages
    }
}
