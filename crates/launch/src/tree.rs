//! Writes a folder of files as the kubelet writes a Secret's volume, so that all the files change
//! at the same moment.
//!
//! ```text
//! ..1767323045000000/tls.key    The files of the current version
//! ..data -> ..1767323045000000  Renaming this link switches every file at once
//! tls.key -> ..data/tls.key     The path that the app opens
//! ```

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use crate::files;

/// The link to the current version's folder.
pub const DATA_LINK: &str = "..data";
const SET_GROUP_ID_BIT: u32 = 0o2000;

/// Files by their relative paths. No path may leave the folder or start with two dots.
pub type Tree<'a> = BTreeMap<PathBuf, TreeFile<'a>>;

#[derive(Hash)]
pub struct TreeFile<'a> {
    pub content: Cow<'a, [u8]>,
    pub mode: u32,
}

impl TreeFile<'_> {
    fn is_at(&self, path: &Path) -> bool {
        fs::metadata(path).is_ok_and(|found| found.mode() & 0o777 == self.mode)
            && fs::read(path).is_ok_and(|found| found == *self.content)
    }
}

/// Whether `root` already has exactly the files of `tree`.
pub fn is_written(root: &Path, tree: &Tree<'_>) -> bool {
    let has_same_paths =
        list_files(&root.join(DATA_LINK)).is_ok_and(|paths| paths.iter().eq(tree.keys()));
    // Each file is read through its link at the top. Those links are made last, so a writer that
    // was killed may have left some out.
    has_same_paths && tree.iter().all(|(path, file)| file.is_at(&root.join(path)))
}

/// The sorted paths of all files below `root`, relative to `root`.
pub fn list_files(root: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(root.join(&folder))? {
            let path = folder.join(entry?.file_name());
            if root.join(&path).is_dir() {
                folders.push(path);
            } else {
                files.push(path);
            }
        }
    }
    files.sort();
    Ok(files)
}

/// Replaces the files in `root` by those of `tree`.
///
/// `root` must not be the top of an `emptyDir`. Anyone may write in such a folder, so Linux lets no
/// other user follow our links there.
pub fn write(root: &Path, tree: &Tree<'_>) -> io::Result<()> {
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .map_err(io::Error::other)?;
    let version = format!("..{}", now.as_micros());
    // The volume is in memory, and half of a version could keep every later one from fitting.
    remove_other_versions(root);
    write_version(&root.join(&version), tree)
        .and_then(|()| switch_to(root, &version))
        .inspect_err(|_| remove_other_versions(root))?;

    let top_names: BTreeSet<&OsStr> = tree.keys().filter_map(|path| path.iter().next()).collect();
    for name in &top_names {
        if fs::symlink_metadata(root.join(name)).is_err() {
            symlink(Path::new(DATA_LINK).join(name), root.join(name))?;
        }
    }
    remove_other_versions(root);
    remove_outdated_links(root, &top_names)
}

/// Removes the folder of each version that is not the current one, as far as that is possible.
pub fn remove_other_versions(root: &Path) {
    let current = fs::read_link(root.join(DATA_LINK)).unwrap_or_default();
    for entry in fs::read_dir(root).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let is_version = name.as_encoded_bytes().starts_with(b"..")
            && entry.file_type().is_ok_and(|kind| kind.is_dir());
        if is_version && name != current {
            fs::remove_dir_all(entry.path()).ok();
        }
    }
}

fn write_version(folder: &Path, tree: &Tree<'_>) -> io::Result<()> {
    make_folder(folder)?;
    for (relative_path, file) in tree {
        let path = folder.join(relative_path);
        if let Some(parent) = path.parent() {
            make_folder(parent)?;
        }
        files::create(&*file.content, &path, file.mode)?;
    }
    Ok(())
}

fn switch_to(root: &Path, version: &str) -> io::Result<()> {
    let draft = root.join("..data_tmp");
    fs::remove_file(&draft).ok();
    symlink(version, &draft)?;
    fs::rename(&draft, root.join(DATA_LINK))
}

/// Removes the links to files that are gone.
fn remove_outdated_links(root: &Path, top_names: &BTreeSet<&OsStr>) -> io::Result<()> {
    for entry in fs::read_dir(root)? {
        let entry = entry?;
        let name = entry.file_name();
        if name != DATA_LINK && !top_names.contains(&*name) && entry.file_type()?.is_symlink() {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

/// Makes a folder and its parents. Anyone may enter each new folder, whatever the umask is. A
/// folder keeps the set-group-id bit that it inherits, so that its files get the pod's `fsGroup`.
pub fn make_folder(path: &Path) -> io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    if let Some(parent) = path.parent() {
        make_folder(parent)?;
    }
    fs::create_dir(path)?;
    let inherited = fs::metadata(path)?.mode() & SET_GROUP_ID_BIT;
    fs::set_permissions(path, Permissions::from_mode(inherited | 0o755))
}
