//! Finds the text that the filter `yaml` replaces.
//!
//! The filter gives a scalar in quotes. Inside a longer scalar, those quotes would become a part of
//! the secret. So the braces must stand where their own line shows that a whole value stands.

use std::ops::Range;

/// The braces, with any quotes that hold nothing else. Helm's `toYaml` adds such quotes. Returns
/// `None` if the braces are a part of a longer scalar. The text before `plain_start` belongs to
/// earlier references.
pub fn around(text: &[u8], braces: Range<usize>, plain_start: usize) -> Option<Range<usize>> {
    let before = text[plain_start..braces.start].last().copied();
    let is_quoted = before.is_some_and(is_quote) && before == text.get(braces.end).copied();
    let scalar = if is_quoted {
        braces.start - 1..braces.end + 1
    } else {
        braces
    };
    let plain = &text[plain_start..scalar.start];
    let (lead, follows_reference) = match plain.iter().rposition(|byte| *byte == b'\n') {
        Some(line_break) => (&plain[line_break + 1..], false),
        None => (plain, plain_start > 0),
    };
    (starts_value(lead, follows_reference) && ends_value(&text[scalar.end..])).then_some(scalar)
}

/// `lead` is the line up to the scalar, or from the line's previous reference up to the scalar.
fn starts_value(lead: &[u8], follows_reference: bool) -> bool {
    if ends_inside_quotes(lead) {
        return false;
    }
    let ends_in_space = lead.last().is_some_and(u8::is_ascii_whitespace);
    match lead.trim_ascii() {
        [] => !follows_reference,
        [.., b'"', b':'] | [.., b'[' | b'{'] => true,
        [.., b':'] => ends_in_space,
        // A comma separates values only inside brackets.
        [.., b','] => follows_reference || lead.iter().any(|byte| b"[{".contains(byte)),
        dashes => ends_in_space && dashes.iter().all(|byte| b"- ".contains(byte)),
    }
}

fn ends_value(rest: &[u8]) -> bool {
    let next = rest.iter().find(|byte| !b" \t".contains(byte));
    next.is_none_or(|byte| b"\r\n#,:]}".contains(byte))
}

/// A quote opens a scalar only at the start of a word. The quote in `it's` opens none.
fn ends_inside_quotes(lead: &[u8]) -> bool {
    let mut open_quote = None;
    let mut previous = b' ';
    for &byte in lead {
        let is_escaped = byte == b'"' && previous == b'\\';
        if open_quote == Some(byte) && !is_escaped {
            open_quote = None;
        } else if open_quote.is_none() && is_quote(byte) && !previous.is_ascii_alphanumeric() {
            open_quote = Some(byte);
        }
        previous = byte;
    }
    open_quote.is_some()
}

fn is_quote(byte: u8) -> bool {
    matches!(byte, b'\'' | b'"')
}

#[cfg(test)]
mod tests {
    use crate::value::embedded;

    fn is_whole_value(line: &str) -> bool {
        embedded(line.replace('R', "{{ op://v/i/f | yaml }}").as_bytes()).is_ok()
    }

    #[test]
    fn only_a_whole_value_may_take_the_filter() {
        for line in [
            "R",
            "a: R # note\r\nb: 'R'",
            "a:\n  - - R\n  - \"R\"\n",
            "it's: R",
            "a: {b: R, 'c d': ['x', R, R]}",
            "{\"a\":\"R\",\n \"b\": R,\n \"c\": 1}",
            "R: R",
        ] {
            assert!(is_whole_value(line), "{line}");
        }
        for line in [
            "a: b R",
            "a: b:R",
            "a: b - R",
            "a: b,R",
            "a: R b",
            "a: R R",
            "a: 'b: R, c'",
            "a: 'R\"",
            "a: 'it''s: R, c'",
            "a: \"\\\": R, c\"",
            "a: b'R'",
            "A=R",
        ] {
            assert!(!is_whole_value(line), "{line}");
        }
    }
}
