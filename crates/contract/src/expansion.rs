//! The kubelet's `$(VAR)` syntax.

use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    /// Text as it comes out: `$$` is already `$`.
    Literal(&'a str),
    Variable(&'a str),
}

pub fn tokens(text: &str) -> impl Iterator<Item = Token<'_>> {
    let mut rest = text;
    // Remembered so that many unclosed `$(` do not each search to the end.
    let mut closers_left = true;
    std::iter::from_fn(move || {
        let (token, used) = match rest.as_bytes() {
            [] => return None,
            [b'$', b'$', ..] => (Token::Literal("$"), 2),
            [b'$', b'(', ..] if closers_left => {
                let close = rest.find(')');
                closers_left = close.is_some();
                close.map_or((Token::Literal("$("), 2), |close| {
                    (Token::Variable(&rest[2..close]), close + 1)
                })
            }
            [b'$', ..] => (Token::Literal("$"), 1),
            _ => {
                let end = rest.find('$').unwrap_or(rest.len());
                (Token::Literal(&rest[..end]), end)
            }
        };
        rest = &rest[used..];
        Some(token)
    })
}

pub fn variables(text: &str) -> impl Iterator<Item = &str> {
    // Most text has none, and this test is much faster than cutting it up.
    tokens(if text.contains("$(") { text } else { "" }).filter_map(|token| match token {
        Token::Variable(name) => Some(name),
        Token::Literal(_) => None,
    })
}

/// The reverse of [`escape`].
pub fn unescape(text: &str) -> String {
    text.replace("$$", "$")
}

/// Text that the kubelet turns back into `text`.
pub fn escape(text: &str) -> Cow<'_, str> {
    if text.contains('$') {
        text.replace('$', "$$").into()
    } else {
        text.into()
    }
}
