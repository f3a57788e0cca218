//! The kubelet's `$(VAR)` syntax, which applies to a container's `env`, `command` and `args`.
//!
//! `$(NAME)` stands for a variable, and `$$` for one `$`. Any other `$` is plain text, and so is a
//! `$(` that is never closed.

use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    /// Text as the container gets it, so `$$` has already become `$`.
    Literal(&'a str),
    /// The name in `$(NAME)`.
    Variable(&'a str),
}

pub fn tokens(text: &str) -> impl Iterator<Item = Token<'_>> {
    Tokenizer {
        rest: text,
        may_have_closing_parenthesis: true,
    }
}

struct Tokenizer<'a> {
    rest: &'a str,
    /// This is false once a search for `)` has failed. Without it, each of many unclosed `$(` would
    /// search to the end of the text, which takes quadratic time.
    may_have_closing_parenthesis: bool,
}

impl<'a> Iterator for Tokenizer<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        let rest = self.rest;
        let (token, length) = match rest.as_bytes() {
            [] => return None,
            [b'$', b'$', ..] => (Token::Literal("$"), 2),
            [b'$', b'(', ..] if self.may_have_closing_parenthesis => {
                if let Some(close) = rest.find(')') {
                    (Token::Variable(&rest[2..close]), close + 1)
                } else {
                    self.may_have_closing_parenthesis = false;
                    (Token::Literal("$("), 2)
                }
            }
            [b'$', ..] => (Token::Literal("$"), 1),
            _ => {
                let end = rest.find('$').unwrap_or(rest.len());
                (Token::Literal(&rest[..end]), end)
            }
        };
        self.rest = &rest[length..];
        Some(token)
    }
}

/// The name in each `$(NAME)` of `text`.
pub fn variables(text: &str) -> impl Iterator<Item = &str> {
    // Most text has no variable, and one search for `$(` is much faster than making tokens.
    let worth_scanning = if text.contains("$(") { text } else { "" };
    tokens(worth_scanning).filter_map(|token| match token {
        Token::Variable(name) => Some(name),
        Token::Literal(_) => None,
    })
}

/// What to write in a pod's spec so that the container gets exactly `text`.
pub fn escape(text: &str) -> Cow<'_, str> {
    if text.contains('$') {
        text.replace('$', "$$").into()
    } else {
        text.into()
    }
}

/// The reverse of [`escape`].
pub fn unescape(text: &str) -> String {
    text.replace("$$", "$")
}
