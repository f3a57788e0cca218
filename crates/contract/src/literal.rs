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

/// Whether any of the patterns matches the whole of `name`.
pub fn is_among(patterns: &[impl AsRef<str>], name: &str) -> bool {
    patterns
        .iter()
        .any(|pattern| matches(pattern.as_ref(), name))
}

/// `*` stands for any text. A pod's author chooses both the pattern and the name, so this must take
/// linear time, which a general glob matcher does not promise.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((prefix, after_first_star)) = pattern.split_once('*') else {
        return pattern == name;
    };
    let (middle, suffix) = after_first_star
        .rsplit_once('*')
        .unwrap_or(("", after_first_star));
    let Some(mut rest) = name
        .strip_prefix(prefix)
        .and_then(|rest| rest.strip_suffix(suffix))
    else {
        return false;
    };
    // The earliest match of each word leaves the most room for the others, so no other is tried.
    for word in middle.split('*') {
        let Some((_, after)) = rest.split_once(word) else {
            return false;
        };
        rest = after;
    }
    true
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn a_star_stands_for_any_text() {
        for (pattern, name) in [
            ("A", "A"),
            ("*", "A"),
            ("A*", "A"),
            ("*B", "AB"),
            ("A*B*C*D", "AxBCyD"),
            ("**", ""),
        ] {
            assert!(matches(pattern, name), "{pattern} {name}");
        }
        for (pattern, name) in [
            ("A", "AB"),
            ("A*A", "A"),
            ("*B", "BA"),
            ("A*B*C*D", "ACBD"),
            ("a*", "A"),
        ] {
            assert!(!matches(pattern, name), "{pattern} {name}");
        }
    }
}
