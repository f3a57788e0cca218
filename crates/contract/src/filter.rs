//! The filters that may follow a reference in braces, as in `{{ op://v/i/f | json }}`.

use std::fmt::Write;

use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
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
    /// A YAML scalar in double quotes. It takes the place of any quotes that hold only its braces.
    Yaml,
    /// Percent-encoding.
    Url,
    /// Base64 with padding, on one line.
    Base64,
    /// The bytes that the value stands for, if the value is base64.
    Base64Decode,
}

/// Why a filter cannot take a value. The error never quotes the value.
#[derive(Clone, Copy, PartialEq, Eq, Debug, thiserror::Error)]
pub enum FilterError {
    #[error("the filter json or yaml is given a value that is not UTF-8; use base64")]
    NotText,
    #[error("the filter base64-decode is given a value that is not base64; correct the field")]
    NotBase64,
}

impl Filter {
    pub fn parse(name: &[u8]) -> Option<Self> {
        match name {
            b"json" => Some(Self::Json),
            b"yaml" => Some(Self::Yaml),
            b"url" => Some(Self::Url),
            b"base64" => Some(Self::Base64),
            b"base64-decode" => Some(Self::Base64Decode),
            _ => None,
        }
    }

    pub fn apply(self, value: &[u8]) -> Result<Vec<u8>, FilterError> {
        match self {
            Self::Json | Self::Yaml => {
                let text = str::from_utf8(value).map_err(|_| FilterError::NotText)?;
                Ok(json_string(text).into())
            }
            Self::Url => Ok(percent_encode(value, URL_ENCODED).to_string().into()),
            Self::Base64 => Ok(BASE64_STANDARD.encode(value).into()),
            Self::Base64Decode => decode_base64(value),
        }
    }
}

/// The program `base64` wraps its lines, and some other encoders leave the padding out.
fn decode_base64(value: &[u8]) -> Result<Vec<u8>, FilterError> {
    let mut digits = value.to_vec();
    digits.retain(|byte| !byte.is_ascii_whitespace());
    STANDARD_PAD_INDIFFERENT
        .decode(digits)
        .map_err(|_| FilterError::NotBase64)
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
