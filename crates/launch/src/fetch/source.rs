//! Reads one of the pod's Secret, `ConfigMap` or projected volumes.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use op_contract::paths::is_file_name;
use op_contract::spec::{Handling, VolumeSpec};

use crate::tree::{DATA, files_in};

pub struct Source {
    pub name: String,
    pub is_secret: bool,
    pub is_refreshed: bool,
    /// Those that the container mounts.
    pub files: Vec<SourceFile>,
    pub mount_points: Vec<PathBuf>,
}

pub struct SourceFile {
    /// In the volume.
    pub path: PathBuf,
    pub content: Vec<u8>,
    pub mode: u32,
    pub group: u32,
}

impl Source {
    /// `root` holds a folder for each volume.
    pub fn read(spec: &VolumeSpec, root: &Path) -> Result<Self> {
        let readable = spec.stand_in.as_ref().unwrap_or(&spec.name);
        let mount_points: Vec<PathBuf> = spec.mount_points.iter().map(PathBuf::from).collect();
        let stays_inside = |path: &PathBuf| {
            path.components()
                .all(|step| matches!(step, Component::Normal(_)))
        };
        ensure!(
            is_file_name(&spec.name)
                && is_file_name(readable)
                && mount_points.iter().all(stays_inside),
            "the fetch spec has a path that leaves its folder"
        );
        // One that is only searched may not be mounted here itself.
        let original = if spec.handling == Handling::Render {
            &spec.name
        } else {
            readable
        };
        let files = read_files(&root.join(readable), &root.join(original), &spec.paths)
            .with_context(|| format!("cannot read volume \"{}\"", spec.name))?;
        Ok(Self {
            name: spec.name.clone(),
            is_secret: spec.is_secret,
            is_refreshed: spec.is_refreshed,
            files,
            mount_points,
        })
    }

    pub fn label(&self, file: &SourceFile) -> String {
        format!("file {} in volume \"{}\"", file.path.display(), self.name)
    }
}

fn read_files(readable: &Path, original: &Path, mounted: &[String]) -> io::Result<Vec<SourceFile>> {
    // The link is followed once, so that the files are of one version of the volume.
    let version = readable
        .join(DATA)
        .canonicalize()
        .unwrap_or(readable.into());
    let is_mounted =
        |path: &Path| mounted.is_empty() || mounted.iter().any(|part| path.starts_with(part));
    let mut files = Vec::new();
    for path in files_in(&version)?
        .into_iter()
        .filter(|path| is_mounted(path))
    {
        let (content, found) = (
            fs::read(version.join(&path))?,
            fs::metadata(original.join(&path))?,
        );
        files.push(SourceFile {
            path,
            content,
            mode: found.mode() & 0o777,
            group: found.gid(),
        });
    }
    Ok(files)
}
