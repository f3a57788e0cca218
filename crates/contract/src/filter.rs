//! The filters that may follow a reference in braces, as in `{{ op://v/i/f | json }}`.

use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

/// The filter `url` encodes everything but letters, digits and these four characters, so that its
/// result is safe in any part of a URL.
const URL_ENCODED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Filter {
    /// A JSON string with its quotes, which is valid YAML too.
    Json,
    /// Percent-encoding.
    Url,
    /// Base64 with padding, on one line.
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

    /// Returns `None` if the filter is `json` and the value is not UTF-8.
    pub fn apply(self, value: &[u8]) -> Option<String> {
        match self {
            Self::Json => str::from_utf8(value).ok().map(json_string),
            Self::Url => Some(percent_encode(value, URL_ENCODED).to_string()),
            Self::Base64 => Some(BASE64_STANDARD.encode(value)),
        }
    }
}

fn json_string(text: &str) -> String {
    let json = serde_json::Value::from(text).to_string();
    let mut escaped = String::new();
    for c in json.chars() {
        if needs_escape_in_yaml(c) {
            write!(escaped, "\\u{:04x}", u32::from(c)).expect("a String accepts every write");
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// JSON allows these characters in a string, but YAML refuses them or takes them for a line break.
fn needs_escape_in_yaml(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}
