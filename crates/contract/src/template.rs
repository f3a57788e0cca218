//! The syntax of `op inject`'s templates.

use crate::reference::SCHEME;

/// What makes `op` refuse a whole template.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum TemplateError {
    /// A `{{ … }}` that holds neither a reference nor quoted text.
    OtherBraces,
    Unclosed,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum TemplatePart<'a> {
    Text(&'a str),
    /// What `{{ "…" }}` holds. See [`unquote`].
    Quoted(&'a str),
    /// Enclosed or bare, as written. See [`with_variables`].
    Reference(&'a str),
}

/// Nothing follows an error.
pub fn pieces(template: &str) -> impl Iterator<Item = Result<TemplatePart<'_>, TemplateError>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let rest = Some(&template[at..]).filter(|rest| !rest.is_empty())?;
        let is_special = |offset: &usize| {
            rest[*offset..].starts_with("{{") || starts_bare(template, at + offset)
        };
        let found = match rest
            .match_indices(['{', 'o'])
            .map(|(offset, _)| offset)
            .find(is_special)
        {
            Some(0) if rest.starts_with("{{") => enclosed(rest[2..].trim_start()),
            Some(0) => {
                let (reference, after) =
                    take_reference(rest, |c| c.is_alphanumeric() || "-_./?=&$".contains(c));
                Ok((TemplatePart::Reference(reference), after))
            }
            end => {
                let (text, after) = rest.split_at(end.unwrap_or(rest.len()));
                Ok((TemplatePart::Text(text), after))
            }
        };
        at = template.len() - found.map_or(0, |(_, after)| after.len());
        Some(found.map(|(piece, _)| piece))
    })
}

/// The references, as written. Nothing follows an error.
pub fn references(template: &str) -> impl Iterator<Item = Result<&str, TemplateError>> {
    pieces(template).filter_map(|piece| match piece {
        Ok(TemplatePart::Reference(reference)) => Some(Ok(reference)),
        Ok(TemplatePart::Text(_) | TemplatePart::Quoted(_)) => None,
        Err(stray) => Some(Err(stray)),
    })
}

fn starts_bare(template: &str, at: usize) -> bool {
    let (before, rest) = template.split_at(at);
    rest.starts_with(SCHEME)
        && !before.ends_with(|c: char| c.is_alphanumeric() || "-+\\.".contains(c))
}

/// Reads what follows `{{`. Gives it, and the text after `}}`.
fn enclosed(inside: &str) -> Result<(TemplatePart<'_>, &str), TemplateError> {
    let (piece, after, stray) = if inside.starts_with(SCHEME) {
        let (reference, after) = take_reference(inside, |c| c != '}');
        (
            TemplatePart::Reference(reference.trim_end()),
            after,
            TemplateError::Unclosed,
        )
    } else {
        let quoted = inside.strip_prefix('"').ok_or(TemplateError::OtherBraces)?;
        let after = after_closing_quote(quoted).ok_or(TemplateError::Unclosed)?;
        (
            TemplatePart::Quoted(&quoted[..quoted.len() - after.len() - 1]),
            after,
            TemplateError::OtherBraces,
        )
    };
    Ok((piece, after.trim_start().strip_prefix("}}").ok_or(stray)?))
}

/// A quote inside quoted text is written `\"`.
pub fn unquote(quoted: &str) -> String {
    quoted.replace("\\\"", "\"")
}

fn after_closing_quote(text: &str) -> Option<&str> {
    let mut characters = text.chars();
    while characters.find(|c| matches!(c, '"' | '\\'))? == '\\' {
        characters.next();
    }
    Some(characters.as_str())
}

/// Splits `text` after the reference that it starts with. A `${…}` or `$(…)` belongs to it, whatever it holds.
fn take_reference(text: &str, belongs: fn(char) -> bool) -> (&str, &str) {
    let mut rest = &text[SCHEME.len()..];
    loop {
        if let Some(variable) = rest.strip_prefix("${") {
            rest = variable.split_once('}').map_or("", |(_, after)| after);
        } else if let Some(variable) = rest.strip_prefix("$(") {
            rest = variable.split_once(')').map_or("", |(_, after)| after);
        } else if let Some(after) = rest.strip_prefix(belongs) {
            rest = after;
        } else {
            return text.split_at(text.len() - rest.len());
        }
    }
}

/// The names in `$A`, `${A}`, `${ A }` and `${A:-default}`. `op` ignores their case.
pub fn variables(text: &str) -> impl Iterator<Item = &str> {
    text.split('$').skip(1).filter_map(|mention| {
        let start = mention.strip_prefix('{').map_or(mention, str::trim_start);
        start
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .next()
            .filter(|name| !name.is_empty())
    })
}

/// Fills in those variables. One that has neither a value nor a default gives nothing.
pub fn with_variables<'v>(reference: &str, value_of: impl Fn(&str) -> Option<&'v [u8]>) -> String {
    let (mut filled, mut rest) = (String::new(), reference);
    while let Some((before, mention)) = rest.split_once('$') {
        filled.push_str(before);
        let (name, default, after) = if let Some(braced) = mention.strip_prefix('{') {
            let Some((inside, after)) = braced.split_once('}') else {
                return filled + "$" + mention;
            };
            let (name, default) = inside.split_once(":-").unwrap_or((inside, ""));
            (name.trim(), default.trim(), after)
        } else {
            let end = mention
                .find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                .unwrap_or(mention.len());
            (
                &mention[..end],
                if end == 0 { "$" } else { "" },
                &mention[end..],
            )
        };
        filled.push_str(&value_of(name).map_or(default.into(), String::from_utf8_lossy));
        rest = after;
    }
    filled + rest
}
