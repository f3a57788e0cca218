//! Finds patterns with which one namespace would get what is meant for another.
//!
//! A name that a pattern with `{namespace}` matches *belongs* to that namespace. No name may belong
//! to two, and a rule that spells such a name out must know whose it is. Whoever may create a
//! namespace chooses its name, so under a wildcard the placeholder may stand for any name.

use super::rule::{NAMESPACE_PLACEHOLDER, Rule};
use crate::diagnostic::Quoted;
use crate::records::looks_like_id;
use crate::wildcard;

const OR_LIST: &str = "or list the namespaces without a wildcard";
const USE_A_SEPARATOR: &str =
    "put what differs after {namespace} and a dot, as in k8s-{namespace}.prod";

#[derive(Clone, Copy)]
pub enum Field {
    Vaults,
    Items,
}

/// The rule that has a flaw, and the flaw.
pub type Flaw<'a> = (&'a Rule, String);

/// One entry of a rule's `vaults` or `items`.
#[derive(Clone, Copy)]
struct Entry<'a> {
    rule: &'a Rule,
    text: &'a str,
}

/// What an entry with the placeholder sets aside for one namespace.
struct Claim<'a> {
    entry: Entry<'a>,
    namespace: &'a str,
    pattern: String,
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
    let (mut with_placeholder, mut spelt_out) = (Vec::new(), Vec::new());
    for rule in rules {
        for text in field.of(rule) {
            if text.contains(NAMESPACE_PLACEHOLDER) {
                with_placeholder.push(Entry { rule, text });
            } else if !looks_like_id(text) {
                spelt_out.push(Entry { rule, text });
            }
        }
    }
    let (mut listed_claims, mut chosen_claims) = (Vec::new(), Vec::new());
    for entry in &with_placeholder {
        if has_wildcard(entry.rule) {
            check_for_any_name(*entry, &with_placeholder, field)?;
            let owners = spelt_out
                .iter()
                .filter_map(|name| entry.owner_of(name.text));
            chosen_claims.extend(owners.map(|owner| entry.claim(owner)));
        } else {
            listed_claims.extend(entry.rule.namespaces.iter().map(|name| entry.claim(name)));
        }
    }
    check_listed_claims(&listed_claims, field)?;
    let mut claims = listed_claims.iter().chain(&chosen_claims);
    claims.try_for_each(|claim| check_spelt_out_names(claim, &spelt_out, field))
}

fn has_placeholder(patterns: &[String]) -> bool {
    patterns
        .iter()
        .any(|pattern| pattern.contains(NAMESPACE_PLACEHOLDER))
}

fn has_wildcard(rule: &Rule) -> bool {
    rule.namespaces.iter().any(|pattern| pattern.contains('*'))
}

/// A name has one owner if every pattern that can match it finds the namespace in the same place.
fn check_for_any_name<'a>(
    entry: Entry<'a>,
    all: &[Entry<'a>],
    field: Field,
) -> Result<(), Flaw<'a>> {
    let text = Quoted(entry.text);
    let collides = |other: &&Entry<'_>| {
        field.may_meet(entry.rule, other.rule) && entry.may_find_other_owner_than(**other)
    };
    let flaw = if entry.prefix().contains('*') || entry.word_ending().contains('*') {
        format!("{text} would also match what belongs to a namespace with a longer name")
    } else if let Some(other) = all.iter().find(collides) {
        let other = Quoted(other.text);
        format!("{text} and {other} can give one name for two namespaces")
    } else {
        return Ok(());
    };
    Err((entry.rule, format!("{flaw}; {USE_A_SEPARATOR}, {OR_LIST}")))
}

fn check_listed_claims<'a>(claims: &[Claim<'a>], field: Field) -> Result<(), Flaw<'a>> {
    for claim in claims {
        for other in claims {
            if claim.namespace != other.namespace
                && wildcard::overlap(&claim.pattern, &other.pattern)
                && field.may_meet(claim.entry.rule, other.entry.rule)
            {
                let flaw = format!(
                    "{} for namespace {} overlaps {}, which belongs to {}; {USE_A_SEPARATOR}",
                    Quoted(&claim.pattern),
                    claim.namespace,
                    Quoted(&other.pattern),
                    other.namespace
                );
                return Err((claim.entry.rule, flaw));
            }
        }
    }
    Ok(())
}

/// Sharing a namespace's vault looks the same as a vault that only happens to have such a name. So a
/// rule that shares must list the owner too.
fn check_spelt_out_names<'a>(
    claim: &Claim<'a>,
    names: &[Entry<'a>],
    field: Field,
) -> Result<(), Flaw<'a>> {
    let owner = claim.namespace;
    for name in names {
        if claim.is_singled_out_by(name.text)
            && !field.is_shared_knowingly(name.rule, owner)
            && field.may_meet(claim.entry.rule, name.rule)
        {
            let or_share = if field.is_divided_among_namespaces(name.rule) {
                String::new()
            } else {
                format!(
                    ", or create that namespace, move this name to a rule of its own, and add {owner} to that rule's namespaces"
                )
            };
            let flaw = format!(
                "rule {} also gives {} to whoever has the namespace {owner}; rename it{or_share}",
                Quoted(&claim.entry.rule.name),
                Quoted(name.text)
            );
            return Err((name.rule, flaw));
        }
    }
    Ok(())
}

impl Claim<'_> {
    /// A pattern counts if it lies inside the claim, or if it overlaps the claim and spells out the
    /// namespace, as `k8s-shop.*` does. An administrator's `k8s-*` does neither.
    fn is_singled_out_by(&self, text: &str) -> bool {
        wildcard::matches(&self.pattern, text)
            || (self.entry.owner_of(text) == Some(self.namespace)
                && wildcard::overlap(&self.pattern, text))
    }
}

impl Field {
    fn of(self, rule: &Rule) -> &[String] {
        match self {
            Self::Vaults => &rule.vaults,
            Self::Items => &rule.items,
        }
    }

    /// A wildcard in `namespaces` does not show that the rule's author knows of the owner. That
    /// matters where the rule gives the owner less than its claim does: only some items of a vault,
    /// or an item only in the owner's own vault.
    fn is_shared_knowingly(self, rule: &Rule, owner: &str) -> bool {
        let gives_all = match self {
            Self::Vaults => rule.items.iter().any(|item| item == "*"),
            Self::Items => !has_placeholder(&rule.vaults),
        };
        let is_listed = rule.namespaces.iter().any(|name| name == owner);
        (is_listed && !self.is_divided_among_namespaces(rule))
            || (gives_all && rule.names_namespace(owner))
    }

    /// Whether the rule's vaults hold items of several namespaces, and so can belong to none.
    fn is_divided_among_namespaces(self, rule: &Rule) -> bool {
        matches!(self, Self::Vaults) && has_placeholder(&rule.items)
    }

    /// Two rules' items can be the same only if the rules may have a vault in common.
    fn may_meet(self, one: &Rule, other: &Rule) -> bool {
        let may_be_same = |vault: &String, other: &String| {
            looks_like_id(vault) != looks_like_id(other)
                || wildcard::overlap(&for_any_namespace(vault), &for_any_namespace(other))
        };
        let is_shared = |vault| other.vaults.iter().any(|other| may_be_same(vault, other));
        matches!(self, Self::Vaults) || one.vaults.iter().any(is_shared)
    }
}

impl<'a> Entry<'a> {
    fn claim(self, namespace: &'a str) -> Claim<'a> {
        Claim {
            entry: self,
            namespace,
            pattern: self.text.replace(NAMESPACE_PLACEHOLDER, namespace),
        }
    }

    fn prefix(self) -> &'a str {
        self.sides().0
    }

    /// What follows the placeholder, as far as it could also be part of a namespace's name.
    fn word_ending(self) -> &'a str {
        first_word(self.sides().1)
    }

    fn sides(self) -> (&'a str, &'a str) {
        self.text
            .split_once(NAMESPACE_PLACEHOLDER)
            .unwrap_or_default()
    }

    /// The only namespace of the rule for which the entry could match `name`.
    fn owner_of(self, name: &'a str) -> Option<&'a str> {
        let word = first_word(name.strip_prefix(self.prefix())?);
        let owner = word.strip_suffix(self.word_ending())?;
        (!owner.is_empty() && !owner.contains('*') && self.rule.names_namespace(owner))
            .then_some(owner)
    }

    /// `k8s-{namespace}` for `shop-prod` is the same name as `k8s-{namespace}-prod` for `shop`.
    fn may_find_other_owner_than(self, other: Self) -> bool {
        let (ending, other_ending) = (self.word_ending(), other.word_ending());
        let may_end_elsewhere = other_ending.contains('*')
            || (ending != other_ending
                && (ending.ends_with(other_ending) || other_ending.ends_with(ending)));
        wildcard::overlap(
            &for_any_namespace(self.text),
            &for_any_namespace(other.text),
        ) && (self.prefix() != other.prefix() || may_end_elsewhere)
    }
}

fn for_any_namespace(pattern: &str) -> String {
    pattern.replace(NAMESPACE_PLACEHOLDER, "*")
}

fn first_word(text: &str) -> &str {
    let is_separator = |c: char| !matches!(c, 'a'..='z' | '0'..='9' | '-' | '*');
    text.split(is_separator).next().unwrap_or_default()
}
