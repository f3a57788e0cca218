//! The syntax of `op inject`'s templates, which the setting `template.<name>` uses.
//!
//! ```text
//! password={{ op://shop/db/password }}       a reference in braces
//! user=op://shop/db/user                     a bare reference
//! host={{ op://${STAGE:-dev}/db/host }}      a reference with a variable
//! greeting={{ "{{ .Name }}" }}               quoted text, which comes out as it is
//! ```
//!
//! Any other use of `{{` is an error. Variables and rendered volumes have a more lenient syntax,
//! which is in [`crate::value`].

use crate::reference::SCHEME;

/// Why `op` would refuse a whole template.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum TemplateError {
    /// A `{{ … }}` holds neither a reference nor quoted text.
    OtherBraces,
    /// A reference in braces lacks its `}}`, or quoted text lacks its closing quote.
    Unclosed,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum TemplatePart<'a> {
    Text(&'a str),
    /// The text between the quotes of `{{ "…" }}`, before [`unquote`].
    Quoted(&'a str),
    /// A reference, bare or from braces, before [`with_variables`].
    Reference(&'a str),
}

/// Splits a template into its parts. The iterator ends after the first error.
pub fn pieces(template: &str) -> impl Iterator<Item = Result<TemplatePart<'_>, TemplateError>> {
    TemplateParser {
        template,
        rest: template,
    }
}

/// The references in a template, as written. The iterator ends after the first error.
pub fn references(template: &str) -> impl Iterator<Item = Result<&str, TemplateError>> {
    pieces(template).filter_map(|part| match part {
        Ok(TemplatePart::Reference(reference)) => Some(Ok(reference)),
        Ok(TemplatePart::Text(_) | TemplatePart::Quoted(_)) => None,
        Err(error) => Some(Err(error)),
    })
}

struct TemplateParser<'a> {
    template: &'a str,
    /// The end of `template` that has not been read yet.
    rest: &'a str,
}

impl<'a> Iterator for TemplateParser<'a> {
    type Item = Result<TemplatePart<'a>, TemplateError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.rest.is_empty() {
            return None;
        }
        let part = self.read_part();
        if part.is_err() {
            self.rest = "";
        }
        Some(part)
    }
}

impl<'a> TemplateParser<'a> {
    fn read_part(&mut self) -> Result<TemplatePart<'a>, TemplateError> {
        let text_length = self.plain_text_length();
        if text_length > 0 {
            return Ok(TemplatePart::Text(self.take(text_length)));
        }
        if self.skip("{{") {
            return self.read_braces();
        }
        let length = reference_length(self.rest, belongs_to_bare_reference);
        Ok(TemplatePart::Reference(self.take(length)))
    }

    /// The number of bytes before the next `{{` or bare reference, or else before the end.
    fn plain_text_length(&self) -> usize {
        let position = self.template.len() - self.rest.len();
        for (offset, _) in self.rest.match_indices(['{', 'o']) {
            let (before, after) = self.template.split_at(position + offset);
            if after.starts_with("{{") || starts_bare_reference(before, after) {
                return offset;
            }
        }
        self.rest.len()
    }

    /// Reads what follows a `{{`, up to and including its `}}`.
    fn read_braces(&mut self) -> Result<TemplatePart<'a>, TemplateError> {
        self.rest = self.rest.trim_start();
        if self.rest.starts_with(SCHEME) {
            let reference = self.take(reference_length(self.rest, |c| c != '}'));
            if !self.skip_closing_braces() {
                return Err(TemplateError::Unclosed);
            }
            return Ok(TemplatePart::Reference(reference.trim_end()));
        }

        if !self.skip("\"") {
            return Err(TemplateError::OtherBraces);
        }
        let length = closing_quote_offset(self.rest).ok_or(TemplateError::Unclosed)?;
        let quoted = self.take(length);
        self.skip("\"");
        if !self.skip_closing_braces() {
            return Err(TemplateError::OtherBraces);
        }
        Ok(TemplatePart::Quoted(quoted))
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    /// Moves past `expected` if that comes next, and returns whether it did.
    fn skip(&mut self, expected: &str) -> bool {
        let is_next = self.rest.starts_with(expected);
        if is_next {
            self.take(expected.len());
        }
        is_next
    }

    fn skip_closing_braces(&mut self) -> bool {
        self.rest = self.rest.trim_start();
        self.skip("}}")
    }
}

/// Whether a bare reference starts between the two texts. The end of another URL scheme, as in
/// `hadoop://`, is no reference.
fn starts_bare_reference(before: &str, after: &str) -> bool {
    after.starts_with(SCHEME)
        && !before.ends_with(|c: char| c.is_alphanumeric() || "-+\\.".contains(c))
}

fn belongs_to_bare_reference(c: char) -> bool {
    c.is_alphanumeric() || "-_./?=&$".contains(c)
}

/// The length of the reference that `text` starts with. It ends at the first character for which
/// `belongs` is false, but any character may stand inside `${…}` or `$(…)`. If such a variable is
/// not closed, the reference takes the rest of the text.
fn reference_length(text: &str, belongs: fn(char) -> bool) -> usize {
    let mut rest = &text[SCHEME.len()..];
    loop {
        if let Some(variable) = rest.strip_prefix("${") {
            rest = variable.split_once('}').map_or("", |(_, after)| after);
        } else if let Some(variable) = rest.strip_prefix("$(") {
            rest = variable.split_once(')').map_or("", |(_, after)| after);
        } else if let Some(after) = rest.strip_prefix(belongs) {
            rest = after;
        } else {
            return text.len() - rest.len();
        }
    }
}

/// The offset of the first quote that no backslash escapes.
fn closing_quote_offset(text: &str) -> Option<usize> {
    let mut characters = text.char_indices();
    while let Some((offset, c)) = characters.next() {
        if c == '"' {
            return Some(offset);
        }
        if c == '\\' {
            characters.next();
        }
    }
    None
}

/// The text that a [`TemplatePart::Quoted`] stands for. A quote inside it is written `\"`.
pub fn unquote(quoted: &str) -> String {
    quoted.replace("\\\"", "\"")
}

/// The names of the variables in `text`, which may be written `$A`, `${A}`, `${ A }` or
/// `${A:-default}`. `op` ignores the case of these names.
pub fn variables(text: &str) -> impl Iterator<Item = &str> {
    text.split('$')
        .skip(1)
        .map(variable_name)
        .filter(|name| !name.is_empty())
}

/// The name that follows a `$`. It is empty if there is none.
fn variable_name(after_dollar: &str) -> &str {
    let text = match after_dollar.strip_prefix('{') {
        Some(in_braces) => in_braces.trim_start(),
        None => after_dollar,
    };
    let (name, _) = split_after_name(text);
    name
}

/// Splits `text` after the letters, digits and underscores that it starts with.
fn split_after_name(text: &str) -> (&str, &str) {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    text.split_at(end.unwrap_or(text.len()))
}

/// Fills in the [`variables`] of a reference. A variable that has neither a value nor a default
/// becomes empty text.
pub fn with_variables<'v>(reference: &str, value_of: impl Fn(&str) -> Option<&'v [u8]>) -> String {
    let mut filled = String::new();
    let mut rest = reference;
    while let Some((before, after_dollar)) = rest.split_once('$') {
        // An unclosed `${` stays as it is, and so does all that follows it.
        let Some((variable, after)) = TemplateVariable::parse(after_dollar) else {
            break;
        };
        filled.push_str(before);
        match value_of(variable.name) {
            Some(value) => filled.push_str(&String::from_utf8_lossy(value)),
            None => filled.push_str(variable.default),
        }
        rest = after;
    }
    filled + rest
}

/// One use of a variable in a reference.
struct TemplateVariable<'a> {
    name: &'a str,
    /// The text that stands in if the variable is not set.
    default: &'a str,
}

impl<'a> TemplateVariable<'a> {
    /// Returns the variable and the text after it, or `None` if a `${` is not closed.
    fn parse(after_dollar: &'a str) -> Option<(Self, &'a str)> {
        let Some(in_braces) = after_dollar.strip_prefix('{') else {
            let (name, after) = split_after_name(after_dollar);
            // A `$` with no name after it stands for itself.
            let default = if name.is_empty() { "$" } else { "" };
            return Some((Self { name, default }, after));
        };
        let (inside, after) = in_braces.split_once('}')?;
        let (name, default) = inside.split_once(":-").unwrap_or((inside, ""));
        let variable = Self {
            name: name.trim(),
            default: default.trim(),
        };
        Some((variable, after))
    }
}

#[cfg(test)]
mod tests {
    use super::TemplatePart::{Quoted, Reference, Text};
    use super::{TemplateError, pieces, variables, with_variables};

    #[test]
    fn a_template_has_text_references_and_quoted_text() {
        let template = r#"hadoop://h op://v/i/f, {{ op://${A:-a b}/my item/f }}{{ "\"}}" }}"#;
        assert_eq!(
            pieces(template).collect::<Result<Vec<_>, _>>().unwrap(),
            [
                Text("hadoop://h "),
                Reference("op://v/i/f"),
                Text(", "),
                Reference("op://${A:-a b}/my item/f"),
                Quoted(r#"\"}}"#),
            ]
        );
    }

    #[test]
    fn nothing_follows_an_error() {
        for (template, error) in [
            ("{{ .Name }} op://v/i/f", TemplateError::OtherBraces),
            ("{{ \"a\" b }} op://v/i/f", TemplateError::OtherBraces),
            ("{{ \"a }} op://v/i/f", TemplateError::Unclosed),
            ("{{ op://v/i/f } op://v/i/f", TemplateError::Unclosed),
        ] {
            assert_eq!(
                pieces(template).collect::<Vec<_>>(),
                [Err(error)],
                "{template}"
            );
        }
    }

    #[test]
    fn a_variable_gives_its_value_its_default_or_nothing() {
        let text = "$A/${ A }/${B:-b}/$C/$/${D";
        assert_eq!(
            variables(text).collect::<Vec<_>>(),
            ["A", "A", "B", "C", "D"]
        );
        assert_eq!(
            with_variables(text, |name| (name == "A").then_some(b"a")),
            "a/a/b//$/${D"
        );
    }
}
