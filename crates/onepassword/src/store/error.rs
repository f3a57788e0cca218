//! Why an item store could not answer, or why a name matches nothing in its answer.

use std::fmt::{self, Display};

use op_contract::diagnostic::{Code, Diagnostic};
use op_contract::failure_codes as codes;

use crate::error::{Failure, attachment_of_wrong_size, no_such_item, older_version};

/// No variant holds a reference, a value or Connect's own words, so each is safe to show.
#[derive(Clone, Debug)]
pub enum StoreError {
    NoConnectToken,
    /// The file with the token cannot be read, or is empty. The text says which.
    UnusableToken(String),
    BadConnectHost,
    /// The proxy variable of this name has a value that cannot be used.
    BadProxy(&'static str),
    ClientCannotStart(String),

    Unreachable {
        /// The host and the port.
        server: String,
        reason: String,
    },
    UntrustedCertificate,
    /// The text says what is wrong, such as "for another name".
    WrongCertificate(&'static str),
    /// The server does not speak the protocol of this name.
    WrongProtocol(&'static str),
    ProxyLoginRefused,
    /// The request went through the proxy that `variable` names, which may have caused the error.
    ThroughProxy {
        error: Box<StoreError>,
        variable: &'static str,
    },
    TimedOut {
        seconds: u64,
    },
    ReplyCutShort,
    BadReply,
    TooLarge {
        what: &'static str,
        remedy: &'static str,
    },

    TokenRefused,
    VaultOutOfScope,
    Redirected,
    /// An HTTP status that Connect gives while it starts, syncs or is overloaded.
    NotSynced(u16),
    /// Such a status for the content of one attachment, whose item could be read.
    AttachmentNotSynced(u16),
    AttachmentOfWrongSize,
    /// The reply is not the item that was asked for.
    OtherItem,
    /// The reply is older than a version of the item that has been seen before.
    OlderVersion,
    /// Any other HTTP status.
    UnexpectedStatus(u16),

    Missing {
        kind: NameKind,
        /// A name that exists, and is close to the missing name. The message leaves it out.
        suggestion: Option<String>,
    },
    Ambiguous {
        kind: NameKind,
        /// Some of the ids that match, ready to be shown.
        ids: String,
    },
    /// An id has characters that `op` could take for a flag or a path.
    MalformedId,
    /// The reference is malformed, or asks for something that its field cannot give.
    Unusable(Box<Diagnostic>),
    /// A call of `op` failed. Its words have been redacted.
    Op(Box<Failure>),
}

/// What one name in a reference stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameKind {
    Vault,
    Item,
    Section,
    /// A field or an attachment.
    Member,
}

impl StoreError {
    pub fn missing(kind: NameKind) -> Self {
        Self::Missing {
            kind,
            suggestion: None,
        }
    }

    pub fn unusable(code: Code, cause: impl Display, remedy: impl Display) -> Self {
        Self::Unusable(diagnose(code, cause, remedy).into())
    }

    /// Whether asking again may help. An error of `op` never counts as transient, because each new
    /// attempt would take from a service account's quota.
    pub fn is_transient(&self) -> bool {
        matches!(
            self.without_proxy(),
            Self::Unreachable { .. }
                | Self::TimedOut { .. }
                | Self::ReplyCutShort
                | Self::NotSynced(_)
                | Self::AttachmentNotSynced(_)
                | Self::AttachmentOfWrongSize
                | Self::OtherItem
                | Self::OlderVersion
        )
    }

    /// Whether Connect has answered 403. Some servers do so now and then for no reason.
    pub fn is_forbidden_by_connect(&self) -> bool {
        matches!(
            self.without_proxy(),
            Self::VaultOutOfScope | Self::UnexpectedStatus(403)
        )
    }

    pub(super) fn is_token_refused_by_connect(&self) -> bool {
        matches!(self.without_proxy(), Self::TokenRefused)
    }

    /// Whether the one vault, item or field is at fault, so that others could still be read.
    pub fn is_about_a_reference(&self) -> bool {
        matches!(
            self,
            Self::VaultOutOfScope
                | Self::TooLarge { .. }
                | Self::AttachmentNotSynced(_)
                | Self::AttachmentOfWrongSize
                | Self::Missing { .. }
                | Self::Ambiguous { .. }
                | Self::MalformedId
                | Self::Unusable(_)
        )
    }

    fn without_proxy(&self) -> &Self {
        match self {
            Self::ThroughProxy { error, .. } => error,
            other => other,
        }
    }

    #[expect(clippy::too_many_lines, reason = "it is one table of messages")]
    pub fn diagnostic(&self) -> Diagnostic {
        match self {
            Self::NoConnectToken => diagnose(
                codes::NO_TOKEN,
                "there is no Connect token",
                "set connect-secret to a Secret that is not empty, or set resolver to op",
            ),
            Self::UnusableToken(reason) => {
                diagnose(codes::NO_TOKEN, reason, "check the token's Secret")
            }
            Self::BadConnectHost => diagnose(
                codes::BAD_CONNECTION_SETTING,
                "OP_CONNECT_HOST must be a URL with no login, \
                 such as http://onepassword-connect:8080",
                "set connect-host",
            ),
            Self::BadProxy(variable) => diagnose(
                codes::BAD_CONNECTION_SETTING,
                format_args!("{variable} is not the URL of an HTTP or HTTPS proxy"),
                "correct it",
            ),
            Self::ClientCannotStart(reason) => Diagnostic::new(
                codes::FETCH_FAILED,
                format_args!("the HTTP client cannot start: {reason}"),
            ),
            Self::Unreachable { server, reason } => diagnose(
                codes::UNREACHABLE,
                format_args!("cannot reach Connect at {server}: {reason}"),
                "check connect-host, DNS, NetworkPolicies and any service mesh",
            ),
            Self::UntrustedCertificate => diagnose(
                codes::UNTRUSTED_CERTIFICATE,
                "Connect's certificate is not trusted",
                "put its CA in the ConfigMap that init.caConfigMap names",
            ),
            Self::WrongCertificate(flaw) => diagnose(
                codes::UNTRUSTED_CERTIFICATE,
                format_args!("Connect's certificate is {flaw}"),
                "renew it, or correct connect-host",
            ),
            Self::WrongProtocol(protocol) => diagnose(
                codes::SERVER_ERROR,
                format_args!("the server does not speak {protocol} as Connect does"),
                "check the scheme and port in connect-host",
            ),
            Self::ProxyLoginRefused => diagnose(
                codes::BAD_CONNECTION_SETTING,
                "the proxy refuses its login",
                "correct it",
            ),
            Self::ThroughProxy { error, variable } => {
                let diagnostic = error.diagnostic();
                let remedy = format!(
                    "{}. The request went through {variable}; \
                     if it should not, add Connect's host to NO_PROXY",
                    diagnostic.remedy.as_deref().unwrap_or_default()
                );
                diagnostic.with_remedy(remedy)
            }
            Self::TimedOut { seconds } => diagnose(
                codes::NO_ANSWER,
                format_args!("Connect did not answer within {seconds} seconds"),
                "check its load",
            ),
            Self::ReplyCutShort => diagnose(
                codes::SERVER_ERROR,
                "Connect's reply was cut short",
                "see the server's log",
            ),
            Self::BadReply => diagnose(
                codes::SERVER_ERROR,
                "the reply is not the JSON that Connect gives",
                "check connect-host",
            ),
            Self::TooLarge { what, remedy } => diagnose(
                codes::VALUE_TOO_LARGE,
                format_args!("{what} is larger than op-injector reads"),
                remedy,
            ),
            Self::TokenRefused => diagnose(
                codes::TOKEN_REFUSED,
                "Connect refuses the token",
                "check that its Secret holds a whole, current token of this server",
            ),
            Self::VaultOutOfScope => diagnose(
                codes::NO_SUCH_VAULT,
                "the vault is outside the token's scope",
                "use a token that was issued for it",
            ),
            Self::Redirected => diagnose(
                codes::SERVER_ERROR,
                "the server redirects, and the token must go nowhere else",
                "set connect-host to the final URL",
            ),
            Self::NotSynced(status) => diagnose(
                codes::SERVER_ERROR,
                format_args!("the server answers {status}, so Connect is down or has not synced"),
                "see the log of its connect-sync container",
            ),
            Self::AttachmentNotSynced(status) => diagnose(
                codes::SERVER_ERROR,
                format_args!("Connect answers {status} for the attachment, but gives its item"),
                "attach the file again, or see the log of Connect's connect-sync container",
            ),
            Self::AttachmentOfWrongSize => attachment_of_wrong_size(),
            Self::OtherItem => diagnose(
                codes::SERVER_ERROR,
                "the server gives another item than was asked for",
                "see its log, and that of any cache in front of it",
            ),
            Self::OlderVersion => older_version(),
            Self::UnexpectedStatus(status) => diagnose(
                codes::SERVER_ERROR,
                format_args!("the server answers {status}"),
                "check connect-host, and see the server's log",
            ),
            Self::Missing { kind, .. } => kind.diagnose_missing(),
            Self::Ambiguous { kind, ids } => diagnose(
                codes::AMBIGUOUS_NAME,
                format_args!("several {} match, with the ids {ids}", kind.plural()),
                "use an id, or rename one",
            ),
            Self::MalformedId => Diagnostic::new(codes::OP_FAILED, "its id is malformed"),
            Self::Unusable(diagnostic) => Diagnostic::clone(diagnostic),
            Self::Op(failure) => failure.diagnostic.clone(),
        }
    }
}

fn diagnose(code: Code, cause: impl Display, remedy: impl Display) -> Diagnostic {
    Diagnostic::new(code, cause).with_remedy(remedy)
}

impl NameKind {
    fn diagnose_missing(self) -> Diagnostic {
        match self {
            Self::Vault => diagnose(
                codes::NO_SUCH_VAULT,
                "the token sees no such vault",
                "check its name, and that it is in the token's scope",
            ),
            Self::Item => no_such_item(),
            Self::Section => diagnose(
                codes::NO_SUCH_FIELD,
                "the item has no such section",
                "check its label",
            ),
            Self::Member => diagnose(
                codes::NO_SUCH_FIELD,
                "the item has no such field or file",
                "check its label and section",
            ),
        }
    }

    fn plural(self) -> &'static str {
        match self {
            Self::Vault => "vaults",
            Self::Item => "items",
            Self::Section => "sections",
            Self::Member => "fields or files",
        }
    }
}

impl Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Op(failure) => failure.fmt(f),
            other => other.diagnostic().fmt(f),
        }
    }
}

impl std::error::Error for StoreError {}
