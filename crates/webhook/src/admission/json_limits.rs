//! Limits on the nesting and the number of JSON values. They bound the memory that decoding takes.

use op_contract::diagnostic::Diagnostic;
use op_core::codes;
use op_core::message::{Denial, DenialReason};

const MAX_DEPTH: usize = 256;
/// A pod that the API server can store holds far fewer values.
const MAX_VALUES: usize = 250_000;

/// Scans the text without decoding it, and allocates nothing. The text need not be valid JSON.
pub fn check(json: &[u8]) -> Result<(), Denial> {
    if is_clearly_within_limits(json) {
        return Ok(());
    }
    let mut depth = 0_usize;
    // A value follows either an opening bracket or a comma.
    let mut values = 0;
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => skip_string(&mut bytes),
            b'[' | b'{' => {
                depth += 1;
                values += 1;
            }
            b']' | b'}' => depth = depth.saturating_sub(1),
            b',' => values += 1,
            _ => {}
        }
        if depth > MAX_DEPTH {
            return Err(too_large("the review is nested deeper than 256 levels"));
        }
    }
    if values > MAX_VALUES {
        return Err(too_large("the review holds more than 250,000 values"));
    }
    Ok(())
}

/// Nearly every review passes this test, which is much faster than following the text's strings.
fn is_clearly_within_limits(json: &[u8]) -> bool {
    let opening_brackets = memchr::memchr2_iter(b'[', b'{', json);
    json.len() <= MAX_VALUES && opening_brackets.count() <= MAX_DEPTH
}

/// Advances past the closing quote.
fn skip_string(bytes: &mut std::slice::Iter<'_, u8>) {
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => return,
            b'\\' => {
                bytes.next();
            }
            _ => {}
        }
    }
}

fn too_large(cause: &str) -> Denial {
    DenialReason::TooLarge.deny(Diagnostic::new(codes::POD_TOO_LARGE, cause))
}
