//! The list of mounts that must not be empty when the app starts.
//!
//! A sandboxed runtime may show the app an empty folder in place of a rendered volume. The fetch
//! writes this list beside the saved values, and `op-launch exec` checks it.

use std::fs;
use std::io;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::files::write_atomically;

const FILE_NAME: &str = "..mounts";

/// `dir` is the container's secrets volume.
pub fn write(dir: &Path, mount_paths: &[&str]) -> io::Result<()> {
    write_atomically(
        &*serde_json::to_vec(mount_paths)?,
        &dir.join(FILE_NAME),
        0o444,
    )
}

/// Most pods have no list.
pub fn confirm(dir: &Path) -> Result<()> {
    let Ok(json) = fs::read(dir.join(FILE_NAME)) else {
        return Ok(());
    };
    for path in serde_json::from_slice::<Vec<String>>(&json)? {
        let is_empty = fs::read_dir(&path).is_ok_and(|mut entries| entries.next().is_none());
        ensure!(
            !is_empty,
            "{path} is empty, although the fetch has rendered it; the pod's runtime cannot mount a \
             subPath of an in-memory volume, so use file settings in place of render-volumes"
        );
    }
    Ok(())
}
