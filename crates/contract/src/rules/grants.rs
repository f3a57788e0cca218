//! What the rules allow one caller. A *grant* is one rule's vaults and items, with the caller's
//! namespace filled in.

use super::rule::{NAMESPACE_PLACEHOLDER, Rule};
use crate::records::looks_like_id;
use crate::wildcard;

pub struct Grants<'a>(Vec<Grant<'a>>);

/// The grants that cover one vault.
pub struct VaultGrants<'a>(Vec<&'a Grant<'a>>);

struct Grant<'a> {
    rule: &'a str,
    vaults: Vec<Pattern>,
    items: Vec<Pattern>,
}

enum Pattern {
    /// Only a pattern that is written as a whole id matches an id, and it matches no name. So no
    /// wildcard and no namespace's name can reach a vault through its id, and no title can pose as
    /// an id.
    Id(String),
    Name {
        text: String,
        lower_case: String,
    },
}

/// A vault or an item that exists.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub id: &'a str,
    pub name: &'a str,
}

/// What the rules say of the names in a reference, before anything is looked up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TextVerdict {
    Outside,
    /// One of the reference and the rule has an id where the other has a name, or their case differs.
    DependsOnListing,
    /// The caller may learn whether these names exist. What they lead to must still be judged.
    Inside,
}

impl<'a> Grants<'a> {
    /// `rules` must be those that name the caller.
    pub fn of(rules: impl IntoIterator<Item = &'a Rule>, namespace: &str) -> Self {
        let grants = rules.into_iter().map(|rule| Grant {
            rule: &rule.name,
            vaults: Pattern::all_of(&rule.vaults, namespace),
            items: Pattern::all_of(&rule.items, namespace),
        });
        Self(grants.collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// With no item, this is the verdict on any item of the vault.
    pub fn judge_text(&self, vault: &str, item: Option<&str>) -> TextVerdict {
        let verdicts = self.0.iter().map(|grant| {
            let of_item = item.map_or(TextVerdict::Inside, |item| judge_text(&grant.items, item));
            judge_text(&grant.vaults, vault).min(of_item)
        });
        verdicts.max().unwrap_or(TextVerdict::Outside)
    }

    pub fn for_vault(&self, vault: Subject<'_>) -> VaultGrants<'_> {
        let grants = self.0.iter().filter(|grant| allows(&grant.vaults, vault));
        VaultGrants(grants.collect())
    }
}

impl<'a> VaultGrants<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn judge_text(&self, item: &str) -> TextVerdict {
        let verdicts = self.0.iter().map(|grant| judge_text(&grant.items, item));
        verdicts.max().unwrap_or(TextVerdict::Outside)
    }

    /// The name of the first rule that allows the item.
    pub fn rule_allowing(&self, item: Subject<'_>) -> Option<&'a str> {
        let grant = self.0.iter().find(|grant| allows(&grant.items, item))?;
        Some(grant.rule)
    }
}

fn judge_text(patterns: &[Pattern], text: &str) -> TextVerdict {
    let verdicts = patterns.iter().map(|pattern| pattern.judge_text(text));
    verdicts.max().unwrap_or(TextVerdict::Outside)
}

fn allows(patterns: &[Pattern], subject: Subject<'_>) -> bool {
    patterns.iter().any(|pattern| pattern.allows(subject))
}

impl Pattern {
    fn all_of(written: &[String], namespace: &str) -> Vec<Self> {
        written
            .iter()
            .map(|text| Self::new(text, namespace))
            .collect()
    }

    fn new(written: &str, namespace: &str) -> Self {
        if looks_like_id(written) {
            return Self::Id(written.into());
        }
        let text = written.replace(NAMESPACE_PLACEHOLDER, namespace);
        Self::Name {
            lower_case: text.to_ascii_lowercase(),
            text,
        }
    }

    fn judge_text(&self, wanted: &str) -> TextVerdict {
        let in_lower_case = wanted.to_ascii_lowercase();
        match self {
            Self::Id(id) if *id == in_lower_case => TextVerdict::Inside,
            Self::Name { text, .. } if wildcard::matches(text, wanted) => TextVerdict::Inside,
            Self::Name { lower_case, .. }
                if !wildcard::matches(lower_case, &in_lower_case)
                    && !looks_like_id(&in_lower_case) =>
            {
                TextVerdict::Outside
            }
            Self::Id(_) | Self::Name { .. } => TextVerdict::DependsOnListing,
        }
    }

    /// Case counts here, though not in a reference. Otherwise the grant of the vault `ops` would also
    /// be one of the vault `Ops`.
    fn allows(&self, subject: Subject<'_>) -> bool {
        match self {
            Self::Id(id) => id == subject.id,
            Self::Name { text, .. } => wildcard::matches(text, subject.name),
        }
    }
}
