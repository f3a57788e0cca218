//! Literal variables, which are never searched for references.
//!
//! They hold text that someone other than the pod's author wrote, such as a commit message. Whoever
//! writes that text must not be able to read a secret by putting a reference in it.

/// The names of the literal variables, unless a setting gives other patterns.
pub const DEFAULT_PATTERNS: &[&str] = &["ARGO_TEMPLATE", "CI_COMMIT_*", "CI_MERGE_REQUEST_*"];

/// Whether `text` has a character of `op://` or `{{ }}` that could help to form a reference where
/// `$(VAR)` puts it into another value.
///
/// Text without such a character is harmless there, so it may serve as the name of a vault or an
/// item, as in `op://$(CI_COMMIT_BRANCH)/db/password`.
pub fn has_syntax(text: &[u8]) -> bool {
    text.iter().any(|byte| b"{}:/".contains(byte))
}
