//! Where the references are in the value of an environment variable.

use std::fmt;

use crate::filter::Filter;
use crate::reference::SCHEME;
use crate::saved::Values;

#[derive(Clone, Copy)]
pub enum Piece<'a> {
    Text(&'a [u8]),
    Reference(&'a [u8]),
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

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum FillError {
    NotFetched,
    NotText,
}

pub fn fill(pieces: &[Piece<'_>], values: &Values<'_>) -> Result<Vec<u8>, FillError> {
    let value_of = |reference: &[u8]| values.get(reference).copied().ok_or(FillError::NotFetched);
    let mut filled = Vec::new();
    for piece in pieces {
        match *piece {
            Piece::Text(text) => filled.extend_from_slice(text),
            Piece::Reference(reference) => filled.extend_from_slice(value_of(reference)?),
            Piece::Filtered(reference, filter) => {
                filled.extend(
                    filter
                        .apply(value_of(reference)?)
                        .ok_or(FillError::NotText)?
                        .bytes(),
                );
            }
        }
    }
    Ok(filled)
}

impl fmt::Display for FillError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotFetched => {
                "its reference was not fetched, so it comes from the image or changed after the pod started; \
                 put it in the container's env and create the pod again"
            }
            Self::NotText => "the filter json is given a value that is not UTF-8; use base64",
        })
    }
}

impl std::error::Error for FillError {}

/// A `{{ op://…` that cannot be read, with its offset in the text.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum BracesError {
    Unclosed(usize),
    UnknownFilter(usize),
}

impl fmt::Display for BracesError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unclosed(_) => {
                "a reference after {{ is not closed by }}, or is built from another secret"
            }
            Self::UnknownFilter(_) => "an unknown filter; use one of json, url and base64",
        })
    }
}

impl std::error::Error for BracesError {}

pub fn contains(text: &[u8], part: &[u8]) -> bool {
    part.is_empty() || text.windows(part.len()).any(|window| window == part)
}

/// A value is either one reference, or text with `{{ op://… }}` in it.
pub fn whole(text: &[u8]) -> Result<Vec<Piece<'_>>, BracesError> {
    if text.starts_with(SCHEME.as_bytes()) {
        // A block scalar or a file leaves a line break at the end.
        return Ok(vec![Piece::Reference(text.trim_ascii_end())]);
    }
    embedded(text)
}

/// Splits text at each `{{ op://… }}`. Other braces are plain text.
pub fn embedded(text: &[u8]) -> Result<Vec<Piece<'_>>, BracesError> {
    let find =
        |haystack: &[u8], needle: &[u8; 2]| haystack.windows(2).position(|window| window == needle);
    let mut pieces = Vec::new();
    let (mut plain_from, mut at) = (0, 0);
    while let Some(open) = find(&text[at..], b"{{").map(|offset| at + offset) {
        let inside = &text[open + 2..];
        at = open + 1;
        if inside.trim_ascii_start().starts_with(SCHEME.as_bytes()) {
            let length = find(inside, b"}}").ok_or(BracesError::Unclosed(open))?;
            pieces.extend([
                Piece::Text(&text[plain_from..open]),
                in_braces(inside[..length].trim_ascii(), open)?,
            ]);
            plain_from = open + length + 4;
            at = plain_from;
        }
    }
    pieces.push(Piece::Text(&text[plain_from..]));
    Ok(pieces)
}

fn in_braces(text: &[u8], offset: usize) -> Result<Piece<'_>, BracesError> {
    let Some(bar) = text.iter().position(|byte| *byte == b'|') else {
        return Ok(Piece::Reference(text));
    };
    let (reference, name) = (
        text[..bar].trim_ascii_end(),
        text[bar + 1..].trim_ascii_start(),
    );
    match Filter::parse(name) {
        Some(filter) => Ok(Piece::Filtered(reference, filter)),
        // The `}}` that was found belongs to someone else's braces.
        None if contains(text, b"{{") => Err(BracesError::Unclosed(offset)),
        None => Err(BracesError::UnknownFilter(offset)),
    }
}
