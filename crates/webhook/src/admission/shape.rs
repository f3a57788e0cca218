//! Limits on the nesting and the number of JSON values, which bound the memory that decoding takes.

const DEEPEST: usize = 256;
/// Far more than fit in a pod that the API server can store.
const MOST_VALUES: usize = 250_000;

pub fn check(json: &[u8]) -> Result<(), &'static str> {
    // Counting is many times faster than following strings, and clears most reviews.
    let openers = count(json, |byte| matches!(byte, b'[' | b'{'));
    if openers <= DEEPEST
        && (json.len() <= MOST_VALUES || openers + count(json, |byte| byte == b',') <= MOST_VALUES)
    {
        return Ok(());
    }
    let (mut depth, mut values) = (0_usize, 0);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => {
                while bytes.find(|byte| matches!(byte, b'"' | b'\\')) == Some(&b'\\') {
                    bytes.next();
                }
            }
            b'[' | b'{' => (depth, values) = (depth + 1, values + 1),
            b']' | b'}' => depth = depth.saturating_sub(1),
            b',' => values += 1,
            _ => {}
        }
        if depth > DEEPEST {
            return Err("the review is nested deeper than 256 levels");
        }
    }
    if values > MOST_VALUES {
        Err("the review holds more than 250,000 values")
    } else {
        Ok(())
    }
}

/// In chunks whose count fits a byte, which lets the compiler use vector instructions.
fn count(json: &[u8], is_counted: impl Fn(u8) -> bool) -> usize {
    let in_chunk = |chunk: &[u8]| {
        chunk
            .iter()
            .fold(0_u8, |count, byte| count + u8::from(is_counted(*byte)))
    };
    json.chunks(128)
        .map(|chunk| usize::from(in_chunk(chunk)))
        .sum()
}
