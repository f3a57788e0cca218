//! Gives each container its own share of the answers.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use op_contract::environment::{self, Environment};
use op_contract::refresh::CHANGE_MARK;
use op_contract::saved::{self, Saved};
use op_contract::value;

use super::answers::Answers;
use super::job::Job;
use super::wanted::Share;
use super::{items, render};
use crate::files::publish;
use crate::tree::{self, DATA, Tree};

/// Files that change together, and the folder that they go in.
pub type Folder<'a> = (PathBuf, Tree<'a>);

/// Once every call is made.
pub fn deliver<'a>(share: &'a Share<'a>, answers: &Answers<'a>) -> Result<()> {
    let job = share.job;
    if !job.is_refreshed {
        for (name, content) in files(share, answers)? {
            publish(content, &job.dir.join(name), job.file_mode)?;
        }
    }
    write(job, &folders(share, answers)?)?;
    for source in &job.sources {
        for path in &source.mount_points {
            let failure = || format!("cannot write the copy of volume \"{}\"", source.name);
            tree::make_folder(&job.copies.join(&source.name).join(path)).with_context(failure)?;
        }
    }
    if job.wants_values {
        publish(
            &saved_values(share, answers)?[..],
            &job.dir.join(saved::FILE_NAME),
            job.file_mode,
        )?;
    }
    Ok(())
}

/// Those of its secrets volume, by name. One that a setting names beats an item's.
fn files<'a: 'b, 'b>(
    share: &'a Share<'a>,
    answers: &'b Answers<'a>,
) -> Result<BTreeMap<String, &'b [u8]>> {
    let mut files = items::files(share.job, answers);
    for (name, file) in &share.files {
        files.insert(
            (*name).into(),
            answers.file(file).context("a file was not fetched")?,
        );
    }
    Ok(files)
}

/// Its rendered volumes and, if they are refreshed, the files of its secrets volume.
pub fn folders<'a: 'b, 'b>(
    share: &'a Share<'a>,
    answers: &'b Answers<'a>,
) -> Result<Vec<Folder<'b>>> {
    let (job, mut folders) = (share.job, Vec::new());
    if job.is_refreshed {
        let files = files(share, answers)?.into_iter();
        folders.push((
            job.dir.clone(),
            files
                .map(|(name, content)| (name.into(), (content.into(), job.file_mode)))
                .collect(),
        ));
    }
    for (source, documents) in job.sources.iter().zip(&share.documents) {
        let root = job.copies.join(&source.name);
        let tree = render::copy(source, documents, answers, &root, job.reader)?;
        folders.push((root, tree));
    }
    Ok(folders)
}

/// Leaves those alone that are as they should be, as an app may reload at each change.
pub fn write(job: &Job, folders: &[Folder<'_>]) -> Result<()> {
    for (root, tree) in folders
        .iter()
        .filter(|(root, tree)| !tree::holds(root, tree))
    {
        tree::write(root, tree).with_context(|| format!("cannot write in {}", root.display()))?;
    }
    if job.is_refreshed {
        mark_change(job)?;
    }
    Ok(())
}

/// The mark follows from what is there, so a writer that was killed before it loses no signal.
fn mark_change(job: &Job) -> std::io::Result<()> {
    let copies = job
        .sources
        .iter()
        .filter(|source| source.is_refreshed)
        .map(|source| job.copies.join(&source.name));
    let mut versions = Vec::new();
    for root in copies.chain([job.dir.clone()]) {
        versions.extend(fs::read_link(root.join(DATA))?.into_os_string().into_vec());
    }
    let path = job.dir.join(CHANGE_MARK);
    if fs::read(&path).is_ok_and(|mark| mark == versions) {
        Ok(())
    } else {
        publish(&versions[..], &path, 0o444)
    }
}

fn saved_values(share: &Share<'_>, answers: &Answers<'_>) -> Result<Vec<u8>> {
    let (job, from_items) = (share.job, items::variables(share.job, answers)?);
    let saved = Saved {
        by_reference: share
            .references
            .iter()
            .map(|reference| (*reference, &answers.values[reference][..]))
            .collect(),
        from_items: from_items
            .iter()
            .map(|(name, value)| (name.as_bytes(), *value))
            .collect(),
        by_variable: None,
    };
    // A value that cannot be made stops the fetch, where the kubelet shows why.
    let mut resolved = job.variables.clone();
    for (name, pieces) in Environment::read_after(&job.variables, &saved)?.secrets {
        let value =
            value::fill(&pieces, &saved.by_reference).with_context(|| environment::label(name))?;
        resolved.insert(name.into(), value);
    }
    // What a restart falls back on.
    let by_variable = job.changeable.as_ref().map(|names| {
        names
            .iter()
            .map(|name| (&name[..], &resolved[name][..]))
            .collect()
    });
    Ok(Saved {
        by_variable,
        ..saved
    }
    .encode())
}
