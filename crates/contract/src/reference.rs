//! The syntax of secret references, which is `op://vault/item/[section/]field[?query]`.

use std::fmt;

/// Every reference starts with this.
pub const SCHEME: &str = "op://";

/// The values that `?attribute=` may have.
pub const ATTRIBUTES: [&str; 9] = [
    "otp", "totp", "type", "value", "id", "purpose", "content", "size", "name",
];

/// A reference, split into its parts. It may be malformed; [`flaw`] checks that.
pub struct Reference<'a> {
    /// The text between `op://` and the query.
    path: &'a str,
    query: Option<&'a str>,
}

impl<'a> Reference<'a> {
    /// Returns `None` only if `text` does not start with `op://`.
    pub fn split(text: &'a str) -> Option<Self> {
        let rest = text.strip_prefix(SCHEME)?;
        Some(match rest.split_once('?') {
            Some((path, query)) => Self {
                path,
                query: Some(query),
            },
            None => Self {
                path: rest,
                query: None,
            },
        })
    }

    pub fn vault(&self) -> &'a str {
        self.segments().next().unwrap_or_default()
    }

    pub fn item(&self) -> &'a str {
        self.segments().nth(1).unwrap_or_default()
    }

    /// The name of the section, if the reference has one, and then the name of the field.
    pub fn field(&self) -> impl Iterator<Item = &'a str> {
        self.segments().skip(2)
    }

    /// All that follows the item, with any section and query.
    pub fn after_item(&self) -> String {
        let field = self.field().collect::<Vec<_>>().join("/");
        match self.query {
            Some(query) => format!("{field}?{query}"),
            None => field,
        }
    }

    /// The value of the first query parameter whose key is one of `keys`.
    pub fn query_value(&self, keys: &[&str]) -> Option<&'a str> {
        self.parameters()
            .filter_map(|parameter| parameter.split_once('='))
            .find(|(key, _)| keys.contains(key))
            .map(|(_, value)| value)
    }

    /// The value of `?attribute=`, in lower case.
    pub fn attribute(&self) -> Option<String> {
        self.query_value(&["attribute", "attr"])
            .map(str::to_ascii_lowercase)
    }

    /// Whether the reference asks for the current code of a one-time password.
    pub fn asks_for_one_time_code(&self) -> bool {
        matches!(self.attribute().as_deref(), Some("otp" | "totp"))
    }

    fn segments(&self) -> impl Iterator<Item = &'a str> {
        self.path.split('/')
    }

    /// Each `key=value` of the query.
    fn parameters(&self) -> impl Iterator<Item = &'a str> {
        self.query.into_iter().flat_map(|query| query.split('&'))
    }

    fn is_well_formed(&self) -> bool {
        // The kubelet fills in `$(VAR)`, and `op` fills in `$VAR` and `${VAR:-default}`. One
        // variable may hold several segments.
        let has_variable = self.path.contains('$');
        let min_segments = if has_variable { 1 } else { 3 };
        (min_segments..=4).contains(&self.segments().count())
            && self.segments().all(|name| is_name(name, has_variable))
            && self.parameters().all(has_key_and_value)
    }
}

/// A character that is not ASCII passes here, so that [`flaw`] can give it a message of its own.
fn is_name(name: &str, may_have_variable: bool) -> bool {
    !name.trim_ascii().is_empty()
        && name.bytes().all(|byte| match byte {
            b'-' | b'_' | b'.' | b' ' => true,
            b'$' | b'(' | b')' | b'{' | b'}' | b':' => may_have_variable,
            _ => byte.is_ascii_alphanumeric() || !byte.is_ascii(),
        })
}

fn has_key_and_value(parameter: &str) -> bool {
    parameter
        .split_once('=')
        .is_some_and(|(key, value)| !key.is_empty() && !value.is_empty())
}

fn is_known_parameter(parameter: &str) -> bool {
    // The value of a variable is not known yet, so it may be right.
    if parameter.contains('$') {
        return true;
    }
    match parameter.split_once('=') {
        Some(("attribute" | "attr", name)) => ATTRIBUTES
            .iter()
            .any(|known| known.eq_ignore_ascii_case(name)),
        Some(("ssh-format", "openssh")) => true,
        _ => false,
    }
}

/// Why `op` would refuse `text` as a reference, or `None` if `op` should accept it. Any part of the
/// reference may use a variable.
pub fn flaw(text: &str) -> Option<ReferenceError> {
    let Some(reference) = Reference::split(text) else {
        return Some(ReferenceError::Malformed);
    };
    if !reference.is_well_formed() {
        Some(ReferenceError::Malformed)
    } else if !reference.path.is_ascii() {
        Some(ReferenceError::NotAscii)
    } else if !reference.parameters().all(is_known_parameter) {
        Some(ReferenceError::UnknownQuery)
    } else {
        None
    }
}

/// Why `op` would refuse a reference.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ReferenceError {
    Malformed,
    NotAscii,
    UnknownQuery,
}

impl ReferenceError {
    /// What the text has, in words that can follow "it has".
    pub fn what(self) -> &'static str {
        match self {
            Self::Malformed => "a malformed reference",
            Self::NotAscii => "a name in a reference that is not ASCII, which op refuses",
            Self::UnknownQuery => "an unknown query",
        }
    }

    pub fn remedy(self) -> String {
        match self {
            Self::Malformed => {
                "use op://vault/item/[section/]field, with ids for unusual names".into()
            }
            Self::NotAscii => "use its id".into(),
            Self::UnknownQuery => format!(
                "use ?ssh-format=openssh or ?attribute={}",
                ATTRIBUTES.join("|")
            ),
        }
    }
}

impl fmt::Display for ReferenceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; {}", self.what(), self.remedy())
    }
}

/// Whether `text` was probably meant as a reference. That includes near misses such as `OP://…`,
/// `op:/…`, `op//…`, and a reference in quotes.
pub fn looks_intended(text: &str) -> bool {
    let unquoted = text.trim_start_matches([' ', '\n', '\t', '"', '\'']);
    let Some(start) = unquoted.get(..4) else {
        return false;
    };
    start.eq_ignore_ascii_case("op:/") || start.eq_ignore_ascii_case("op//")
}

/// Finds each `op://` inside a longer value, and returns the text before it and the text from there
/// on. An `op://` at the very start does not count, nor does the end of a word, as in `hadoop://`.
pub fn embedded(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.match_indices(SCHEME)
        .map(|(offset, _)| text.split_at(offset))
        .filter(|(before, _)| before.ends_with(|c: char| !c.is_alphanumeric()))
}
