//! Variables that hold other people's text, and so are never searched for references.

pub const DEFAULT_PATTERNS: &[&str] = &["ARGO_TEMPLATE", "CI_COMMIT_*", "CI_MERGE_REQUEST_*"];

/// Whether `text` could make a reference of the text around it. A plain word may still name a vault or an item in one.
pub fn has_syntax(text: &[u8]) -> bool {
    text.iter().any(|byte| b"{}:/".contains(byte))
}

pub fn is_among(patterns: &[impl AsRef<str>], name: &str) -> bool {
    patterns
        .iter()
        .any(|pattern| matches(pattern.as_ref(), name))
}

/// `*` stands for any text. Unlike a general glob, this takes linear time, and a pod's author chooses both sides.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once('*') else {
        return pattern == name;
    };
    let (middle, end) = pattern.rsplit_once('*').unwrap_or(("", pattern));
    let Some(between) = name
        .strip_prefix(start)
        .and_then(|rest| rest.strip_suffix(end))
    else {
        return false;
    };
    middle
        .split('*')
        .try_fold(between, |rest, part| {
            rest.split_once(part).map(|(_, after)| after)
        })
        .is_some()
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
