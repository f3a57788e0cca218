//! What `inject --diff` prints.

use std::time::Duration;

/// Finding the shortest diff takes quadratic time. After this long, the rest is shown as one
/// change, which is longer but still correct.
const DIFF_TIMEOUT: Duration = Duration::from_millis(200);

pub fn unified(before: &str, after: &str, title: &str) -> String {
    let diff = similar::TextDiff::configure()
        .timeout(DIFF_TIMEOUT)
        .diff_lines(before, after);
    diff.unified_diff()
        .header(title, &format!("{title}, injected"))
        .to_string()
}
