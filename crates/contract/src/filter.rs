//! What may follow a reference in braces, as in `{{ op://v/i/f | json }}`.

use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

/// All but these four is encoded, so that the result is safe in any part of a URL.
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Filter {
    Json,
    Url,
    Base64,
}

impl Filter {
    pub fn parse(name: &[u8]) -> Option<Self> {
        match name {
            b"json" => Some(Self::Json),
            b"url" => Some(Self::Url),
            b"base64" => Some(Self::Base64),
            _ => None,
        }
    }

    /// `None` if JSON cannot hold the value, as it is not UTF-8.
    pub fn apply(self, value: &[u8]) -> Option<String> {
        match self {
            Self::Json => str::from_utf8(value).ok().map(quote),
            Self::Url => Some(percent_encode(value, ENCODED).to_string()),
            Self::Base64 => Some(BASE64_STANDARD.encode(value)),
        }
    }
}

/// JSON leaves as they are some characters that YAML refuses, or takes for a line break.
fn quote(text: &str) -> String {
    let mut quoted = String::new();
    for c in serde_json::Value::from(text).to_string().chars() {
        if c.is_control()
            || matches!(
                c,
                '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
            )
        {
            write!(quoted, "\\u{:04x}", u32::from(c)).ok();
        } else {
            quoted.push(c);
        }
    }
    quoted
}
