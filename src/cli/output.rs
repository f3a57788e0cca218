//! Writes to standard output and standard error.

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
