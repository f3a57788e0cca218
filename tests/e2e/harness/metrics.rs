//! Reads values from a page of Prometheus metrics.

/// The value of `series`, which is a metric's full name with its labels. A series that is absent
/// gives `None` and not 0, so that a misspelt name cannot pass for a count of zero.
pub fn value(page: &str, series: &str) -> Option<u64> {
    let prefix = format!("{series} ");
    let number = page.lines().find_map(|line| line.strip_prefix(&prefix))?;
    Some(number.parse().unwrap())
}
