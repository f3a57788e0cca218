//! Makes a container's copy of a volume, with the references resolved.

use std::borrow::Cow;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use op_contract::document::Document;
use op_contract::saved::Values;
use op_contract::spec::Reader;
use op_contract::value;

use super::answers::Answers;
use super::source::{Source, SourceFile};
use crate::tree::{self, Tree};

/// Of one volume's files together. A few references could otherwise fill the node's memory.
const LARGEST: usize = 8 << 20;

/// `documents` are those of the source's files, in their order. `root` is the copy's folder, which is made here.
pub fn copy<'a>(
    source: &Source,
    documents: &[Document<'_>],
    answers: &'a Answers<'_>,
    root: &Path,
    reader: Option<Reader>,
) -> Result<Tree<'a>> {
    tree::make_folder(root)
        .with_context(|| format!("cannot write the copy of volume \"{}\"", source.name))?;
    let owner = fs::metadata(root)?;

    let values: Values<'_> = answers
        .values
        .iter()
        .map(|(reference, value)| (*reference, &value[..]))
        .collect();
    let (mut tree, mut room) = (Tree::new(), LARGEST);
    for (file, document) in source.files.iter().zip(documents) {
        let content = fill(document, answers, &values, room).with_context(|| source.label(file))?;
        room -= content.len();
        tree.insert(
            file.path.clone(),
            (
                content,
                mode_of_copy(file, owner.uid(), owner.gid(), reader),
            ),
        );
    }
    Ok(tree)
}

fn fill<'a>(
    document: &Document<'_>,
    answers: &'a Answers<'_>,
    values: &Values<'_>,
    room: usize,
) -> Result<Cow<'a, [u8]>> {
    let too_large = "with it, the rendered volume passes 8 MiB; deliver large attachments with file.<name> settings";
    match document {
        Document::Reference(reference) => {
            let content = answers.whole(reference).context("it was not fetched")?;
            ensure!(content.len() <= room, too_large);
            Ok(content.into())
        }
        Document::Pieces(pieces) => {
            let mut content = Vec::new();
            for piece in pieces {
                content.extend(value::fill(&[*piece], values)?);
                ensure!(content.len() <= room, too_large);
            }
            Ok(content.into())
        }
    }
}

/// The original belongs to root, and the copy to the fetch's `uid` and `gid`.
fn mode_of_copy(original: &SourceFile, uid: u32, gid: u32, reader: Option<Reader>) -> u32 {
    let (group, others) = (original.mode >> 3 & 0o7, original.mode & 0o7);
    match reader {
        // PostgreSQL and ssh refuse a key of their own user's that anyone else can read.
        Some(reader) if reader.uid == i64::from(uid) => {
            let of_reader = if reader.in_group {
                group | others
            } else {
                others
            };
            (of_reader & 0o5) << 6
        }
        _ if gid == original.group => original.mode,
        // The copy's group is not the original's, so it gets only what everyone had.
        _ => (original.mode & 0o707) | (others << 3),
    }
}
