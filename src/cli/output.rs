//! Writes to standard output and standard error.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::Write;

/// The form of a report.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Unlike `print!`, this does not panic when the reader has closed the pipe.
pub fn print(text: &str) -> anyhow::Result<()> {
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}

/// Writes a line to standard error, which leaves standard output to the report. A failure to write
/// is ignored, so that `verify` still deletes its pod after the terminal has closed.
pub fn print_to_stderr(line: impl Display) {
    writeln!(std::io::stderr(), "{line}").ok();
}

/// Lays lines of cells out as a table for a terminal.
pub fn align_columns<const COLUMNS: usize>(lines: &[[String; COLUMNS]]) -> String {
    let mut widths = [0; COLUMNS];
    for line in lines {
        for (width, cell) in widths.iter_mut().zip(line) {
            *width = cell.len().max(*width);
        }
    }

    let mut text = String::new();
    for line in lines {
        let padded: Vec<String> = line
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:width$}"))
            .collect();
        text.extend([padded.join("  ").trim_end(), "\n"]);
    }
    text
}

/// Returns text such as `a, b, c, d, e, 2 more`.
pub fn name_a_few(all: BTreeSet<String>) -> String {
    const MAX_NAMES: usize = 5;
    let left_out = all.len().saturating_sub(MAX_NAMES);
    let mut names: Vec<String> = all.into_iter().take(MAX_NAMES).collect();
    if left_out > 0 {
        names.push(format!("{left_out} more"));
    }
    names.join(", ")
}
