//! Finds the references in the value of an environment variable, and fills them in.
//!
//! A value is either one reference, or text with references in braces:
//!
//! ```text
//! op://shop/db/password
//! postgres://app:{{ op://shop/db/password | url }}@db
//! ```

use std::fmt;
use std::ops::Range;

use crate::filter::{Filter, FilterError};
use crate::reference::SCHEME;
use crate::saved::Values;
use crate::yaml_scalar;

const OPEN: &[u8] = b"{{";
const CLOSE: &[u8] = b"}}";

/// A stretch of a variable, an argument or a rendered file.
#[derive(Clone, Copy)]
pub enum Piece<'a> {
    /// Text that stays as it is.
    Text(&'a [u8]),
    Reference(&'a [u8]),
    /// A reference whose value goes through a filter.
    Filtered(&'a [u8], Filter),
}

impl<'a> Piece<'a> {
    pub fn reference(&self) -> Option<&'a [u8]> {
        match self {
            Self::Text(_) => None,
            Self::Reference(reference) | Self::Filtered(reference, _) => Some(reference),
        }
    }
}

/// Splits the whole value of a variable into its pieces.
pub fn whole(text: &[u8]) -> Result<Vec<Piece<'_>>, BracesError> {
    if text.starts_with(SCHEME.as_bytes()) {
        // A YAML block scalar, or a Secret made from a file, leaves a line break at the end.
        return Ok(vec![Piece::Reference(text.trim_ascii_end())]);
    }
    embedded(text)
}

/// Splits text at each `{{ op://… }}`. Other braces, and references outside braces, are plain text.
///
/// The pieces start and end with text, and text and references take turns. The text may be empty.
pub fn embedded(text: &[u8]) -> Result<Vec<Piece<'_>>, BracesError> {
    let mut pieces = Vec::new();
    let mut plain_start = 0;
    while let Some(braces) = next_braces(text, plain_start)? {
        let piece = parse_braces(inside(text, &braces).trim_ascii(), braces.start)?;
        let replaced = match piece {
            Piece::Filtered(_, Filter::Yaml) => {
                yaml_scalar::around(text, braces.clone(), plain_start)
                    .ok_or(BracesError::PartOfScalar(braces.start))?
            }
            _ => braces,
        };
        pieces.push(Piece::Text(&text[plain_start..replaced.start]));
        pieces.push(piece);
        plain_start = replaced.end;
    }
    pieces.push(Piece::Text(&text[plain_start..]));
    Ok(pieces)
}

/// The place of the next `{{ op://… }}` from `search_start` on, with its braces.
pub(crate) fn next_braces(
    text: &[u8],
    mut search_start: usize,
) -> Result<Option<Range<usize>>, BracesError> {
    while let Some(distance) = find(&text[search_start..], OPEN) {
        let open = search_start + distance;
        let after_open = &text[open + OPEN.len()..];
        if after_open.trim_ascii_start().starts_with(SCHEME.as_bytes()) {
            let length = find(after_open, CLOSE).ok_or(BracesError::Unclosed(open))?;
            return Ok(Some(open..open + OPEN.len() + length + CLOSE.len()));
        }
        // The second brace may yet open a reference, as in `{{{ op://… }}}`.
        search_start = open + 1;
    }
    Ok(None)
}

/// The text between the braces that [`next_braces`] has found.
pub(crate) fn inside<'a>(text: &'a [u8], braces: &Range<usize>) -> &'a [u8] {
    &text[braces.start + OPEN.len()..braces.end - CLOSE.len()]
}

/// Reads `reference` or `reference | filter`. `offset` is that of the opening braces, for errors.
fn parse_braces(inside: &[u8], offset: usize) -> Result<Piece<'_>, BracesError> {
    let Some(bar) = inside.iter().position(|byte| *byte == b'|') else {
        return Ok(Piece::Reference(inside));
    };
    let reference = inside[..bar].trim_ascii_end();
    let filter_name = inside[bar + 1..].trim_ascii_start();
    match Filter::parse(filter_name) {
        Some(filter) => Ok(Piece::Filtered(reference, filter)),
        // In `{{ op://v/i/f {{ .Name | upper }}`, the `}}` closes another template's braces.
        None if contains(inside, OPEN) => Err(BracesError::Unclosed(offset)),
        None => Err(BracesError::UnknownFilter(offset)),
    }
}

/// A `{{ op://…` that cannot be read. Each variant has the offset of the `{{` in the text.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum BracesError {
    Unclosed(usize),
    UnknownFilter(usize),
    /// The filter `yaml` stands inside a longer scalar, which its quotes would break.
    PartOfScalar(usize),
}

impl fmt::Display for BracesError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unclosed(_) => {
                "a reference after {{ is not closed by }}, or is built from another secret"
            }
            Self::UnknownFilter(_) => {
                "an unknown filter; use one of json, yaml, url, base64 and base64-decode"
            }
            Self::PartOfScalar(_) => {
                "the filter yaml inside a longer value; it gives a whole value, \
                 so remove the text beside it, or use the filter url"
            }
        })
    }
}

impl std::error::Error for BracesError {}

/// Joins the pieces, with the value of each reference in its place.
pub fn fill(pieces: &[Piece<'_>], values: &Values<'_>) -> Result<Vec<u8>, FillError> {
    let mut filled = Vec::new();
    for piece in pieces {
        match *piece {
            Piece::Text(text) => filled.extend_from_slice(text),
            Piece::Reference(reference) => {
                let value = values.get(reference).ok_or(FillError::NotFetched)?;
                filled.extend_from_slice(value);
            }
            Piece::Filtered(reference, filter) => {
                let value = values.get(reference).ok_or(FillError::NotFetched)?;
                let filtered = filter.apply(value).map_err(FillError::Filter)?;
                filled.extend(filtered);
            }
        }
    }
    Ok(filled)
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum FillError {
    /// There is no value for one of the references.
    NotFetched,
    Filter(FilterError),
}

impl fmt::Display for FillError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotFetched => f.write_str(
                "its reference was not fetched, so it comes from the image or changed after the \
                 pod started; put it in the container's env and create the pod again",
            ),
            Self::Filter(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for FillError {}

/// [`str::contains`] for bytes.
pub fn contains(text: &[u8], part: &[u8]) -> bool {
    find(text, part).is_some()
}

fn find(text: &[u8], part: &[u8]) -> Option<usize> {
    if part.is_empty() {
        return Some(0);
    }
    text.windows(part.len()).position(|window| window == part)
}
