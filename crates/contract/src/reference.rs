//! The syntax of secret references.

/// Every reference starts with this.
pub const SCHEME: &str = "op://";

/// What `?attribute=` may ask for.
pub const ATTRIBUTES: [&str; 8] = [
    "otp", "type", "value", "id", "purpose", "content", "size", "name",
];

/// `op://vault/item/[section/]field[?query]`, cut into its parts.
pub struct Reference<'a> {
    path: &'a str,
    query: Option<&'a str>,
}

/// Why `op` would refuse a reference.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ReferenceError {
    Malformed,
    NotAscii,
    UnknownQuery,
}

impl<'a> Reference<'a> {
    /// `None` only if `text` does not start with `op://`.
    pub fn split(text: &'a str) -> Option<Self> {
        let rest = text.strip_prefix(SCHEME)?;
        let (path, query) = rest
            .split_once('?')
            .map_or((rest, None), |(path, query)| (path, Some(query)));
        Some(Self { path, query })
    }

    pub fn vault(&self) -> &'a str {
        self.parts().next().unwrap_or_default()
    }

    pub fn item(&self) -> &'a str {
        self.parts().nth(1).unwrap_or_default()
    }

    /// The field, after its section if it names one.
    pub fn field(&self) -> impl Iterator<Item = &'a str> {
        self.parts().skip(2)
    }

    /// The value of the first of `keys` that the query has.
    pub fn asks(&self, keys: &[&str]) -> Option<&'a str> {
        let mut pairs = self
            .query?
            .split('&')
            .filter_map(|pair| pair.split_once('='));
        pairs
            .find(|(key, _)| keys.contains(key))
            .map(|(_, value)| value)
    }

    fn parts(&self) -> std::str::Split<'a, char> {
        self.path.split('/')
    }

    fn is_well_formed(&self) -> bool {
        // The kubelet fills in `$(VAR)`, and `op` fills in `$VAR` and `${VAR:-default}`. Each may hold several parts.
        let has_variable = self.path.contains('$');
        let in_name = |byte: u8| {
            byte.is_ascii_alphanumeric()
                || !byte.is_ascii()
                || matches!(byte, b'-' | b'_' | b'.' | b' ')
                || (has_variable && b"$(){}:".contains(&byte))
        };
        let is_pair = |pair: &str| {
            pair.split_once('=')
                .is_some_and(|(key, value)| !key.is_empty() && !value.is_empty())
        };
        let fewest_parts = if has_variable { 1 } else { 3 };
        (fewest_parts..=4).contains(&self.parts().count())
            && self
                .parts()
                .all(|part| !part.trim_ascii().is_empty() && part.bytes().all(in_name))
            && self.query.is_none_or(|query| query.split('&').all(is_pair))
    }
}

/// `None` if `op` should accept `text`. A variable may stand in any part.
pub fn flaw(text: &str) -> Option<ReferenceError> {
    let Some(reference) = Reference::split(text).filter(Reference::is_well_formed) else {
        return Some(ReferenceError::Malformed);
    };
    if !reference.path.is_ascii() {
        return Some(ReferenceError::NotAscii);
    }
    let is_known = |pair: &str| match pair.split_once('=') {
        _ if pair.contains('$') => true,
        Some(("attribute" | "attr", name)) => ATTRIBUTES
            .iter()
            .any(|known| known.eq_ignore_ascii_case(name)),
        other => other == Some(("ssh-format", "openssh")),
    };
    reference
        .query
        .is_some_and(|query| !query.split('&').all(is_known))
        .then_some(ReferenceError::UnknownQuery)
}

impl std::fmt::Display for ReferenceError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Malformed => {
                f.write_str("a malformed reference; use op://vault/item/[section/]field, with ids for unusual names")
            }
            Self::NotAscii => f.write_str("a name in a reference that is not ASCII, which op refuses; use its id"),
            Self::UnknownQuery => {
                write!(f, "an unknown query; use ?ssh-format=openssh or ?attribute={}", ATTRIBUTES.join("|"))
            }
        }
    }
}

/// Whether `text` was probably meant as a reference: `OP://…`, `op:/…`, or one in quotes.
pub fn looks_intended(text: &str) -> bool {
    let start = text
        .trim_start_matches([' ', '\n', '\t', '"', '\''])
        .get(..4);
    start.is_some_and(|start| {
        start.eq_ignore_ascii_case("op:/") || start.eq_ignore_ascii_case("op//")
    })
}

/// A longer value, split where each reference in it starts. `hadoop://` is none.
pub fn embedded(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.match_indices(SCHEME)
        .map(|(at, _)| text.split_at(at))
        .filter(|(before, _)| {
            before
                .chars()
                .next_back()
                .is_some_and(|c| !c.is_alphanumeric())
        })
}
