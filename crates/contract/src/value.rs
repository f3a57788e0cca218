//! Where the references are in the value of an environment variable.

use anyhow::{Context, Result};

use crate::layout::SCHEME;
use crate::saved::Values;

#[derive(Clone, Copy)]
pub enum Piece<'a> {
    Text(&'a [u8]),
    Reference(&'a [u8]),
}

impl<'a> Piece<'a> {
    pub fn reference(&self) -> Option<&'a [u8]> {
        if let Self::Reference(reference) = self { Some(reference) } else { None }
    }
}

/// `None` if one of the references has no value.
pub fn fill(pieces: &[Piece<'_>], values: &Values<'_>) -> Option<Vec<u8>> {
    let mut filled = Vec::new();
    for piece in pieces {
        filled.extend_from_slice(match piece {
            Piece::Text(text) => text,
            Piece::Reference(reference) => values.get(reference)?,
        });
    }
    Some(filled)
}

pub fn contains(text: &[u8], part: &[u8]) -> bool {
    part.is_empty() || text.windows(part.len()).any(|window| window == part)
}

/// A value is either one reference, or text with `{{ op://… }}` in it.
pub fn whole(text: &[u8]) -> Result<Vec<Piece<'_>>> {
    if text.starts_with(SCHEME.as_bytes()) {
        // A block scalar or a file leaves a line break at the end.
        return Ok(vec![Piece::Reference(text.trim_ascii_end())]);
    }
    embedded(text)
}

/// Splits text at each `{{ op://… }}`. Other braces are plain text.
pub fn embedded(text: &[u8]) -> Result<Vec<Piece<'_>>> {
    let find = |haystack: &[u8], needle: &[u8; 2]| haystack.windows(2).position(|window| window == needle);
    let mut pieces = Vec::new();
    let (mut plain_from, mut at) = (0, 0);
    while let Some(open) = find(&text[at..], b"{{").map(|offset| at + offset) {
        let inside = &text[open + 2..];
        at = open + 1;
        if inside.trim_ascii_start().starts_with(SCHEME.as_bytes()) {
            let length = find(inside, b"}}")
                .context("a reference after {{ is not closed by }}, or is built from another secret")?;
            pieces.extend([Piece::Text(&text[plain_from..open]), Piece::Reference(inside[..length].trim_ascii())]);
            plain_from = open + length + 4;
            at = plain_from;
        }
    }
    pieces.push(Piece::Text(&text[plain_from..]));
    Ok(pieces)
}
