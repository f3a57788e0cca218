//! Keeps values that may come from a Secret out of messages, which end up in the pod's status.

use std::cmp::Reverse;

/// A shorter value is no secret, and hiding it would garble the message.
const MIN_HIDDEN_BYTES: usize = 4;
/// About this much of `op`'s message is quoted. A termination message is short, and the name of the
/// variable at fault must fit in it too.
const MAX_QUOTE_BYTES: usize = 400;

/// The name to show, and the value that it hides.
pub type PrivateValue<'a> = (&'a str, &'a [u8]);

/// Replaces each private value in `text` by `<its name>`, and cuts the result to a limit. `text`
/// must have its white space folded, as by [`fold_white_space`].
pub fn redact(text: &str, private: &[PrivateValue<'_>]) -> String {
    let forms = revealing_forms(private);
    let mut redacted = String::new();
    let mut rest = text;
    while let Some(next) = rest.chars().next()
        && redacted.len() < MAX_QUOTE_BYTES
    {
        if let Some((name, form)) = forms.iter().find(|(_, form)| rest.starts_with(form)) {
            redacted.extend(["<", name, ">"]);
            rest = &rest[form.len()..];
        } else {
            redacted.push(next);
            rest = &rest[next.len_utf8()..];
        }
    }
    redacted
}

/// Replaces each run of white space by one space.
pub fn fold_white_space(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Each text by which a message could give a value away, with the value's name. The longest text
/// comes first, so that a whole value is matched before a part of it.
fn revealing_forms<'a>(private: &[PrivateValue<'a>]) -> Vec<(&'a str, String)> {
    let mut forms = Vec::new();
    for (name, value) in private {
        let value = String::from_utf8_lossy(value);
        forms.push((*name, fold_white_space(&value)));
        forms.extend(revealing_parts(&value).map(|part| (*name, fold_white_space(part))));
    }
    forms.retain(|(_, form)| form.len() >= MIN_HIDDEN_BYTES);
    forms.sort_by_key(|(_, form)| Reverse(form.len()));
    forms
}

/// `op` may quote one vault, item or field name out of a reference, one reference out of its `{{ }}`, or one line. In the URL of a server, only
/// the user and the password are private.
fn revealing_parts(value: &str) -> impl Iterator<Item = &str> {
    let private = match value.split_once("://") {
        Some(("http" | "https" | "socks5", rest)) => {
            rest.rsplit_once('@').map_or("", |(login, _)| login)
        }
        _ => value,
    };
    private.split(['/', ':', '?', '\n', '{', '}'])
}

#[cfg(test)]
mod tests {
    use super::redact;

    #[test]
    fn a_name_is_hidden_whatever_white_space_it_has() {
        for reference in [
            "op://my vault/i/f",
            "op://my  vault/i/f",
            "op://my\tvault/i/f",
        ] {
            let private = [("REF", reference.as_bytes())];
            let redacted = redact("\"my vault\" isn't a vault", &private);
            assert_eq!(redacted, "\"<REF>\" isn't a vault", "{reference}");
        }
    }
}
