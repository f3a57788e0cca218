//! Patterns that match a whole name, and whose only wildcard is `*`.

/// Whether any of the patterns matches the whole of `name`.
pub fn matches_any(patterns: &[impl AsRef<str>], name: &str) -> bool {
    patterns
        .iter()
        .any(|pattern| matches(pattern.as_ref(), name))
}

/// `*` stands for any text. A pod's author may choose both the pattern and the name, so this must take
/// linear time, which a general glob matcher does not promise.
pub fn matches(pattern: &str, name: &str) -> bool {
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

/// Whether some name matches both patterns.
pub fn overlap(one: &str, other: &str) -> bool {
    match (fixed_ends(one), fixed_ends(other)) {
        (None, _) => matches(other, one),
        (_, None) => matches(one, other),
        // The stars of each pattern can take in the whole middle of the other.
        (Some((start, end)), Some((other_start, other_end))) => {
            (start.starts_with(other_start) || other_start.starts_with(start))
                && (end.ends_with(other_end) || other_end.ends_with(end))
        }
    }
}

/// The text before the first `*`, and after the last.
fn fixed_ends(pattern: &str) -> Option<(&str, &str)> {
    Some((pattern.split_once('*')?.0, pattern.rsplit_once('*')?.1))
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
