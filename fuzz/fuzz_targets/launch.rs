//! The parsers of `op-launch`. The input is also read as lines of `NAME=value`, and as arguments.
#![no_main]

use op_contract::document::{self, Document};
use op_contract::environment::{Environment, Variables};
use op_contract::layout::{LAYOUT_VARIABLE};
use op_contract::reference::{SCHEME};
use op_contract::saved::Saved;
use op_contract::value::Piece;

/// The pieces stand in `text` in their order, with nothing between them but braces and white space.
fn assert_cut_from(mut text: &[u8], pieces: &[Piece<'_>]) {
    let is_padding = |byte: &u8| b"{}".contains(byte) || byte.is_ascii_whitespace();
    for piece in pieces {
        // A filter's name is in no piece.
        let (Piece::Text(bytes) | Piece::Reference(bytes)) = piece else {
            return;
        };
        assert!(matches!(piece, Piece::Text(_)) || bytes.starts_with(SCHEME.as_bytes()));
        while !text.starts_with(bytes) {
            assert!(is_padding(&text[0]));
            text = &text[1..];
        }
        text = &text[bytes.len()..];
    }
    assert!(text.iter().all(is_padding));
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(saved) = Saved::decode(bytes) {
        assert_eq!(Saved::decode(&saved.encode()).unwrap(), saved);
    }
    if let Ok(Document::Pieces(pieces)) = document::read(bytes) {
        assert_cut_from(bytes, &pieces);
    }
    let lines: Vec<Vec<u8>> = bytes
        .split(|byte| *byte == b'\n')
        .map(<[u8]>::to_vec)
        .collect();
    let entry = |line: &Vec<u8>| {
        line.iter()
            .position(|byte| *byte == b'=')
            .map(|at| (line[..at].to_vec(), line[at + 1..].to_vec()))
    };
    let variables: Variables = lines.iter().filter_map(entry).collect();
    let Ok(environment) = Environment::read(&variables) else {
        return;
    };
    for (name, text) in &variables {
        match environment.secrets.get(&name[..]) {
            Some(pieces) => assert_cut_from(text, pieces),
            None => {
                assert!(!text.starts_with(SCHEME.as_bytes()) || name == LAYOUT_VARIABLE.as_bytes())
            }
        }
    }
    for (index, pieces) in environment.arguments(&lines) {
        assert_cut_from(&lines[index], &pieces);
    }
});
