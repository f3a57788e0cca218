//! The fetch in a pod of format 1, as release 0.1.0 injected it.
//!
//! Such a fetch has no spec, and serves one container. It has that container's environment as its
//! own, and flags name the container's files.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::slice::Iter;

use anyhow::{Context, Result};
use op_contract::environment::{Environment, Variables};
use op_contract::layout::capture_target;
use op_contract::value::Piece;

use super::flags::{next_text, next_value};
use super::job::{DEFAULT_FILE_MODE, FileContent, Job, checked_file_name};

#[derive(Default)]
pub struct Format1Flags {
    files_only: bool,
    file_mode: Option<u32>,
    files: Vec<(String, FileContent)>,
}

impl Format1Flags {
    /// Applies one flag, and takes its values from `rest`. Returns false if the flag is not known.
    pub fn apply(&mut self, flag: &OsStr, rest: &mut Iter<'_, OsString>) -> Result<bool> {
        match flag.to_str() {
            Some("--files-only") => self.files_only = true,
            Some("--file-mode") => {
                let octal = next_text(flag, rest)?;
                self.file_mode = Some(u32::from_str_radix(&octal, 8).context("--file-mode")?);
            }
            Some("--file") => {
                let name = checked_file_name(next_text(flag, rest)?)?;
                let reference = next_value(flag, rest)?.into_vec();
                self.files.push((name, FileContent::Reference(reference)));
            }
            Some("--template") => {
                let name = checked_file_name(next_text(flag, rest)?)?;
                let text = next_value(flag, rest)?.into_vec();
                self.files.push((name, FileContent::Template(text)));
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn into_job(self, secrets_dir: &Path, variables: Variables) -> Result<Job> {
        let private_values = if self.files_only {
            Vec::new()
        } else {
            values_inside_references(&variables)?
        };
        Ok(Job {
            secrets_dir: secrets_dir.into(),
            variables,
            wants_values: !self.files_only,
            file_mode: self.file_mode.unwrap_or(DEFAULT_FILE_MODE),
            files: self.files,
            private_values,
            ..Job::default()
        })
    }
}

/// The variables that `$(VAR)` has put into a reference. With no spec, nothing says which variables
/// come from a Secret, so messages must hide them all.
fn values_inside_references(variables: &Variables) -> Result<Vec<(String, Vec<u8>)>> {
    let environment = Environment::read(variables)?;
    let references: Vec<_> = environment
        .secrets
        .values()
        .flatten()
        .filter_map(Piece::reference)
        .map(String::from_utf8_lossy)
        .collect();
    let mut found = Vec::new();
    for name in environment.plain_ingredients {
        let value = &variables[name];
        let text = String::from_utf8_lossy(value);
        if references.iter().any(|whole| whole.contains(&*text)) {
            let name = String::from_utf8_lossy(name);
            let name_in_manifest = capture_target(&name).unwrap_or(&name);
            found.push((name_in_manifest.into(), value.clone()));
        }
    }
    Ok(found)
}
