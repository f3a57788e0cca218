//! Fuzzes the parsers of `op-launch`. The input is read as saved values, as a file to render, as
//! lines of `NAME=value`, and as arguments.
#![no_main]

use op_contract::document::{self, Document};
use op_contract::environment::{Environment, Variables};
use op_contract::layout::LAYOUT_VARIABLE;
use op_contract::reference::SCHEME;
use op_contract::saved::SavedValues;
use op_contract::value::Piece;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(saved) = SavedValues::decode(bytes) {
        assert_eq!(SavedValues::decode(&saved.encode()).unwrap(), saved);
    }
    if let Ok(Document::Pieces(pieces)) = document::read(bytes) {
        assert_cut_from(bytes, &pieces);
    }
    check_environment(bytes);
});

fn check_environment(bytes: &[u8]) {
    let lines: Vec<Vec<u8>> = bytes
        .split(|byte| *byte == b'\n')
        .map(<[u8]>::to_vec)
        .collect();
    let mut variables = Variables::new();
    for line in &lines {
        if let Some(equals) = line.iter().position(|byte| *byte == b'=') {
            variables.insert(line[..equals].to_vec(), line[equals + 1..].to_vec());
        }
    }
    let Ok(environment) = Environment::read(&variables) else {
        return;
    };
    for (name, text) in &variables {
        if let Some(pieces) = environment.secrets.get(&name[..]) {
            assert_cut_from(text, pieces);
        } else if name != LAYOUT_VARIABLE.as_bytes() {
            assert!(
                !text.starts_with(SCHEME.as_bytes()),
                "a reference is missed"
            );
        }
    }
    for (index, pieces) in environment.arguments(&lines) {
        assert_cut_from(&lines[index], &pieces);
    }
}

/// The pieces must stand in `text` in their order, with only braces and white space between them.
fn assert_cut_from(mut text: &[u8], pieces: &[Piece<'_>]) {
    for piece in pieces {
        // No piece holds the text of a filter or the quotes around it, so the check ends there.
        let (Piece::Text(bytes) | Piece::Reference(bytes)) = piece else {
            return;
        };
        assert!(matches!(piece, Piece::Text(_)) || bytes.starts_with(SCHEME.as_bytes()));
        while !text.starts_with(bytes) {
            assert!(is_padding(text[0]));
            text = &text[1..];
        }
        text = &text[bytes.len()..];
    }
    assert!(text.iter().copied().all(is_padding));
}

fn is_padding(byte: u8) -> bool {
    b"{}".contains(&byte) || byte.is_ascii_whitespace()
}
