//! Recognises a container that calls `op` by itself, and so may be given references on purpose.

use crate::observe::ObservedContainer;

/// Whether the container's command calls `op read`, `op inject`, or an `op run` that is not ours.
pub fn resolves_references_itself(observed: &ObservedContainer<'_>) -> bool {
    let words: Vec<&str> = observed
        .container
        .argv()
        .flat_map(str::split_whitespace)
        .collect();
    words.windows(2).any(|pair| {
        let is_resolving = match pair[1] {
            "read" | "inject" => true,
            "run" => observed.wrapper.is_none(),
            _ => false,
        };
        is_resolving && is_op(pair[0])
    })
}

/// Whether a word of a script names the program `op`, as `/usr/bin/op` and `X=$(op` do.
fn is_op(word: &str) -> bool {
    word.rsplit(['/', '(', '`']).next() == Some("op")
}
