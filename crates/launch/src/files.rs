//! Puts files in place atomically.

use std::fs::{self, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

/// A reader of `path` sees the old file or the whole new one.
pub fn publish(content: impl Read, path: &Path, mode: u32) -> io::Result<()> {
    let draft = path.with_file_name("..draft");
    // One that an interrupted attempt left may be read-only.
    fs::remove_file(&draft).ok();
    create(content, &draft, mode)
        .and_then(|()| fs::rename(&draft, path))
        .map_err(|error| io::Error::other(format!("cannot write {}: {error}", path.display())))
}

/// It is never readable more widely than `mode` says.
pub fn create(mut content: impl Read, path: &Path, mode: u32) -> io::Result<()> {
    let mut file = fs::File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)?;
    io::copy(&mut content, &mut file)?;
    file.set_permissions(Permissions::from_mode(mode))
}
