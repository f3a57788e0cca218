//! Applies `--ignore`. Its value is either a code, or text to look for in a line of output.

use op_contract::diagnostic::Code;
use op_contract::spelling;

use super::output::{LintReport, LintRow, row_to_text};
use crate::cli::codes;

/// Removes the rows that a pattern matches. Returns a warning for each pattern that seems to be a
/// mistyped code. Any text is a valid pattern, so such a pattern cannot be refused.
pub fn apply(patterns: &[String], report: &mut LintReport) -> Vec<String> {
    let mut unused = Vec::new();
    for pattern in patterns {
        if !report.rows.iter().any(|row| matches(pattern, row)) {
            unused.push(pattern);
        }
    }
    report
        .rows
        .retain(|row| !patterns.iter().any(|pattern| matches(pattern, row)));

    let has_findings = !report.rows.is_empty();
    unused
        .into_iter()
        .filter_map(|pattern| warn_of_mistyped_code(pattern, has_findings))
        .collect()
}

fn matches(pattern: &str, row: &LintRow) -> bool {
    row.assessment.code().map(Code::as_str) == Some(pattern) || row_to_text(row).contains(pattern)
}

/// `pattern` has matched no row.
fn warn_of_mistyped_code(pattern: &str, has_findings: bool) -> Option<String> {
    let known = codes::of_all_programs();
    if known.contains(&pattern) || !has_form_of_code(pattern) {
        return None;
    }
    let advice = match spelling::closest_with_limit(known.len(), pattern, known.iter().copied()) {
        Some(code) => format!("did you mean \"{code}\"?"),
        None if has_findings => "-o json shows the code of each finding".to_owned(),
        // The pattern may be the name of a workload whose mistakes have all been corrected.
        None => return None,
    };
    Some(format!(
        "--ignore \"{pattern}\" is not a code, and no finding has that text; {advice}"
    ))
}

fn has_form_of_code(pattern: &str) -> bool {
    let separators = ['-', '_'];
    pattern.contains(separators)
        && pattern
            .chars()
            .all(|c| c.is_ascii_alphabetic() || separators.contains(&c))
}
