//! The templates of `op inject`. Variables are filled only inside references, and their names
//! ignore case. Any other `{{ … }}`, or a malformed bare reference, fails the whole file.

use crate::{Result, vault};

pub enum Piece {
    Text(String),
    Reference(String),
}

pub fn parse(template: &str) -> Result<Vec<Piece>> {
    let mut pieces = Vec::new();
    let mut rest = template;
    while let Some(first) = rest.chars().next() {
        let before = template[..template.len() - rest.len()].chars().next_back();
        let (piece, after) = if let Some(inside) = rest.strip_prefix("{{") {
            enclosed(inside.trim_start())?
        } else if rest.starts_with("op://")
            && !before.is_some_and(|c| c.is_alphanumeric() || "-+\\.".contains(c))
        {
            reference(rest, |c| c.is_ascii_alphanumeric() || "-?_./=&".contains(c))?
        } else {
            (Piece::Text(first.into()), &rest[first.len_utf8()..])
        };
        pieces.push(piece);
        rest = after;
    }
    Ok(pieces)
}

fn enclosed(inside: &str) -> Result<(Piece, &str)> {
    let (piece, after) = if let Some(quoted) = inside.strip_prefix('"') {
        let mut quotes = quoted.match_indices('"').map(|(at, _)| at);
        let end = quotes
            .find(|at| !quoted[..*at].ends_with('\\'))
            .ok_or("parsing error: unclosed string")?;
        (
            Piece::Text(quoted[..end].replace("\\\"", "\"")),
            &quoted[end + 1..],
        )
    } else if inside.starts_with("op://") {
        reference(inside, |c| c != '}')?
    } else {
        return Err(
            "parsing error: only secret references or quoted strings can be enclosed in {{ }}"
                .into(),
        );
    };
    Ok((
        piece,
        after
            .trim_start()
            .strip_prefix("}}")
            .ok_or("parsing error: expected }}")?,
    ))
}

/// Reads a reference from the start of `text`, as far as `belongs` allows.
fn reference(text: &str, belongs: fn(char) -> bool) -> Result<(Piece, &str)> {
    let mut filled = String::from("op://");
    let mut rest = &text[filled.len()..];
    while let Some(next) = rest.chars().next().filter(|c| *c == '$' || belongs(*c)) {
        rest = &rest[next.len_utf8()..];
        if next != '$' {
            filled.push(next);
        } else if let Some((inside, after)) =
            rest.strip_prefix('{').and_then(|rest| rest.split_once('}'))
        {
            let (name, default) = inside.split_once(":-").unwrap_or((inside, ""));
            filled += &look_up(name.trim()).unwrap_or(default.trim().into());
            rest = after;
        } else {
            let end = rest
                .find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                .unwrap_or(rest.len());
            filled += &if end == 0 {
                "$".into()
            } else {
                look_up(&rest[..end]).unwrap_or_default()
            };
            rest = &rest[end..];
        }
    }
    vault::parse(filled.trim_end())?;
    Ok((Piece::Reference(filled.trim_end().into()), rest))
}

fn look_up(wanted: &str) -> Option<String> {
    std::env::vars().find_map(|(name, value)| name.eq_ignore_ascii_case(wanted).then_some(value))
}
