//! Finds the vault, item, section or field that one name in a reference means. If two match equally
//! well, that is an error, because a guess could deliver the wrong secret.

use op_contract::records::looks_like_id;
use op_contract::spelling::closest_with_limit;

use crate::store::{NameKind, StoreError};

const MAX_IDS_SHOWN: usize = 4;

/// A vault, item, section or field that a name could mean.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub id: &'a str,
    pub name: Option<&'a str>,
    pub placement: Placement,
}

/// Where a member of an item lies. Among members that match equally well, an earlier place wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Placement {
    /// The member is in no section. Vaults, items and sections all have this placement too.
    BuiltIn,
    /// A custom field that the user has put in no section.
    UnnamedSection,
    NamedSection,
}

/// How a candidate matches, from the best way to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Match {
    ById,
    Exact,
    IgnoringCase,
}

impl<'a> Candidate<'a> {
    pub fn new(id: &'a str, name: Option<&'a str>) -> Self {
        Self {
            id,
            name,
            placement: Placement::BuiltIn,
        }
    }

    /// The candidate with the lowest rank wins. The rank is `None` if `wanted` does not match.
    fn rank(&self, wanted: &str) -> Option<(Match, Placement)> {
        // Built-in fields have ids such as `password`, which count as names.
        let names = [Some(self.id), self.name];
        let how = if looks_like_id(wanted) && self.id == wanted {
            Match::ById
        } else if names.contains(&Some(wanted)) {
            Match::Exact
        } else if names
            .iter()
            .flatten()
            .any(|name| name.eq_ignore_ascii_case(wanted))
        {
            Match::IgnoringCase
        } else {
            return None;
        };
        Some((how, self.placement))
    }

    pub fn matches(&self, wanted: &str) -> bool {
        self.rank(wanted).is_some()
    }
}

/// Whether `name` may be one typo away from `wanted`: apart from a common start and end, each has
/// at most two bytes. This takes linear time, so it can be asked of every item in a large vault.
pub fn may_be_typo_of(name: &str, wanted: &str) -> bool {
    let (name, wanted) = (name.as_bytes(), wanted.as_bytes());
    if name.len().abs_diff(wanted.len()) > 1 {
        return false;
    }
    let common_start = common_length(name.iter(), wanted.iter());
    let common_end = common_length(name.iter().rev(), wanted.iter().rev());
    common_start + common_end + 2 >= name.len().max(wanted.len())
}

fn common_length<'a>(
    one: impl Iterator<Item = &'a u8>,
    other: impl Iterator<Item = &'a u8>,
) -> usize {
    one.zip(other)
        .take_while(|(one, other)| one.eq_ignore_ascii_case(other))
        .count()
}

/// Whether the error for a missing name suggests a close name. Finding one takes far more time than
/// matching does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Suggest {
    Closest,
    Nothing,
}

/// The index of the one candidate that matches `wanted` best.
pub fn pick(
    kind: NameKind,
    wanted: &str,
    candidates: &[Candidate<'_>],
    suggest: Suggest,
) -> Result<usize, StoreError> {
    let ranks: Vec<_> = candidates
        .iter()
        .map(|candidate| candidate.rank(wanted))
        .collect();
    let Some(best_rank) = ranks.iter().flatten().min() else {
        if suggest == Suggest::Nothing {
            return Err(StoreError::missing(kind));
        }
        let names = candidates.iter().filter_map(|candidate| candidate.name);
        let suggestion = closest_with_limit(usize::MAX, wanted, names).map(String::from);
        return Err(StoreError::Missing { kind, suggestion });
    };
    let best: Vec<usize> = (0..candidates.len())
        .filter(|index| ranks[*index].as_ref() == Some(best_rank))
        .collect();
    if let [only] = best[..] {
        return Ok(only);
    }
    let ids: Vec<String> = best
        .iter()
        .take(MAX_IDS_SHOWN)
        .map(|index| quote_id(candidates[*index].id))
        .collect();
    Err(StoreError::Ambiguous {
        kind,
        ids: ids.join(" and "),
    })
}

/// An id comes from the server, so it is cut to a length and its control characters are escaped.
fn quote_id(id: &str) -> String {
    let start = format!("{id:.40}");
    format!("{start:?}")
}
