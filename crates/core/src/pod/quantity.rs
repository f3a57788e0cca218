//! Amounts of CPU, memory and storage, such as `100m` and `128Mi`.

use serde_json::value::RawValue;

pub fn text(quantity: &RawValue) -> &str {
    quantity.get().trim_matches('"')
}

pub fn is_less(left: &str, right: &str) -> bool {
    // The margin absorbs rounding: 0.7 and 700m are the same amount.
    number(left)
        .zip(number(right))
        .is_some_and(|(left, right)| left < right * (1.0 - 1e-13))
}

pub fn is_same(one: &str, other: &str) -> bool {
    !is_less(one, other) && !is_less(other, one)
}

pub fn number(quantity: &str) -> Option<f64> {
    let digits = quantity.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let power = |prefix: &str| {
        ["K", "M", "G", "T", "P", "E"]
            .iter()
            .zip(1..)
            .find_map(|(known, power)| (*known == prefix).then_some(power))
    };
    let scale = match &quantity[digits.len()..] {
        "" => 1.0,
        "n" => 1e-9,
        "u" => 1e-6,
        "m" => 1e-3,
        "k" => 1e3,
        suffix => match suffix.strip_suffix('i') {
            Some(binary) => 1024_f64.powi(power(binary)?),
            None => 1000_f64.powi(power(suffix)?),
        },
    };
    Some(digits.parse::<f64>().ok()? * scale)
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
