//! What a failed `op` says, and what that means. Its texts are not specified; these are the ones that users report.

use crate::diagnostic::Code;
use crate::failure_codes;
use crate::reference::Reference;

/// In a fetch's message, `op`'s own words follow this.
pub const OP_SAID: &str = "op said: ";
/// Starts each line of a fetch's log that `op-injector check` repeats.
pub const NOTE: &str = "note: ";
pub const NO_FIELDS: &str = "the item has no field with a value";
const CHECK_THE_NETWORK: &str = "check DNS, proxies, NetworkPolicies and any service mesh";

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum OpErrorKind {
    NoVault(String),
    NoItem(String),
    SeveralItems(String),
    /// `vault/item`, and the field, which may have its section in front.
    NoField(String, String),
    BadCharacter(String),
    BadReference(String),
    RateLimit,
    Token,
    Network,
    Certificate,
    UnknownUser,
    TempFolder,
    /// Linux would not start a program with the resolved values as its environment.
    TooLong,
    /// Any other fault before the first read.
    SignIn,
    /// It said nothing within its time limit.
    Silence,
    Unknown,
}

#[derive(Debug)]
pub struct OpError {
    pub cause: OpErrorKind,
    /// Whether `op` stopped before its first read, so that the call took nothing from a quota.
    pub cost_no_quota: bool,
    /// On one line, without notices. It may quote anything that `op` was given.
    pub words: String,
}

impl OpError {
    pub fn read(output: &str) -> Self {
        let error = output
            .split_once("[ERROR] ")
            .map_or(output, |(_notices, error)| without_timestamp(error));
        let lines = error
            .lines()
            .filter(|line| !line.starts_with("Using configuration at"));
        let words = lines
            .flat_map(str::split_whitespace)
            .collect::<Vec<_>>()
            .join(" ");
        let was_signing_in = words.contains("error initializing client");
        let cause = about_a_reference(&words)
            .or_else(|| about_the_surroundings(&words))
            .unwrap_or(if was_signing_in {
                OpErrorKind::SignIn
            } else {
                OpErrorKind::Unknown
            });
        Self {
            cost_no_quota: was_signing_in || cause == OpErrorKind::UnknownUser,
            cause,
            words,
        }
    }
}

fn without_timestamp(error: &str) -> &str {
    error.trim_start_matches(|c: char| c.is_ascii_digit() || "/: ".contains(c))
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

/// The name in `"name" isn't …`.
fn quoted_before<'a>(text: &'a str, phrase: &str) -> Option<&'a str> {
    Some(
        text.split_once(phrase)?
            .0
            .strip_suffix("\" ")?
            .rsplit_once('"')?
            .1,
    )
}

/// That an error quotes a reference proves nothing: `op read` does so whatever went wrong.
fn about_a_reference(words: &str) -> Option<OpErrorKind> {
    let item = between(words, "could not find item ", " in vault ")
        .or_else(|| quoted_before(words, "isn't an item"));
    if let Some(item) = item {
        return Some(OpErrorKind::NoItem(item.into()));
    }
    if let Some(item) = between(words, "More than one item matches \"", "\"") {
        return Some(OpErrorKind::SeveralItems(item.into()));
    }
    if let Some(vault) = quoted_before(words, "isn't a vault") {
        return Some(OpErrorKind::NoVault(vault.into()));
    }
    if let Some(field) = between(words, "' does not have a field '", "'") {
        return Some(OpErrorKind::NoField(
            between(words, "item '", "'")?.into(),
            field.into(),
        ));
    }
    if let Some(character) = between(words, "invalid character in secret reference: '", "'") {
        return Some(OpErrorKind::BadCharacter(
            if character.is_empty() { "'" } else { character }.into(),
        ));
    }
    between(words, "invalid secret reference '", "'")
        .map(|reference| OpErrorKind::BadReference(reference.into()))
}

/// Whole phrases, as an item may well be named `rate-limit` or `x509`.
fn about_the_surroundings(words: &str) -> Option<OpErrorKind> {
    let signs: [(OpErrorKind, &[&str]); 7] = [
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
    let words = words.to_lowercase();
    signs
        .into_iter()
        .find(|(_, phrases)| phrases.iter().any(|phrase| words.contains(phrase)))
        .map(|(cause, _)| cause)
}

impl OpErrorKind {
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

    /// Whether this may be about the reference `text`.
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
                let parts: Vec<&str> = reference.field().collect();
                let spellings = [
                    parts.join("."),
                    parts.join("/"),
                    parts.last().copied().unwrap_or_default().into(),
                ];
                item.eq_ignore_ascii_case(&format!("{}/{}", reference.vault(), reference.item()))
                    && spellings
                        .iter()
                        .any(|spelling| spelling.eq_ignore_ascii_case(field))
            }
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

    /// The cause and the remedy, in words that quote nothing.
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

    /// Forms that users report, and that the tests' double does not produce.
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
            let complaint = OpError::read(&format!("A notice\n{read}{error}\n"));
            assert_eq!(
                (&complaint.cause, complaint.cost_no_quota),
                (&cause, cost_no_quota),
                "{error}"
            );
            assert_eq!(cause.fits("op://V/X509/f"), cause.is_about_a_reference());
            assert!(
                complaint.words.starts_with("could not read") && !complaint.words.contains('\n')
            );
        }
    }
}
