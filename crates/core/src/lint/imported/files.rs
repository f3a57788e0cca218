//! References in the files of Secret and `ConfigMap` volumes.

use op_contract::document::{self, Document, first_mention, is_one_reference};
use op_contract::spec::Handling;
use op_contract::value::Piece;

use super::{Contents, Finding, Subject};
use crate::pod::Pod;
use crate::pod::imports::ImportKind;
use crate::settings::Mode;
use op_contract::diagnostic::Quoted;

/// What is wrong with a file, and whether that is certain.
type Fault = (String, bool);

pub(super) fn about_mounted(
    subject: &Subject<'_>,
    pod: &Pod<'_>,
    contents: &dyn Contents,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for volume in pod.spec.volumes.iter() {
        let mounts = subject
            .observed
            .container
            .volume_mounts
            .iter()
            .filter(|mount| *mount.name == *volume.name);
        let mounts: Vec<_> = mounts.collect();
        let mut settled = subject.target.iter().flat_map(|target| &target.volumes);
        let handling = settled
            .find(|mounted| *mounted.volume.name == *volume.name)
            .map(|mounted| mounted.handling);
        for source in if mounts.is_empty() {
            Vec::new()
        } else {
            volume.imports()
        } {
            for (key, content) in contents.get(&source.import).into_iter().flatten() {
                if mounts
                    .iter()
                    .all(|mount| source.shown_path(key, mount).is_none())
                {
                    continue;
                }
                let fault = if handling == Some(Handling::Render) {
                    when_rendered(content)
                } else {
                    when_left(
                        subject,
                        content,
                        source.import.kind,
                        &volume.name,
                        handling == Some(Handling::Refuse),
                    )
                };
                findings.extend(fault.map(|(fault, is_certain)| {
                    let message = format_args!("key {} of {} {fault}", Quoted(key), source.import);
                    subject.finding(message, is_certain, Some((&source.import, key)))
                }));
            }
        }
    }
    findings
}

fn when_rendered(content: &[u8]) -> Option<Fault> {
    let pieces = match document::read(content) {
        Ok(Document::Reference(_)) => return None,
        Ok(Document::Pieces(pieces)) => pieces,
        Err(fault) => {
            return Some((
                format!("has, in its line {}, {}", fault.line, fault.what),
                true,
            ));
        }
    };
    let is_outside =
        |piece: &Piece<'_>| matches!(piece, Piece::Text(text) if mentions_outside_comments(text));
    let fault = "has a reference outside {{ }}, which stays as it is; put it in them";
    pieces.iter().any(is_outside).then(|| (fault.into(), false))
}

fn mentions_outside_comments(text: &[u8]) -> bool {
    let mut lines = text.split(|byte| *byte == b'\n');
    lines.any(|line| !line.trim_ascii_start().starts_with(b"#") && first_mention(line).is_some())
}

/// In a volume that is not rendered for this container.
fn when_left(
    subject: &Subject<'_>,
    content: &[u8],
    kind: ImportKind,
    volume: &str,
    stops_the_start: bool,
) -> Option<Fault> {
    let is_whole = is_one_reference(content);
    let has_braces =
        !matches!(document::read(content), Ok(Document::Pieces(pieces)) if pieces.len() <= 1);
    let mode = subject.target.map(|target| target.delivery.mode());
    let listed = subject
        .target
        .and_then(|target| target.delivery.files()?.volumes.as_ref());
    if !has_braces || !mentions_outside_comments(content) || subject.wants_files_unrendered {
        return None;
    }
    let remedy = match mode {
        None => "inject the container in mode isolated or files, and add",
        Some(Mode::Run) => "use mode isolated, and add",
        Some(_) => "add",
    };
    let effect = if is_whole && stops_the_start {
        "which stops the start"
    } else {
        "and the container gets its text"
    };
    let verb = if is_whole { "is" } else { "has" };
    // With a token, a script in the image may resolve it. A chart's password is the one sure case.
    let may_be_filled =
        !(is_whole && kind == ImportKind::Secret) && mode.is_none_or(|mode| mode == Mode::Run);
    let is_certain = (is_whole && stops_the_start)
        || (subject.expects_secrets && listed.is_none() && !may_be_filled);
    Some((
        format!(
            "{verb} a reference, {effect}; {remedy} {} to render-volumes",
            Quoted(volume)
        ),
        is_certain,
    ))
}
