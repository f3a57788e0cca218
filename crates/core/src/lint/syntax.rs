//! What `op` would refuse in a reference or a template. Each fault reads on from "… has", and ends in its remedy.

use op_contract::expansion;
use op_contract::reference::{self, ReferenceError, SCHEME};
use op_contract::template::{self, TemplateError};
use op_contract::value::{self, BracesError, Piece};

const ESCAPE: &str = r#"to keep other text, write it as {{ "{{ x }}" }}"#;

/// For a reference that `op-launch` fetches. Only the kubelet fills variables in it.
pub fn of_fetched(text: &str) -> Option<String> {
    if let Some(flaw) = reference::flaw(text) {
        return Some(flaw.to_string());
    }
    if let Some(name) = template::variables(text).next() {
        return Some(format!(
            "${name:.63} in a reference, which only templates fill; write $({name:.63})"
        ));
    }
    text.replace("$(", "")
        .contains('$')
        .then(|| ReferenceError::Malformed.to_string())
}

/// Whether a whole reference is followed by an option, a path or a pair, as agents append them to variables.
pub fn has_text_appended(value: &str) -> bool {
    let Some(rest) = value.strip_prefix(SCHEME) else {
        return false;
    };
    // A name may have a hyphen between spaces.
    let starts_option = |after: &[u8]| matches!(after, [b' ', b'-', next, ..] if *next != b' ');
    let mut bytes = rest.bytes().enumerate();
    let end = bytes.position(|(at, byte)| {
        matches!(byte, b':' | b',' | b';') || starts_option(&rest.as_bytes()[at..])
    });
    end.map(|end| &value[..SCHEME.len() + end])
        .is_some_and(|start| !start.contains('$') && reference::flaw(start).is_none())
}

/// For an env value in which each reference follows `{{`.
pub fn of_braced(text: &str) -> Option<String> {
    match value::embedded(text.as_bytes()) {
        Ok(pieces) => pieces
            .iter()
            .filter_map(Piece::reference)
            .find_map(|reference| of_fetched(&String::from_utf8_lossy(reference))),
        Err(BracesError::Unclosed(_)) => Some(ReferenceError::Malformed.to_string()),
        Err(unknown_filter) => Some(unknown_filter.to_string()),
    }
}

pub fn of_template(text: &str) -> Option<String> {
    template::references(text).find_map(|found| match found {
        Err(TemplateError::OtherBraces) => Some(format!(
            "a {{{{ }}}} that is no reference, which op refuses; {ESCAPE}"
        )),
        Err(TemplateError::Unclosed) => Some(format!(
            "a {{{{ that is not closed, which op refuses; {ESCAPE}"
        )),
        Ok(reference) => match expansion::variables(reference).next() {
            Some(name) => Some(format!(
                "$({name:.63}) in a reference, which op does not fill; write ${{{name:.63}}}"
            )),
            None if reference.contains('|') => {
                Some("a filter, which templates lack; use a rendered volume".into())
            }
            None => reference::flaw(reference).map(|flaw| flaw.to_string()),
        },
    })
}

/// For `env-from-item` and `files-from-item`.
pub fn of_item(text: &str) -> Option<String> {
    let name = template::variables(text).next()?;
    Some(format!(
        "${name:.63} in an item's name, which is not filled; write $({name:.63})"
    ))
}
