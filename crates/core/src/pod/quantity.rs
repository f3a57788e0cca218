//! Amounts of CPU, memory and storage, such as `100m` and `128Mi`.

use serde_json::value::RawValue;

/// Two amounts count as equal if they differ by less than this fraction. Rounding would otherwise
/// tell `0.7` from `700m`.
const TOLERANCE: f64 = 1e-13;

/// The quantity as written, whether the JSON has a string or a number.
pub fn text(quantity: &RawValue) -> &str {
    quantity.get().trim_matches('"')
}

/// This is false if either quantity is malformed.
pub fn is_less(left: &str, right: &str) -> bool {
    match (number(left), number(right)) {
        (Some(left), Some(right)) => left < right * (1.0 - TOLERANCE),
        _ => false,
    }
}

/// This is true if either quantity is malformed.
pub fn is_same(left: &str, right: &str) -> bool {
    !is_less(left, right) && !is_less(right, left)
}

/// The amount in cores or bytes. Returns `None` if the quantity is malformed.
pub fn number(quantity: &str) -> Option<f64> {
    let digits = quantity.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let suffix = &quantity[digits.len()..];
    Some(digits.parse::<f64>().ok()? * multiplier(suffix)?)
}

fn multiplier(suffix: &str) -> Option<f64> {
    match suffix {
        "" => Some(1.0),
        "n" => Some(1e-9),
        "u" => Some(1e-6),
        "m" => Some(1e-3),
        "k" => Some(1e3),
        _ => match suffix.strip_suffix('i') {
            Some(letter) => Some(1024_f64.powi(exponent(letter)?)),
            None => Some(1000_f64.powi(exponent(suffix)?)),
        },
    }
}

fn exponent(letter: &str) -> Option<i32> {
    match letter {
        "K" => Some(1),
        "M" => Some(2),
        "G" => Some(3),
        "T" => Some(4),
        "P" => Some(5),
        "E" => Some(6),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::is_less;

    #[test]
    fn quantities_compare_across_units() {
        for (less, more) in [
            ("128M", "128Mi"),
            ("0.1Gi", "128Mi"),
            ("129e6", "128Mi"),
            ("134217727", "128Mi"),
            ("999m", "1"),
            ("1P", "1E"),
        ] {
            assert!(
                is_less(less, more) && !is_less(more, less),
                "{less} < {more}"
            );
        }
        for (one, other) in [
            ("700m", "0.7"),
            ("131072Ki", "128Mi"),
            ("1e3", "1k"),
            ("junk", "1"),
        ] {
            assert!(
                !is_less(one, other) && !is_less(other, one),
                "{one} = {other}"
            );
        }
    }
}
