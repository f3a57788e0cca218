//! References in the files of Secret and `ConfigMap` volumes.

use op_contract::diagnostic::Quoted;
use op_contract::document::{self, Document, first_mention, is_one_reference};
use op_contract::spec::ReferenceHandling;
use op_contract::value::Piece;

use super::{CheckedContainer, Contents, Finding, key_location};
use crate::codes;
use crate::lint::syntax::TextProblem;
use crate::pod::imports::{Import, ImportKind};
use crate::pod::{Pod, Volume, VolumeMount};
use crate::settings::Mode;

/// One key of a Secret or `ConfigMap` that a container sees as a file.
struct MountedFile<'a> {
    volume: &'a str,
    import: &'a Import,
    key: &'a str,
    content: &'a [u8],
}

impl MountedFile<'_> {
    fn finding(&self, problem: TextProblem, is_certain: bool) -> Finding {
        let diagnostic = problem
            .into_diagnostic(format_args!("key {} of {}", Quoted(self.key), self.import))
            .at(key_location(self.import, self.key));
        Finding {
            diagnostic,
            is_certain,
        }
    }
}

/// Checks each file that the container's mounts show.
pub(super) fn check_mounted(
    container: &CheckedContainer<'_>,
    pod: &Pod<'_>,
    contents: &dyn Contents,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for volume in pod.spec.volumes.iter() {
        findings.extend(check_volume(container, volume, contents));
    }
    findings
}

fn check_volume(
    container: &CheckedContainer<'_>,
    volume: &Volume<'_>,
    contents: &dyn Contents,
) -> Vec<Finding> {
    let all_mounts = container.observed.container.volume_mounts.iter();
    let mounts: Vec<&VolumeMount<'_>> = all_mounts
        .filter(|mount| *mount.name == *volume.name)
        .collect();
    if mounts.is_empty() {
        return Vec::new();
    }
    let handling = handling_of(container, &volume.name);
    let mut findings = Vec::new();
    for source in volume.imports() {
        let Some(data) = contents.get(&source.import) else {
            continue;
        };
        for (key, content) in data {
            let is_shown = mounts
                .iter()
                .any(|mount| source.shown_path(key, mount).is_some());
            if !is_shown {
                continue;
            }
            let file = MountedFile {
                volume: &volume.name,
                import: &source.import,
                key,
                content,
            };
            let finding = if handling == Some(ReferenceHandling::Render) {
                check_rules(container, &file).or_else(|| check_rendered(&file))
            } else {
                check_unrendered(container, &file, handling)
            };
            findings.extend(finding);
        }
    }
    findings
}

/// What the container's fetch does with the volume, if a fetch looks at the volume at all.
fn handling_of(container: &CheckedContainer<'_>, volume: &str) -> Option<ReferenceHandling> {
    let mut volumes = container.target?.volumes.iter();
    let mounted = volumes.find(|mounted| &*mounted.volume.name == volume)?;
    Some(mounted.handling)
}

fn check_rules(container: &CheckedContainer<'_>, file: &MountedFile<'_>) -> Option<Finding> {
    let grants = container.grants?;
    let content = document::unfold(file.content);
    let references = match document::read(&content).ok()? {
        Document::Reference(reference) => vec![reference],
        Document::Pieces(pieces) => pieces.iter().filter_map(Piece::reference).collect(),
    };
    let mut texts = references.into_iter().map(String::from_utf8_lossy);
    if !texts.any(|reference| grants.refuses(&reference)) {
        return None;
    }
    let diagnostic = grants.refusal(format_args!("key {} of {}", Quoted(file.key), file.import));
    Some(Finding {
        diagnostic: diagnostic.at(key_location(file.import, file.key)),
        is_certain: true,
    })
}

/// Checks a file in a volume that the fetch renders for this container.
fn check_rendered(file: &MountedFile<'_>) -> Option<Finding> {
    let content = document::unfold(file.content);
    let pieces = match document::read(&content) {
        Ok(Document::Reference(_)) => return None,
        Ok(Document::Pieces(pieces)) => pieces,
        Err(error) => {
            let predicate = format!("has, in its line {}, {}", error.line, error.what);
            return Some(file.finding(TextProblem::unparsable(predicate), true));
        }
    };
    let has_bare_reference = pieces
        .iter()
        .any(|piece| matches!(piece, Piece::Text(text) if has_reference_outside_comments(text)));
    if !has_bare_reference {
        return None;
    }
    let problem = TextProblem::new(
        codes::UNRESOLVED_REFERENCE,
        "has a reference outside {{ }}, which stays as it is",
        "put it in them",
    );
    Some(file.finding(problem, false))
}

/// Checks a file in a volume that is not rendered for this container.
fn check_unrendered(
    container: &CheckedContainer<'_>,
    file: &MountedFile<'_>,
    handling: Option<ReferenceHandling>,
) -> Option<Finding> {
    if container.wants_files_unrendered
        || !looks_meant_for_rendering(file.content)
        || !has_reference_outside_comments(file.content)
    {
        return None;
    }
    let is_whole_file = is_one_reference(file.content);
    let stops_the_start = is_whole_file && handling == Some(ReferenceHandling::Refuse);
    let predicate = if stops_the_start {
        "is a reference, which stops the start"
    } else if is_whole_file {
        "is a reference, and the container gets its text"
    } else {
        "has a reference, and the container gets its text"
    };
    let first_step = match container.target.map(|target| target.delivery.mode()) {
        None => "inject the container in mode isolated or files, and ",
        Some(Mode::Run) => "use mode isolated, and ",
        Some(Mode::Isolated | Mode::Files) => "",
    };
    let remedy = format!("{first_step}add {} to render-volumes", Quoted(file.volume));
    let is_password = is_whole_file && file.import.kind == ImportKind::Secret;
    let is_certain = stops_the_start || is_surely_misread(container, is_password);
    let problem = TextProblem::new(codes::UNRESOLVED_REFERENCE, predicate, remedy);
    Some(file.finding(problem, is_certain))
}

/// Whether the app will surely take the reference in an unrendered file for the secret.
/// `is_password` says that the file is a Secret's key that holds only the reference, which is how
/// a Helm chart hands over a password.
fn is_surely_misread(container: &CheckedContainer<'_>, is_password: bool) -> bool {
    if !container.expects_secrets {
        return false;
    }
    let file_options = container
        .target
        .and_then(|target| target.delivery.file_options());
    match file_options {
        // An author who lists other volumes in `render-volumes` may have left this one out on
        // purpose.
        Some(files) => files.volumes.is_none(),
        // Without a fetch the container may keep a token, and a script in its image may resolve
        // the reference.
        None => is_password,
    }
}

/// Whether the file is one reference, or has a `{{ op://… }}`, even a malformed one.
fn looks_meant_for_rendering(content: &[u8]) -> bool {
    match document::read(content) {
        // A file with no reference in braces is a single piece of text.
        Ok(Document::Pieces(pieces)) => pieces.len() > 1,
        Ok(Document::Reference(_)) | Err(_) => true,
    }
}

fn has_reference_outside_comments(text: &[u8]) -> bool {
    let mut lines = text.split(|byte| *byte == b'\n');
    lines.any(|line| !line.trim_ascii_start().starts_with(b"#") && first_mention(line).is_some())
}
