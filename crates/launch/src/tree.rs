//! Writes a folder of files as the kubelet writes a Secret's volume, so that all change at once.
//!
//! The files lie in a hidden folder that `..data` links to, and each name at the top links into `..data`.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use crate::files;

pub const DATA: &str = "..data";
const SET_GROUP: u32 = 0o2000;

/// Each file's content and mode, by its path. No path may leave the folder or start with two dots.
pub type Tree<'a> = BTreeMap<PathBuf, (Cow<'a, [u8]>, u32)>;

/// Whether `root` has exactly these files.
pub fn holds(root: &Path, tree: &Tree<'_>) -> bool {
    let version = root.join(DATA);
    let is_same = |path: &Path, (content, mode): &(Cow<'_, [u8]>, u32)| {
        fs::metadata(path).is_ok_and(|found| found.mode() & 0o777 == *mode)
            && fs::read(path).is_ok_and(|found| found == **content)
    };
    // The links at the top come last, so a writer that was killed may have left some out.
    files_in(&version).is_ok_and(|paths| paths.iter().eq(tree.keys()))
        && tree
            .iter()
            .all(|(path, file)| is_same(&root.join(path), file))
}

/// Their paths from `root`, in order.
pub fn files_in(root: &Path) -> io::Result<Vec<PathBuf>> {
    let (mut files, mut folders) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(root.join(&folder))? {
            let path = folder.join(entry?.file_name());
            if root.join(&path).is_dir() {
                &mut folders
            } else {
                &mut files
            }
            .push(path);
        }
    }
    files.sort();
    Ok(files)
}

/// `root` must belong to this uid: Linux lets no one else follow a link in a folder that all may write in.
pub fn write(root: &Path, tree: &Tree<'_>) -> io::Result<()> {
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .map_err(io::Error::other)?;
    let version = format!("..{}", now.as_micros());
    make_folder(&root.join(&version))?;
    for (path, (content, mode)) in tree {
        let path = root.join(&version).join(path);
        path.parent().map_or(Ok(()), make_folder)?;
        files::create(&content[..], &path, *mode)?;
    }
    let draft = root.join("..data_tmp");
    fs::remove_file(&draft).ok();
    symlink(&version, &draft)?;
    fs::rename(&draft, root.join(DATA))?;

    let names: BTreeSet<&OsStr> = tree.keys().filter_map(|path| path.iter().next()).collect();
    for name in names
        .iter()
        .filter(|name| fs::symlink_metadata(root.join(name)).is_err())
    {
        symlink(Path::new(DATA).join(name), root.join(name))?;
    }
    for entry in fs::read_dir(root)? {
        let (entry, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
        if name == DATA || name == *version || names.contains(&*name) {
            continue;
        }
        if entry.is_symlink() {
            fs::remove_file(entry)?;
        } else if name.as_encoded_bytes().starts_with(b"..") && entry.is_dir() {
            fs::remove_dir_all(entry)?;
        }
    }
    Ok(())
}

/// With its parents. Anyone may enter it, whatever the umask, and its files get the pod's `fsGroup`.
pub fn make_folder(path: &Path) -> io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    path.parent().map_or(Ok(()), make_folder)?;
    fs::create_dir(path)?;
    fs::set_permissions(
        path,
        Permissions::from_mode(fs::metadata(path)?.mode() & SET_GROUP | 0o755),
    )
}
