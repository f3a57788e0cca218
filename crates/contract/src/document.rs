//! Where the references are in a file of a Secret or `ConfigMap` volume.

use crate::reference;
use crate::reference::SCHEME;
use crate::value::{self, BracesError, Piece};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub enum Document<'a> {
    /// It becomes the value, which may be binary.
    Reference(&'a [u8]),
    /// All that is no `{{ op://… }}` stays, byte for byte.
    Pieces(Vec<Piece<'a>>),
}

/// It quotes nothing, as the file may hold secrets of its own.
#[derive(Debug, PartialEq, Eq)]
pub struct DocumentError {
    pub line: usize,
    /// Reads on from "line N has", and ends in the remedy.
    pub what: String,
}

/// The file's one reference, if it has nothing else but white space.
fn whole_reference(content: &[u8]) -> Option<&[u8]> {
    let text = trim(content);
    (text.starts_with(SCHEME.as_bytes()) && !text.contains(&b'\n') && !is_binary(text))
        .then_some(text)
}

/// Whether the file is nothing but one reference, in braces or not. A program would take it for the password.
pub fn is_one_reference(content: &[u8]) -> bool {
    let in_braces =
        |pieces: Vec<Piece<'_>>| matches!(pieces[..], [Piece::Text([]), _, Piece::Text([])]);
    whole_reference(content).is_some() || value::embedded(trim(content)).is_ok_and(in_braces)
}

fn trim(content: &[u8]) -> &[u8] {
    content
        .strip_prefix(BYTE_ORDER_MARK)
        .unwrap_or(content)
        .trim_ascii()
}

pub fn read(content: &[u8]) -> Result<Document<'_>, DocumentError> {
    if let Some(reference) = whole_reference(content) {
        check(content, reference)?;
        return Ok(Document::Reference(reference));
    }
    if is_binary(content) {
        return Ok(Document::Pieces(vec![Piece::Text(content)]));
    }
    let pieces = value::embedded(content).map_err(|mistake| match mistake {
        BracesError::Unclosed(offset) => unclosed(line_of(content, &content[offset..])),
        BracesError::UnknownFilter(offset) => DocumentError {
            line: line_of(content, &content[offset..]),
            what: mistake.to_string(),
        },
    })?;
    pieces
        .iter()
        .filter_map(Piece::reference)
        .try_for_each(|reference| check(content, reference))?;
    Ok(Document::Pieces(pieces))
}

/// Where a reference first stands in `text`, in braces or not.
pub fn first_mention(text: &[u8]) -> Option<&[u8]> {
    if is_binary(text) {
        return None;
    }
    let starts = |at: &usize| {
        text[*at..].starts_with(SCHEME.as_bytes())
            && text[..*at]
                .last()
                .is_none_or(|byte| !byte.is_ascii_alphanumeric())
    };
    (0..text.len()).find(starts).map(|at| &text[at..])
}

/// `part` is a slice of `content`.
pub fn line_of(content: &[u8], part: &[u8]) -> usize {
    let offset = part
        .first()
        .and_then(|first| content.element_offset(first))
        .unwrap_or(0);
    content[..offset].split(|byte| *byte == b'\n').count()
}

fn is_binary(content: &[u8]) -> bool {
    content.contains(&0)
}

fn check(content: &[u8], reference: &[u8]) -> Result<(), DocumentError> {
    let text = String::from_utf8_lossy(reference);
    let fault = |what: String| DocumentError {
        line: line_of(content, reference),
        what,
    };
    if text.contains('$') {
        return Err(fault(
            "a $ in a reference, but variables are not filled in files; write the names out".into(),
        ));
    }
    if text.contains(['\n', '{', '}']) {
        return Err(unclosed(line_of(content, reference)));
    }
    reference::flaw(&text).map_or(Ok(()), |flaw| Err(fault(flaw.to_string())))
}

fn unclosed(line: usize) -> DocumentError {
    DocumentError {
        line,
        what: "a reference that is not closed; end it with }}".into(),
    }
}
