//! Keeps values that may come from a Secret out of messages, which end up in the pod's status.

/// A shorter value is no secret, and hiding it would garble the message.
const SHORTEST: usize = 4;
/// A termination message holds the last 2 KiB of the log, and the variable's name must be in it.
const LONGEST_QUOTE: usize = 400;

/// Replaces each of the `values` in `words` by its variable's name.
pub fn redact<'a>(words: &str, values: impl Iterator<Item = (&'a str, &'a [u8])>) -> String {
    let mut pieces: Vec<(&str, String)> = Vec::new();
    for (name, value) in values {
        let value = String::from_utf8_lossy(value);
        // `words` have their white space folded.
        pieces.push((name, value.split_whitespace().collect::<Vec<_>>().join(" ")));
        pieces.extend(quotable_parts(&value).map(|part| (name, part.trim().to_owned())));
    }
    pieces.retain(|(_, piece)| piece.len() >= SHORTEST);
    pieces.sort_by_key(|(_, piece)| std::cmp::Reverse(piece.len()));

    let mut redacted = String::new();
    let mut rest = words;
    while let Some(next) = rest
        .chars()
        .next()
        .filter(|_| redacted.len() < LONGEST_QUOTE)
    {
        if let Some((name, piece)) = pieces.iter().find(|(_, piece)| rest.starts_with(piece)) {
            redacted.extend(["<", name, ">"]);
            rest = &rest[piece.len()..];
        } else {
            redacted.push(next);
            rest = &rest[next.len_utf8()..];
        }
    }
    redacted
}

/// `op` may quote a single name of a reference, or one line. Of a server's URL, only the login is private.
fn quotable_parts(value: &str) -> impl Iterator<Item = &str> {
    let private = match value.split_once("://") {
        Some(("http" | "https" | "socks5", rest)) => {
            rest.rsplit_once('@').map_or("", |(login, _)| login)
        }
        _ => value,
    };
    private.split(['/', ':', '?', '\n', '{', '}'])
}
