//! Finds the manifests in a folder.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// At any depth, in the order of their names. Hidden entries and links to folders are passed over.
pub fn manifests_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(folder).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let mut entries = entries.with_context(|| folder.display().to_string())?;
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_key(std::fs::DirEntry::file_name);
    let mut paths = Vec::new();
    for entry in entries {
        let path = entry.path();
        let extension = path.extension().unwrap_or_default();
        if entry.file_type()?.is_dir() {
            paths.extend(manifests_in(&path)?);
        } else if path.is_file()
            && EXTENSIONS
                .iter()
                .any(|known| extension.eq_ignore_ascii_case(known))
        {
            paths.push(path);
        }
    }
    Ok(paths)
}
