//! Puts files in place atomically.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};

/// A reader of `path` sees the old file or the whole new one.
pub fn publish(draft: &Path, path: &Path, mode: u32) -> Result<()> {
    fs::set_permissions(draft, Permissions::from_mode(mode))
        .and_then(|()| fs::rename(draft, path))
        .with_context(|| format!("cannot write {}", path.display()))
}
