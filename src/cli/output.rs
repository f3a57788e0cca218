//! Standard output.

/// The form of a report.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Unlike `print!`, this does not panic when the reader has gone.
pub fn print(text: &str) -> anyhow::Result<()> {
    Ok(std::io::Write::write_all(
        &mut std::io::stdout(),
        text.as_bytes(),
    )?)
}
