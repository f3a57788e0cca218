//! Makes the calls of one account, and gives each container its own share of the answers.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::Result;
use op_contract::environment::Environment;
use op_contract::saved::{self, Saved, Values};
use op_contract::value;

use super::job::{Content, Job};
use super::resolver::{Failure, Resolver};
use super::steps::Call;
use super::wanted::Account;
use crate::files::publish;

pub struct Attempt<'a> {
    pub account: &'a Account<'a>,
    pub resolver: Box<dyn Resolver + 'a>,
    /// A private file, where each result is kept until it is in place.
    draft: &'a Path,
    values: BTreeMap<&'a [u8], Vec<u8>>,
}

impl<'a> Attempt<'a> {
    pub fn new(account: &'a Account<'a>, resolver: Box<dyn Resolver + 'a>, draft: &'a Path) -> Self {
        Self { account, resolver, draft, values: BTreeMap::new() }
    }

    pub fn make(&mut self, call: &Call<'a>) -> Result<(), Failure> {
        match call {
            Call::Values(references) => {
                self.values.extend(references.iter().copied().zip(self.resolver.resolve(references)?));
            }
            Call::File(_, file) => {
                match file.content {
                    Content::Reference(reference) => match self.values.get(&reference[..]) {
                        Some(value) => fs::write(self.draft, value)?,
                        None => self.resolver.read(reference, self.draft)?,
                    },
                    Content::Template(text) => self.resolver.render(text, &file.variables, self.draft)?,
                }
                for (job, name) in &self.account.files[*file] {
                    publish(self.draft, &job.dir.join(name), job.file_mode)?;
                }
                fs::remove_file(self.draft)?;
            }
        }
        Ok(())
    }

    /// Once every call is made.
    pub fn save_values(&self) -> Result<()> {
        for (job, references) in self.account.jobs.iter().filter(|(job, _)| job.wants_values) {
            let by_reference = references.iter().map(|reference| (*reference, &self.values[reference][..])).collect();
            let resolved = resolved_variables(job, &by_reference)?;
            let by_variable = resolved.iter().map(|(name, value)| (*name, &value[..])).collect();
            let saved = Saved { by_reference, by_variable: job.changeable.is_some().then_some(by_variable) };
            fs::write(self.draft, saved.encode())?;
            publish(self.draft, &job.dir.join(saved::FILE_NAME), job.file_mode)?;
        }
        Ok(())
    }
}

/// What a restart falls back on.
fn resolved_variables<'j>(job: &'j Job, values: &Values<'_>) -> Result<Vec<(&'j [u8], Vec<u8>)>> {
    let Some(names) = &job.changeable else { return Ok(Vec::new()) };
    let environment = Environment::read(&job.variables)?;
    let resolve = |name: &'j Vec<u8>| match environment.secrets.get(&name[..]) {
        Some(pieces) => Some((&name[..], value::fill(pieces, values)?)),
        None => Some((&name[..], job.variables[name].clone())),
    };
    Ok(names.iter().filter_map(resolve).collect())
}
