//! Why 1Password could not be read, and how to say so without giving a secret away.

use std::fmt::{self, Display};
use std::io;

use op_contract::credentials::is_token;
use op_contract::diagnostic::Diagnostic;
use op_contract::failure_codes::{FETCH_FAILED, NO_SUCH_ITEM, NO_TOKEN, SERVER_ERROR};
use op_contract::op_error::{OP_SAID, OpError, OpErrorKind};

use crate::op_env::OpEnv;
pub use crate::redaction::PrivateValue;
use crate::redaction::{fold_white_space, redact};

/// A failed call of a resolver, or of `op`.
///
/// It may hold private text, so it has no `Display`. [`ReadError::explain`] makes it safe to show.
#[derive(Debug)]
pub enum ReadError {
    /// The cause is on this machine, or in the template that was to be rendered.
    Local(Box<Diagnostic>),
    /// `op` was stopped, because it did not end within its time limit.
    OpTimedOut,
    /// `op` ended with an error.
    OpFailed(OpError),
    /// An item store could not give the value.
    Store(Box<StoreFailure>),
}

#[derive(Debug)]
pub struct StoreFailure {
    /// The cause and the remedy, which quote no part of a reference.
    pub diagnostic: Diagnostic,
    /// The reference that is at fault. This is `None` if any other reference would have failed too.
    pub reference: Option<String>,
    /// A name that exists, and that is close to a name in the reference.
    pub suggestion: Option<String>,
}

/// A failure that is safe to show, in one form for people and in another for programs.
#[derive(Clone, Debug)]
pub struct Failure {
    pub message: String,
    pub diagnostic: Diagnostic,
}

impl ReadError {
    /// `connection_env` holds the credentials of the call. `private` are the values to leave out.
    pub fn explain(&self, connection_env: &OpEnv, private: &[PrivateValue<'_>]) -> Failure {
        let has_token = connection_env.iter().any(|(name, _)| is_token(name));
        match self {
            Self::Local(diagnostic) => Diagnostic::clone(diagnostic).into(),
            Self::OpTimedOut => diagnose_op(&OpErrorKind::Silence).into(),
            Self::OpFailed(_) if !has_token => Diagnostic::new(NO_TOKEN, "there is no token")
                .with_remedy(
                    "set service-account-secret or connect-secret, to a Secret that is not empty",
                )
                .into(),
            Self::OpFailed(error) => {
                let diagnostic = diagnose_op(&error.cause);
                let words = redact(&error.message, private);
                Failure {
                    message: format!("{diagnostic}. {OP_SAID}{words}"),
                    diagnostic: diagnostic.with_detail(words),
                }
            }
            Self::Store(failure) => failure.explain(private),
        }
    }

    /// Names the attachment of a whole item that could not be read. No reference names it.
    #[must_use]
    pub fn about_attachment(mut self, key: &str) -> Self {
        let diagnostic = match &mut self {
            Self::Local(diagnostic) => &mut **diagnostic,
            Self::Store(failure) if failure.reference.is_some() => &mut failure.diagnostic,
            Self::Store(_) | Self::OpTimedOut | Self::OpFailed(_) => return self,
        };
        diagnostic.cause = format!("attachment \"{key}\": {}", diagnostic.cause);
        self
    }

    /// Whether the error points to this reference, out of several that were asked for in one call.
    pub fn points_to(&self, reference: &str) -> bool {
        match self {
            Self::OpFailed(error) => error.cause.fits(reference),
            Self::Store(failure) => failure.reference.as_deref() == Some(reference),
            Self::Local(_) | Self::OpTimedOut => false,
        }
    }

    /// Whether the one file or item that was asked for may be at fault. If this is false, a call
    /// for any other would have failed too.
    pub fn may_be_about_the_request(&self) -> bool {
        match self {
            Self::Local(_) => true,
            Self::OpTimedOut => false,
            // The cause is unknown if `op` cannot parse a template.
            Self::OpFailed(error) => {
                error.cause.is_about_a_reference() || error.cause == OpErrorKind::Unknown
            }
            Self::Store(failure) => failure.reference.is_some(),
        }
    }
}

pub(crate) fn no_such_item() -> Diagnostic {
    Diagnostic::new(NO_SUCH_ITEM, "the vault has no such item")
        .with_remedy("check its name, and that it is not archived")
}

pub(crate) fn attachment_of_wrong_size() -> Diagnostic {
    Diagnostic::new(SERVER_ERROR, "the attachment arrived with the wrong size")
        .with_remedy("if that lasts, attach the file again")
}

pub fn older_version() -> Diagnostic {
    let cause = "1Password gives an older version of an item than it gave before";
    Diagnostic::new(SERVER_ERROR, cause).with_remedy("see whether the Connect replicas agree")
}

fn diagnose_op(kind: &OpErrorKind) -> Diagnostic {
    let (cause, remedy) = kind.explain();
    Diagnostic::new(kind.code(), cause).with_remedy(remedy)
}

impl StoreFailure {
    fn explain(&self, private: &[PrivateValue<'_>]) -> Failure {
        let Some(reference) = &self.reference else {
            return self.diagnostic.clone().into();
        };
        let reference = fold_white_space(reference);
        let shown = redact(&reference, private);
        let detail = match &self.suggestion {
            // If a name was redacted, then suggesting a close name would all but reveal it.
            Some(name) if shown == reference => {
                format!("The reference is {shown}; did you mean {name:?}?")
            }
            _ => format!("The reference is {shown}"),
        };
        Failure {
            message: format!("{}. {detail}", self.diagnostic),
            diagnostic: self.diagnostic.clone().with_detail(detail),
        }
    }
}

impl From<Diagnostic> for ReadError {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Local(diagnostic.into())
    }
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        Diagnostic::new(FETCH_FAILED, error).into()
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self {
            message: diagnostic.to_string(),
            diagnostic,
        }
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}
