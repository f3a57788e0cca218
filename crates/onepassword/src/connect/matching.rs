//! Finds what one part of a reference names. It never guesses between two.

use super::fault::{Fault, Kind};
use op_contract::spelling::closest_of_first;

const MOST_IDS_SHOWN: usize = 4;

#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub id: &'a str,
    pub name: Option<&'a str>,
    /// It counts only if no other matches as well, as a field inside a section that the reference does not name.
    pub comes_second: bool,
}

impl<'a> Candidate<'a> {
    pub fn new(id: &'a str, name: Option<&'a str>) -> Self {
        Self {
            id,
            name,
            comes_second: false,
        }
    }

    /// Lower is better.
    fn rank(&self, wanted: &str) -> Option<(u8, bool)> {
        let mut spellings = std::iter::once(self.id).chain(self.name);
        if looks_like_id(wanted) && self.id == wanted {
            Some((0, self.comes_second))
        } else if spellings.clone().any(|spelling| spelling == wanted) {
            Some((1, self.comes_second))
        } else {
            spellings
                .any(|spelling| spelling.eq_ignore_ascii_case(wanted))
                .then_some((2, self.comes_second))
        }
    }
}

pub fn looks_like_id(text: &str) -> bool {
    text.len() == 26
        && text
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'))
}

/// Whether it matches, or could be offered in place of a match.
pub fn is_near(wanted: &str, candidate: Candidate<'_>) -> bool {
    let has_one_slip = |name: &str| {
        name.len().abs_diff(wanted.len()) <= 1
            && strsim::osa_distance(&name.to_lowercase(), &wanted.to_lowercase()) <= 1
    };
    candidate.rank(wanted).is_some() || candidate.name.is_some_and(has_one_slip)
}

/// The index of the one best match.
pub fn pick(kind: Kind, wanted: &str, candidates: &[Candidate<'_>]) -> Result<usize, Fault> {
    let Some(best) = candidates
        .iter()
        .filter_map(|candidate| candidate.rank(wanted))
        .min()
    else {
        let nearest = closest_of_first(
            usize::MAX,
            wanted,
            candidates.iter().filter_map(|candidate| candidate.name),
        );
        return Err(Fault::Missing {
            kind,
            nearest: nearest.map(String::from),
        });
    };
    let matches: Vec<usize> = (0..candidates.len())
        .filter(|at| candidates[*at].rank(wanted) == Some(best))
        .collect();
    if let [only] = matches[..] {
        return Ok(only);
    }
    let shown = |at: &usize| format!("{:?}", format!("{:.40}", candidates[*at].id));
    let ids: Vec<String> = matches.iter().take(MOST_IDS_SHOWN).map(shown).collect();
    Err(Fault::Several {
        kind,
        ids: ids.join(" and "),
    })
}
