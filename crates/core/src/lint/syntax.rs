//! Finds what is wrong with the references in one text, such as an env value or a template.
//!
//! A variable's name is cut to 63 characters in each message, because the pod's author chose it.

use std::fmt::Display;

use op_contract::diagnostic::{Code, Diagnostic};
use op_contract::expansion;
use op_contract::reference::{self, ReferenceError, SCHEME};
use op_contract::template::{self, TemplateError};
use op_contract::value::{self, BracesError, Piece};

use crate::codes;
use crate::settings::Mode;

const ESCAPE_BRACES: &str = r#"to keep other text, write it as {{ "{{ x }}" }}"#;
const USE_BRACES: &str = "that needs mode isolated and the form {{ op://... }}";

/// What is wrong with a text, before the caller has said which text that is.
pub struct TextProblem {
    code: Code,
    /// The cause without its subject, such as "has a malformed reference".
    predicate: String,
    remedy: Option<String>,
}

impl TextProblem {
    pub fn new(code: Code, predicate: impl Display, remedy: impl Display) -> Self {
        Self {
            code,
            predicate: predicate.to_string(),
            remedy: Some(remedy.to_string()),
        }
    }

    pub fn malformed(predicate: impl Display, remedy: impl Display) -> Self {
        Self::new(codes::MALFORMED_REFERENCE, predicate, remedy)
    }

    /// For a parser's error, whose text includes its remedy.
    pub fn unparsable(predicate: impl Display) -> Self {
        Self {
            code: codes::MALFORMED_REFERENCE,
            predicate: predicate.to_string(),
            remedy: None,
        }
    }

    /// `subject` names the text, as `env "DB_PASSWORD"` does.
    pub fn into_diagnostic(self, subject: impl Display) -> Diagnostic {
        let mut diagnostic =
            Diagnostic::new(self.code, format_args!("{subject} {}", self.predicate));
        diagnostic.remedy = self.remedy;
        diagnostic
    }
}

impl From<ReferenceError> for TextProblem {
    fn from(error: ReferenceError) -> Self {
        Self::unparsable(format_args!("has {error}"))
    }
}

/// Whether the value is a reference, or has one inside other text.
pub fn holds_reference(value: &str) -> bool {
    value.starts_with(SCHEME)
        || (value.contains(SCHEME) && reference::embedded(value).next().is_some())
}

/// The value itself if it is a reference, or else the references that it has in braces.
pub fn references_in(text: &str) -> Vec<String> {
    if text.starts_with(SCHEME) {
        return vec![text.into()];
    }
    let pieces = value::embedded(text.as_bytes()).unwrap_or_default();
    pieces
        .iter()
        .filter_map(Piece::reference)
        .map(|bytes| String::from_utf8_lossy(bytes).into())
        .collect()
}

/// Checks the value of a variable in a container that is injected in `mode`.
pub fn check_env_value(value: &str, mode: Mode) -> Option<TextProblem> {
    if mode != Mode::Files && has_text_appended(value) {
        let predicate = "has text after its reference";
        return Some(TextProblem::malformed(predicate, USE_BRACES));
    }
    if reference::looks_intended(value) {
        return match mode {
            Mode::Run => reference::flaw(value).map(TextProblem::from),
            // `op-launch` drops the line break that a YAML block scalar leaves.
            Mode::Isolated => check_fetched_reference(value.trim_ascii_end()),
            Mode::Files => Some(TextProblem::new(
                codes::UNRESOLVED_REFERENCE,
                "is a reference, which mode files does not resolve",
                "use mode isolated",
            )),
        };
    }
    if !holds_reference(value) {
        return None;
    }
    if mode == Mode::Isolated && is_each_reference_in_braces(value) {
        return check_references_in_braces(value);
    }
    Some(TextProblem::new(
        codes::UNRESOLVED_REFERENCE,
        "has a reference inside other text",
        USE_BRACES,
    ))
}

/// Checks a reference that the fetch resolves. The kubelet fills `$(VAR)` in such a reference, and
/// nothing fills `$VAR` or `${VAR}`.
pub fn check_fetched_reference(text: &str) -> Option<TextProblem> {
    if let Some(error) = reference::flaw(text) {
        return Some(error.into());
    }
    if let Some(name) = template::variables(text).next() {
        return Some(TextProblem::malformed(
            format_args!("has ${name:.63} in a reference, which only templates fill"),
            format_args!("write $({name:.63})"),
        ));
    }
    let has_stray_dollar = text.replace("$(", "").contains('$');
    has_stray_dollar.then(|| ReferenceError::Malformed.into())
}

/// Checks the text of a `template.<name>` setting, which `op inject` renders.
pub fn check_template(text: &str) -> Option<TextProblem> {
    template::references(text).find_map(|found| match found {
        Ok(reference) => check_reference_in_template(reference),
        Err(TemplateError::OtherBraces) => Some(TextProblem::malformed(
            "has a {{ }} that is no reference, which op refuses",
            ESCAPE_BRACES,
        )),
        Err(TemplateError::Unclosed) => Some(TextProblem::malformed(
            "has a {{ that is not closed, which op refuses",
            ESCAPE_BRACES,
        )),
    })
}

/// Checks one item of `env-from-item` or `files-from-item`.
pub fn check_item(text: &str) -> Option<TextProblem> {
    let name = template::variables(text).next()?;
    Some(TextProblem::malformed(
        format_args!("has ${name:.63} in an item's name, which is not filled"),
        format_args!("write $({name:.63})"),
    ))
}

/// Whether a valid reference is followed by an option, a path or a `key=value` pair. Monitoring
/// agents' webhooks append such text to variables like `JAVA_TOOL_OPTIONS`.
fn has_text_appended(value: &str) -> bool {
    let Some(path) = value.strip_prefix(SCHEME) else {
        return false;
    };
    let path = path.as_bytes();
    let Some(path_length) = (0..path.len()).find(|at| starts_appended_text(&path[*at..])) else {
        return false;
    };
    let reference = &value[..SCHEME.len() + path_length];
    !reference.contains('$') && reference::flaw(reference).is_none()
}

fn starts_appended_text(text: &[u8]) -> bool {
    match text {
        [b':' | b',' | b';', ..] => true,
        // An item's name may have a hyphen between two spaces, which is not an option.
        [b' ', b'-', next, ..] => *next != b' ',
        _ => false,
    }
}

fn is_each_reference_in_braces(value: &str) -> bool {
    reference::embedded(value).all(|(text_before, _)| text_before.trim_end().ends_with("{{"))
}

fn check_references_in_braces(value: &str) -> Option<TextProblem> {
    match value::embedded(value.as_bytes()) {
        Ok(pieces) => pieces
            .iter()
            .filter_map(Piece::reference)
            .find_map(|reference| check_fetched_reference(&String::from_utf8_lossy(reference))),
        Err(BracesError::Unclosed(_)) => Some(ReferenceError::Malformed.into()),
        Err(bad_filter) => Some(TextProblem::unparsable(format_args!("has {bad_filter}"))),
    }
}

fn check_reference_in_template(reference: &str) -> Option<TextProblem> {
    if let Some(name) = expansion::variables(reference).next() {
        return Some(TextProblem::malformed(
            format_args!("has $({name:.63}) in a reference, which op does not fill"),
            format_args!("write ${{{name:.63}}}"),
        ));
    }
    if reference.contains('|') {
        return Some(TextProblem::malformed(
            "has a filter, which templates lack",
            "use a rendered volume",
        ));
    }
    reference::flaw(reference).map(TextProblem::from)
}
