//! Works out from the output of a failed `op` what went wrong.
//!
//! 1Password does not specify `op`'s messages. The phrases here are those that users have reported.

use crate::diagnostic::Code;
use crate::failure_codes;
use crate::reference::Reference;

/// In a fetch's message, `op`'s own message follows this label.
pub const OP_SAID: &str = "op said: ";
/// The start of each line of a fetch's log that `op-injector check` repeats.
pub const NOTE: &str = "note: ";
const CHECK_THE_NETWORK: &str = "check DNS, proxies, NetworkPolicies and any service mesh";

/// Why `op` failed. The text in a variant is what `op` quoted as the culprit.
#[derive(Clone, PartialEq, Eq, Debug)]
pub enum OpErrorKind {
    NoVault(String),
    NoItem(String),
    SeveralItems(String),
    /// The item as `vault/item`, and then the field, which may have its section in front. Through
    /// Connect, `op` gives only the item's id, which is left out.
    NoField(Option<String>, String),
    BadCharacter(String),
    BadReference(String),
    RateLimit,
    /// The token is missing, damaged or refused.
    Token,
    Network,
    /// The server's certificate is not trusted.
    Certificate,
    /// The uid that `op` runs as is not in `/etc/passwd`.
    UnknownUser,
    /// `op` cannot write in its temp folder.
    TempFolder,
    /// Linux would not start a program with the resolved values as its environment.
    TooLong,
    /// `op` failed in some other way before its first read.
    SignIn,
    /// `op` did not answer within its time limit.
    Silence,
    Unknown,
}

#[derive(Debug)]
pub struct OpError {
    pub cause: OpErrorKind,
    /// True if `op` stopped before its first read, so that the call took nothing from a quota.
    pub cost_no_quota: bool,
    /// `op`'s own message, on one line and without notices. It may quote anything that `op` was
    /// given, so secrets must be taken out before it is shown.
    pub message: String,
}

impl OpError {
    /// Reads what `op` wrote to standard error.
    pub fn read(output: &str) -> Self {
        let message = message_on_one_line(output);
        let was_signing_in = message.contains("error initializing client");
        let cause = if let Some(cause) = cause_in_reference(&message) {
            cause
        } else if let Some(cause) = general_cause(&message) {
            cause
        } else if was_signing_in {
            OpErrorKind::SignIn
        } else {
            OpErrorKind::Unknown
        };
        Self {
            cost_no_quota: was_signing_in || cause == OpErrorKind::UnknownUser,
            cause,
            message,
        }
    }
}

/// `op` may print notices, and then `[ERROR] 2026/01/02 03:04:05 ` and a message of several lines.
fn message_on_one_line(output: &str) -> String {
    let message = match output.split_once("[ERROR] ") {
        Some((_notices, error)) => without_timestamp(error),
        None => output,
    };
    let words: Vec<&str> = message
        .lines()
        .filter(|line| !line.starts_with("Using configuration at"))
        .flat_map(str::split_whitespace)
        .collect();
    words.join(" ")
}

fn without_timestamp(error: &str) -> &str {
    error.trim_start_matches(|c: char| c.is_ascii_digit() || "/: ".contains(c))
}

/// The text between the first `start` and the next `end`.
fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    let (_, after_start) = text.split_once(start)?;
    let (inside, _) = after_start.split_once(end)?;
    Some(inside)
}

/// The name in `"name" phrase`.
fn quoted_before<'a>(text: &'a str, phrase: &str) -> Option<&'a str> {
    let (before, _) = text.split_once(phrase)?;
    let (_, name) = before.strip_suffix("\" ")?.rsplit_once('"')?;
    Some(name)
}

/// Recognises the errors that one reference is to blame for. It is not enough that a message quotes
/// a reference, because `op read` does that whatever went wrong.
fn cause_in_reference(message: &str) -> Option<OpErrorKind> {
    let item = between(message, "could not find item ", " in vault ")
        .or_else(|| quoted_before(message, "isn't an item"));
    if let Some(item) = item {
        return Some(OpErrorKind::NoItem(item.into()));
    }
    if let Some(item) = between(message, "More than one item matches \"", "\"") {
        return Some(OpErrorKind::SeveralItems(item.into()));
    }
    if let Some(vault) = quoted_before(message, "isn't a vault") {
        return Some(OpErrorKind::NoVault(vault.into()));
    }
    if let Some(field) = between(message, "' does not have a field '", "'") {
        let item = between(message, "item '", "'")?;
        return Some(OpErrorKind::NoField(Some(item.into()), field.into()));
    }
    if let Some(cause) = cause_through_connect(message) {
        return Some(cause);
    }
    if let Some(quoted) = between(message, "invalid character in secret reference: '", "'") {
        // If the character is itself a single quote, it is mistaken for the closing one.
        let character = if quoted.is_empty() { "'" } else { quoted };
        return Some(OpErrorKind::BadCharacter(character.into()));
    }
    let reference = between(message, "invalid secret reference '", "'")?;
    Some(OpErrorKind::BadReference(reference.into()))
}

/// When `op` goes through Connect, it has other words for a name that matches nothing.
fn cause_through_connect(message: &str) -> Option<OpErrorKind> {
    if let Some(field) = between(message, "could not find field or file ", " on item ") {
        let field = match field.split_once(" in section ") {
            Some((field, section)) => format!("{section}/{field}"),
            None => field.into(),
        };
        return Some(OpErrorKind::NoField(None, field));
    }
    let title = between(message, " with title \"", "\"")?.into();
    if message.contains("Found 0 vaults ") {
        Some(OpErrorKind::NoVault(title))
    } else if message.contains("Found 0 item(s) ") {
        Some(OpErrorKind::NoItem(title))
    } else if message.contains(" item(s) in vault ") {
        Some(OpErrorKind::SeveralItems(title))
    } else {
        None
    }
}

/// The errors that no reference is to blame for, each with the phrases that show it. The first
/// match wins. A single word would not do, because an item may be named `rate-limit` or `x509`.
const GENERAL_CAUSES: &[(OpErrorKind, &[&str])] = &[
    (
        OpErrorKind::RateLimit,
        &[
            "(429)",
            "too many requests",
            "been rate-limited",
            "rate limit exceeded",
        ],
    ),
    (
        OpErrorKind::UnknownUser,
        &["not owned by the current user", "unknown userid"],
    ),
    (OpErrorKind::TempFolder, &["com.agilebits.op."]),
    (OpErrorKind::TooLong, &["argument list too long"]),
    (OpErrorKind::Certificate, &["x509: "]),
    (
        OpErrorKind::Token,
        &[
            "(401)",
            "status 401",
            "decodesacredentials",
            "no accounts configured",
            "(service account deleted)",
        ],
    ),
    (
        OpErrorKind::Network,
        &[
            "dial tcp",
            "no such host",
            "i/o timeout",
            "connection refused",
            "connection reset",
        ],
    ),
];

fn general_cause(message: &str) -> Option<OpErrorKind> {
    let message = message.to_lowercase();
    for (cause, phrases) in GENERAL_CAUSES {
        if phrases.iter().any(|phrase| message.contains(phrase)) {
            return Some(cause.clone());
        }
    }
    None
}

/// Whether `op` would name the field of `reference` as `field`. It writes `section.field`,
/// `section/field`, or the field alone.
fn names_field(reference: &Reference<'_>, field: &str) -> bool {
    let segments: Vec<&str> = reference.field().collect();
    let without_section = segments.last().copied().unwrap_or_default();
    field.eq_ignore_ascii_case(&segments.join("."))
        || field.eq_ignore_ascii_case(&segments.join("/"))
        || field.eq_ignore_ascii_case(without_section)
}

impl OpErrorKind {
    /// Whether one reference is to blame, so that other references could still be read.
    pub fn is_about_a_reference(&self) -> bool {
        matches!(
            self,
            Self::NoVault(_)
                | Self::NoItem(_)
                | Self::SeveralItems(_)
                | Self::NoField(..)
                | Self::BadCharacter(_)
                | Self::BadReference(_)
        )
    }

    /// Whether the reference `text` may be the one that caused this error.
    pub fn fits(&self, text: &str) -> bool {
        let Some(reference) = Reference::split(text) else {
            return false;
        };
        match self {
            Self::NoVault(vault) => reference.vault().eq_ignore_ascii_case(vault),
            Self::NoItem(item) | Self::SeveralItems(item) => {
                reference.item().eq_ignore_ascii_case(item)
            }
            Self::NoField(item, field) => {
                let own_item = format!("{}/{}", reference.vault(), reference.item());
                let is_same_item = item
                    .as_ref()
                    .is_none_or(|item| item.eq_ignore_ascii_case(&own_item));
                is_same_item && names_field(&reference, field)
            }
            // The colon of `op://` is in every reference, so it is no evidence.
            Self::BadCharacter(character) => text["op:".len()..].contains(character),
            Self::BadReference(quoted) => text == quoted,
            _ => false,
        }
    }

    pub fn code(&self) -> Code {
        match self {
            Self::NoVault(_) => failure_codes::NO_SUCH_VAULT,
            Self::NoItem(_) => failure_codes::NO_SUCH_ITEM,
            Self::SeveralItems(_) => failure_codes::AMBIGUOUS_NAME,
            Self::NoField(..) => failure_codes::NO_SUCH_FIELD,
            Self::BadCharacter(_) | Self::BadReference(_) => failure_codes::UNUSABLE_REFERENCE,
            Self::RateLimit => failure_codes::RATE_LIMITED,
            Self::Token => failure_codes::TOKEN_REFUSED,
            Self::Network => failure_codes::UNREACHABLE,
            Self::Certificate => failure_codes::UNTRUSTED_CERTIFICATE,
            Self::UnknownUser => failure_codes::UNKNOWN_USER,
            Self::TempFolder => failure_codes::NO_TEMP_FOLDER,
            Self::TooLong => failure_codes::VALUE_TOO_LARGE,
            Self::SignIn => failure_codes::SIGN_IN_FAILED,
            Self::Silence => failure_codes::NO_ANSWER,
            Self::Unknown => failure_codes::OP_FAILED,
        }
    }

    /// The cause and the remedy. Neither quotes `op`, so neither can hold a secret.
    pub fn explain(&self) -> (&'static str, &'static str) {
        match self {
            Self::NoVault(_) => (
                "the token sees no such vault",
                "check its name, and the token's access",
            ),
            Self::NoItem(_) => (
                "the vault has no such item",
                "check its name, or use its id",
            ),
            Self::SeveralItems(_) => (
                "the vault has several items of that name",
                "use the id of one",
            ),
            Self::NoField(..) => ("the item has no such field", "check its label and section"),
            Self::BadCharacter(_) => (
                "a name in the reference has a character that op refuses",
                "use its id",
            ),
            Self::BadReference(_) => (
                "the reference is malformed",
                "use op://vault/item/[section/]field",
            ),
            Self::RateLimit => ("1Password's rate limit is used up", "wait, or use Connect"),
            Self::Token => (
                "1Password refuses the token",
                "check that its Secret holds a whole, current token",
            ),
            Self::Network => ("op cannot reach 1Password", CHECK_THE_NETWORK),
            Self::Silence => ("op did not answer in time", CHECK_THE_NETWORK),
            Self::Certificate => (
                "op does not trust the server's certificate",
                "set init.caConfigMap; in mode run, add the CA to the app's image",
            ),
            Self::UnknownUser => (
                "op's uid is not in the container's /etc/passwd",
                "use a uid that the image knows, or mode isolated",
            ),
            Self::TempFolder => (
                "op cannot write in its temp folder",
                "mount a volume at /tmp, or set TMPDIR to one",
            ),
            Self::TooLong => (
                "a value passes 127 KiB, or all together 2 MiB",
                "give each large one a file of its own, which holds only its reference",
            ),
            Self::SignIn => (
                "op cannot sign in",
                "check the token, and that the server is up",
            ),
            Self::Unknown => ("op failed", "see what it said"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{OpError, OpErrorKind};

    /// These are messages that users have reported, and that the tests' fake `op` never prints.
    #[test]
    fn reported_errors_are_understood() {
        let read = "[ERROR] 2026/01/02 03:04:05 could not read secret 'op://v/x509/f': ";
        for (error, cause, cost_no_quota) in [
            (
                "error initializing client: Validation: (failed to session.DecodeSACredentials)",
                OpErrorKind::Token,
                true,
            ),
            (
                "error initializing client: Server: (403) (Forbidden (Service Account Deleted))",
                OpErrorKind::Token,
                true,
            ),
            (
                "error initializing client: something new",
                OpErrorKind::SignIn,
                true,
            ),
            (
                "Too many requests. Your client has been rate-limited.",
                OpErrorKind::RateLimit,
                false,
            ),
            (
                "could not get item v/x509: \"v\" isn't a vault in this account.",
                OpErrorKind::NoVault("v".into()),
                false,
            ),
            (
                "\"x509\" isn't an item in the \"v\" vault.",
                OpErrorKind::NoItem("x509".into()),
                false,
            ),
            (
                "something new\n\t* on two lines",
                OpErrorKind::Unknown,
                false,
            ),
        ] {
            let parsed = OpError::read(&format!("A notice\n{read}{error}\n"));
            assert_eq!(
                (&parsed.cause, parsed.cost_no_quota),
                (&cause, cost_no_quota),
                "{error}"
            );
            assert_eq!(cause.fits("op://V/X509/f"), cause.is_about_a_reference());
            assert!(parsed.message.starts_with("could not read") && !parsed.message.contains('\n'));
        }
    }
}
