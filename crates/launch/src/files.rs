//! Writes single files, so that no reader sees a part of a file or gets more access than is meant.

use std::fs::{self, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

/// A reader of `path` sees either the old file or the whole new file.
pub fn write_atomically(content: impl Read, path: &Path, mode: u32) -> io::Result<()> {
    let draft = path.with_file_name("..draft");
    // An interrupted attempt may have left a draft that is read-only.
    fs::remove_file(&draft).ok();
    create(content, &draft, mode)
        .and_then(|()| fs::rename(&draft, path))
        .map_err(|error| io::Error::other(format!("cannot write {}: {error}", path.display())))
}

/// Makes a new file. Only the owner can read it while it is written, and it then gets exactly
/// `mode`, whatever the umask is.
pub fn create(mut content: impl Read, path: &Path, mode: u32) -> io::Result<()> {
    let mut file = fs::File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)?;
    io::copy(&mut content, &mut file)?;
    file.set_permissions(Permissions::from_mode(mode))
}
