//! Reads one of the pod's own Secret, `ConfigMap` or projected volumes.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use op_contract::document;
use op_contract::paths::is_file_name;
use op_contract::spec::{ReferenceHandling, VolumeSpec};

use crate::tree::{DATA_LINK, list_files};

/// See [`VolumeSpec`] for the fields that it shares with this type.
pub struct SourceVolume {
    pub name: String,
    pub is_secret: bool,
    pub is_refreshed: bool,
    /// Only the files that the container mounts.
    pub files: Vec<SourceFile>,
    pub mount_points: Vec<PathBuf>,
    pub mounts_to_confirm: Vec<(String, String)>,
}

pub struct SourceFile {
    /// The path inside the volume.
    pub path: PathBuf,
    pub content: Vec<u8>,
    pub mode: u32,
    pub gid: u32,
}

impl SourceVolume {
    /// The fetch mounts each volume in `sources_dir`, at a folder of the volume's name.
    pub fn read(spec: &VolumeSpec, sources_dir: &Path) -> Result<Self> {
        let volume_with_contents = spec.stand_in.as_ref().unwrap_or(&spec.name);
        // A copy needs the modes of the original, which a stand-in does not have. If the volume is
        // only searched, then the fetch may mount nothing but the stand-in.
        let volume_with_modes = if spec.handling == ReferenceHandling::Render {
            &spec.name
        } else {
            volume_with_contents
        };
        let mount_points: Vec<PathBuf> = spec.mount_points.iter().map(PathBuf::from).collect();
        ensure!(
            is_file_name(&spec.name)
                && is_file_name(volume_with_contents)
                && mount_points.iter().all(|path| stays_inside(path)),
            "the fetch spec has a path that leaves its folder"
        );
        let mut files = read_files(
            &sources_dir.join(volume_with_contents),
            &sources_dir.join(volume_with_modes),
            &spec.paths,
        )
        .with_context(|| format!("cannot read volume \"{}\"", spec.name))?;
        if spec.handling == ReferenceHandling::Render {
            for file in &mut files {
                file.content = document::unfold(&file.content);
            }
        }
        Ok(Self {
            name: spec.name.clone(),
            is_secret: spec.is_secret,
            is_refreshed: spec.is_refreshed,
            files,
            mount_points,
            mounts_to_confirm: spec.mounts_to_confirm.clone(),
        })
    }

    /// Names one of the volume's files in a message.
    pub fn label(&self, file: &SourceFile) -> String {
        format!("file {} in volume \"{}\"", file.path.display(), self.name)
    }
}

fn stays_inside(path: &Path) -> bool {
    path.components()
        .all(|component| matches!(component, Component::Normal(_)))
}

/// `mounted_paths` are the files and folders that the container mounts. An empty list means all.
fn read_files(
    contents_dir: &Path,
    modes_dir: &Path,
    mounted_paths: &[String],
) -> io::Result<Vec<SourceFile>> {
    // The kubelet may switch the link at any time. Following it only once gives files that all
    // belong to one version of the volume.
    let version_dir = contents_dir
        .join(DATA_LINK)
        .canonicalize()
        .unwrap_or(contents_dir.into());
    let mut files = Vec::new();
    for path in list_files(&version_dir)? {
        let is_mounted =
            mounted_paths.is_empty() || mounted_paths.iter().any(|part| path.starts_with(part));
        if is_mounted {
            let content = fs::read(version_dir.join(&path))?;
            let metadata = fs::metadata(modes_dir.join(&path))?;
            files.push(SourceFile {
                path,
                content,
                mode: metadata.mode() & 0o777,
                gid: metadata.gid(),
            });
        }
    }
    Ok(files)
}
