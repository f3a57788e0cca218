//! Finds patterns with which one namespace would get what `{namespace}` sets aside for another.
//!
//! Whoever may create a namespace chooses its name. So where a rule's `namespaces` have a wildcard,
//! the placeholder may stand for any name.

use std::collections::BTreeMap;

use super::rule::{NAMESPACE_PLACEHOLDER, Rule};
use crate::diagnostic::Quoted;
use crate::wildcard;

const OR_LIST: &str = "or list the namespaces without a wildcard";
const USE_A_SEPARATOR: &str = "put a dot, an underscore or a space next to {namespace}";

/// The field `vaults` or `items` of a rule.
pub type Field = fn(&Rule) -> &[String];

/// The rule that has a flaw, and the flaw.
pub type Flaw<'a> = (&'a Rule, String);

/// One pattern that has the placeholder.
#[derive(Clone, Copy)]
struct OwnedPattern<'a> {
    rule: &'a Rule,
    text: &'a str,
}

/// What stands next to the placeholder, as far as it could also be part of a namespace's name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Surroundings<'a> {
    before: &'a str,
    after: &'a str,
}

pub fn check_for_bare_vault(rule: &Rule) -> Result<(), String> {
    let is_bare = |vault: &&String| {
        let fixed_text = vault.replace(NAMESPACE_PLACEHOLDER, "");
        fixed_text != **vault && !fixed_text.contains(|c: char| c.is_ascii_alphanumeric())
    };
    match rule.vaults.iter().find(is_bare) {
        Some(vault) if has_wildcard(rule) => Err(format!(
            "the vault {} would give any vault to a namespace that takes its name; add a prefix, \
             as in k8s-{NAMESPACE_PLACEHOLDER}, {OR_LIST}",
            Quoted(vault)
        )),
        _ => Ok(()),
    }
}

pub fn check_field(rules: &[Rule], field: Field) -> Result<(), Flaw<'_>> {
    let mut patterns = Vec::new();
    for rule in rules {
        let with_placeholder = field(rule)
            .iter()
            .filter(|text| text.contains(NAMESPACE_PLACEHOLDER));
        patterns.extend(with_placeholder.map(|text| OwnedPattern { rule, text }));
    }
    let (for_any_name, for_listed_names): (Vec<_>, Vec<_>) = patterns
        .iter()
        .partition(|pattern| has_wildcard(pattern.rule));
    check_chosen_names(&for_any_name, &patterns)?;
    check_listed_names(&for_listed_names)
}

fn has_wildcard(rule: &Rule) -> bool {
    rule.namespaces.iter().any(|pattern| pattern.contains('*'))
}

fn check_chosen_names<'a>(
    for_any_name: &[OwnedPattern<'a>],
    all: &[OwnedPattern<'a>],
) -> Result<(), Flaw<'a>> {
    let others: BTreeMap<_, _> = all
        .iter()
        .map(|pattern| (Surroundings::of(pattern.text), pattern.text))
        .collect();
    for pattern in for_any_name {
        let (own, text) = (Surroundings::of(pattern.text), Quoted(pattern.text));
        let flaw = if own.has_wildcard() {
            format!("{text} would also match what belongs to a namespace with a longer name")
        } else if let Some((_, other)) = others.iter().find(|(other, _)| own.overlaps(**other)) {
            let other = Quoted(other);
            format!("{text} and {other} can give one name for two namespaces")
        } else {
            continue;
        };
        return Err((
            pattern.rule,
            format!("{flaw}; {USE_A_SEPARATOR}, {OR_LIST}"),
        ));
    }
    Ok(())
}

/// With the names known, each pattern is filled in and tried on those of the other namespaces.
fn check_listed_names<'a>(patterns: &[OwnedPattern<'a>]) -> Result<(), Flaw<'a>> {
    let mut filled_in = Vec::new();
    for pattern in patterns {
        for namespace in &pattern.rule.namespaces {
            let text = pattern.text.replace(NAMESPACE_PLACEHOLDER, namespace);
            filled_in.push((pattern, namespace, text));
        }
    }
    for (pattern, namespace, own_text) in &filled_in {
        for (_, other_namespace, other_text) in &filled_in {
            if namespace != other_namespace && wildcard::matches(own_text, other_text) {
                let flaw = format!(
                    "{} would give another namespace {}, which belongs to {other_namespace}; \
                     {USE_A_SEPARATOR}",
                    Quoted(pattern.text),
                    Quoted(other_text)
                );
                return Err((pattern.rule, flaw));
            }
        }
    }
    Ok(())
}

impl<'a> Surroundings<'a> {
    fn of(pattern: &'a str) -> Self {
        let (start, end) = pattern
            .split_once(NAMESPACE_PLACEHOLDER)
            .unwrap_or_default();
        let is_separator = |c: char| !matches!(c, 'a'..='z' | '0'..='9' | '-' | '*');
        Self {
            before: start.rsplit(is_separator).next().unwrap_or_default(),
            after: end.split(is_separator).next().unwrap_or_default(),
        }
    }

    fn has_wildcard(self) -> bool {
        self.before.contains('*') || self.after.contains('*')
    }

    /// `k8s-{namespace}` for `shop-prod` is the same name as `k8s-{namespace}-prod` for `shop`. That
    /// can happen if, on each side, one pattern only adds to what the other has.
    fn overlaps(self, other: Self) -> bool {
        let starts_fit = other.before.contains('*')
            || self.before.starts_with(other.before)
            || other.before.starts_with(self.before);
        let ends_fit = other.after.contains('*')
            || self.after.ends_with(other.after)
            || other.after.ends_with(self.after);
        self != other && starts_fit && ends_fit
    }
}
