//! Gives each container its own share of the answers.

use anyhow::{Context, Result};
use op_contract::environment::{self, Environment};
use op_contract::saved::{self, Saved};
use op_contract::value;

use super::answers::Answers;
use super::wanted::Share;
use super::{items, render};
use crate::files::publish;

/// Once every call is made.
pub fn deliver<'a>(share: &'a Share<'a>, answers: &Answers<'a>) -> Result<()> {
    let job = share.job;
    for (name, content) in items::files(job, answers) {
        publish(content, &job.dir.join(name), job.file_mode)?;
    }
    for (name, file) in &share.files {
        publish(answers.file(file).context("a file was not fetched")?, &job.dir.join(name), job.file_mode)?;
    }
    for (source, documents) in job.sources.iter().zip(&share.documents) {
        render::write(source, documents, answers, &job.copies, job.reader)?;
    }
    if job.wants_values {
        publish(&saved_values(share, answers)?[..], &job.dir.join(saved::FILE_NAME), job.file_mode)?;
    }
    Ok(())
}

fn saved_values(share: &Share<'_>, answers: &Answers<'_>) -> Result<Vec<u8>> {
    let (job, from_items) = (share.job, items::variables(share.job, answers)?);
    let saved = Saved {
        by_reference: share.references.iter().map(|reference| (*reference, &answers.values[reference][..])).collect(),
        from_items: from_items.iter().map(|(name, value)| (name.as_bytes(), *value)).collect(),
        by_variable: None,
    };
    // A value that cannot be made stops the fetch, where the kubelet shows why.
    let mut resolved = job.variables.clone();
    for (name, pieces) in Environment::read_after(&job.variables, &saved)?.secrets {
        let value = value::fill(&pieces, &saved.by_reference).with_context(|| environment::label(name))?;
        resolved.insert(name.into(), value);
    }
    // What a restart falls back on.
    let by_variable =
        job.changeable.as_ref().map(|names| names.iter().map(|name| (&name[..], &resolved[name][..])).collect());
    Ok(Saved { by_variable, ..saved }.encode())
}
