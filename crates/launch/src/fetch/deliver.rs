//! Gives each container its own share of the answers.

use anyhow::Result;
use op_contract::environment::Environment;
use op_contract::saved::{self, Saved, Values};
use op_contract::value;

use super::answers::Answers;
use super::job::Job;
use super::wanted::Account;
use crate::files::publish;

/// Once every call is made.
pub fn deliver<'a>(account: &'a Account<'a>, answers: &Answers<'a>) -> Result<()> {
    for (file, places) in &account.files {
        for (job, name) in places {
            publish(&answers.files[file][..], &job.dir.join(name), job.file_mode)?;
        }
    }
    for (job, references) in account.jobs.iter().filter(|(job, _)| job.wants_values) {
        let by_reference = references.iter().map(|reference| (*reference, &answers.values[reference][..])).collect();
        let resolved = resolved_variables(job, &by_reference)?;
        let by_variable = resolved.iter().map(|(name, value)| (*name, &value[..])).collect();
        let saved = Saved { by_reference, by_variable: job.changeable.is_some().then_some(by_variable) };
        publish(&saved.encode()[..], &job.dir.join(saved::FILE_NAME), job.file_mode)?;
    }
    Ok(())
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
