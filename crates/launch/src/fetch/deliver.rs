//! Writes one container's share of the answers to its volumes.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::{fs, io};

use anyhow::{Context, Result};
use op_contract::environment::{self, Environment};
use op_contract::paths::is_file_name;
use op_contract::receipt::Receipt;
use op_contract::refresh::CHANGE_MARK;
use op_contract::saved::{self, SavedValues};
use op_contract::value;

use super::answers::Answers;
use super::groups::ContainerShare;
use super::held_versions::HeldVersions;
use super::job::Job;
use super::{receipt, render, whole_items};
use crate::files::write_atomically;
use crate::mounts;
use crate::tree::{self, DATA_LINK, Tree, TreeFile};

/// Files that must change at the same moment, and the folder that they go in.
#[derive(Hash)]
pub struct Folder<'a> {
    root: PathBuf,
    tree: Tree<'a>,
}

impl Folder<'_> {
    pub fn is_written(&self) -> bool {
        tree::is_written(&self.root, &self.tree)
    }

    pub fn bytes(&self) -> usize {
        self.tree.values().map(|file| file.content.len()).sum()
    }
}

/// Writes everything that the container needs to start. `answers` must be complete.
pub fn deliver<'a>(
    share: &'a ContainerShare<'a>,
    answers: &Answers<'a>,
    reading: &Receipt,
) -> Result<()> {
    let job = share.job;
    // Files that never change are plain files. Refreshed files are among the folders below.
    if !job.is_refreshed {
        write_plain_files(job, &secret_files(share, answers)?)?;
    }
    write_folders(share, &folders(share, answers)?, reading)?;
    make_mount_points(job)?;
    if job.wants_values {
        let path = job.secrets_dir.join(saved::FILE_NAME);
        write_atomically(&*encode_values(share, answers)?, &path, job.file_mode)?;
        write_mounts_to_confirm(job)?;
    }
    Ok(())
}

/// A fetch runs again when the pod's sandbox is remade, and an item may have lost a field since.
fn write_plain_files(job: &Job, files: &BTreeMap<String, &[u8]>) -> io::Result<()> {
    for (name, content) in files {
        write_atomically(*content, &job.secrets_dir.join(name), job.file_mode)?;
    }
    if job.file_items.is_empty() {
        return Ok(());
    }
    for entry in fs::read_dir(&job.secrets_dir)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if is_file_name(&name) && !files.contains_key(&name) && entry.file_type()?.is_file() {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

/// A mount of a path that the volume lacks is an empty folder in any runtime, so it is left out.
fn write_mounts_to_confirm(job: &Job) -> io::Result<()> {
    let mut mount_paths = Vec::new();
    for volume in &job.volumes_to_render {
        for (mount_path, sub_path) in &volume.mounts_to_confirm {
            if volume
                .files
                .iter()
                .any(|file| file.path.starts_with(sub_path))
            {
                mount_paths.push(mount_path.as_str());
            }
        }
    }
    if mount_paths.is_empty() {
        return Ok(());
    }
    mounts::write(&job.secrets_dir, &mount_paths)
}

/// The container's rendered volumes, and its secrets volume if that is refreshed.
pub fn folders<'a: 'b, 'b>(
    share: &'a ContainerShare<'a>,
    answers: &'b Answers<'a>,
) -> Result<Vec<Folder<'b>>> {
    let job = share.job;
    let mut folders = Vec::new();
    if job.is_refreshed {
        let mut tree = Tree::new();
        for (name, content) in secret_files(share, answers)? {
            let file = TreeFile {
                content: content.into(),
                mode: job.file_mode,
            };
            tree.insert(name.into(), file);
        }
        let root = job.secrets_dir.clone();
        folders.push(Folder { root, tree });
    }
    for (volume, documents) in job.volumes_to_render.iter().zip(&share.documents) {
        let root = job.copies_dir.join(&volume.name);
        let tree = render::render_volume(volume, documents, answers, &root, job.reader)?;
        folders.push(Folder { root, tree });
    }
    Ok(folders)
}

/// A folder that is already right is left alone, because an app may reload at each write.
/// `reading` has every item that the fetch has read, for any container.
pub fn write_folders(
    share: &ContainerShare<'_>,
    folders: &[Folder<'_>],
    reading: &Receipt,
) -> Result<()> {
    let job = share.job;
    for folder in folders {
        if !folder.is_written() {
            tree::write(&folder.root, &folder.tree)
                .with_context(|| format!("cannot write in {}", folder.root.display()))?;
        }
    }
    if job.is_refreshed {
        update_change_mark(job)?;
        HeldVersions::of(&reading.entries).write(job)?;
        receipt::write_for_sidecar(share, reading)?;
    }
    Ok(())
}

/// The files of the secrets volume, by name. A file that a setting names wins over a file of the
/// same name from a whole item.
fn secret_files<'a: 'b, 'b>(
    share: &'a ContainerShare<'a>,
    answers: &'b Answers<'a>,
) -> Result<BTreeMap<String, &'b [u8]>> {
    let mut files = whole_items::files(share.job, answers);
    for (name, request) in &share.files {
        let content = answers.content_of(request);
        files.insert((*name).into(), content.context("a file was not fetched")?);
    }
    Ok(files)
}

/// The container may mount other volumes inside a rendered volume. The container runtime cannot
/// make their mount points, because the copy is mounted read-only.
fn make_mount_points(job: &Job) -> Result<()> {
    for volume in &job.volumes_to_render {
        for path in &volume.mount_points {
            tree::make_folder(&job.copies_dir.join(&volume.name).join(path))
                .with_context(|| format!("cannot write the copy of volume \"{}\"", volume.name))?;
        }
    }
    Ok(())
}

/// `op-launch notify` signals the app whenever the change mark changes. The mark lists the current
/// version of each refreshed folder. So if a round is killed after writing the files, the next
/// round still changes the mark, and the signal is not lost.
fn update_change_mark(job: &Job) -> io::Result<()> {
    let mut mark = Vec::new();
    for root in job.refreshed_folders() {
        let version = fs::read_link(root.join(DATA_LINK))?;
        mark.extend(version.into_os_string().into_vec());
    }
    let path = job.secrets_dir.join(CHANGE_MARK);
    if fs::read(&path).is_ok_and(|written| written == mark) {
        return Ok(());
    }
    write_atomically(&*mark, &path, 0o444)
}

/// The content of the file from which `op-launch exec` fills in the app's environment.
fn encode_values(share: &ContainerShare<'_>, answers: &Answers<'_>) -> Result<Vec<u8>> {
    let job = share.job;
    let from_items = whole_items::variables(job, answers)?;
    let saved = SavedValues {
        by_reference: share
            .references
            .iter()
            .map(|reference| (*reference, answers.values[reference].as_slice()))
            .collect(),
        from_items: from_items
            .iter()
            .map(|(name, value)| (name.as_bytes(), *value))
            .collect(),
        by_variable: None,
    };
    // Every variable is filled in here too. A value that cannot be made then stops the fetch, whose
    // error shows in the pod's status, and does not stop the app later.
    let mut resolved = job.variables.clone();
    for (name, pieces) in Environment::read_after(&job.variables, &saved)?.secrets {
        let value =
            value::fill(&pieces, &saved.by_reference).with_context(|| environment::label(name))?;
        resolved.insert(name.into(), value);
    }
    // A restarted app gets these values if its variables have gained references since the fetch.
    let by_variable = job.names_to_save.as_ref().map(|names| {
        names
            .iter()
            .map(|name| (name.as_slice(), resolved[name].as_slice()))
            .collect()
    });
    let saved = SavedValues {
        by_variable,
        ..saved
    };
    Ok(saved.encode())
}
