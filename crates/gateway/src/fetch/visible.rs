//! Finds a name in a listing as if the listing held only what the caller may read.
//!
//! What the caller may not read can therefore be neither found, nor suggested, nor named as the
//! other half of an ambiguity.

use op_contract::rules::Subject;
use op_contract::spelling::closest;
use op_onepassword::matching::{Candidate, Suggest, may_be_typo_of, pick};
use op_onepassword::store::{NameKind, StoreError};

use crate::cache::{Listing, ListingEntry};

/// Each lookup of a name judges all its namesakes, so their number must be bounded.
const MAX_NAMESAKES: usize = 64;

pub struct VisibleListing<'a, F> {
    pub listing: &'a Listing,
    pub kind: NameKind,
    pub is_allowed: F,
}

impl<'a, F: Fn(Subject<'_>) -> bool> VisibleListing<'a, F> {
    /// `wanted` is a name or an id, as a reference has it.
    pub fn find(&self, wanted: &str, suggest: Suggest) -> Result<&'a ListingEntry, StoreError> {
        let by_id = self.listing.with_id(&wanted.to_ascii_lowercase());
        let by_name = self.listing.namesakes(wanted);
        let mut matches: Vec<&ListingEntry> = Vec::new();
        if by_name.len() <= MAX_NAMESAKES {
            matches.extend(by_name);
        }
        matches.retain(|entry| by_id.is_none_or(|other| other.id != entry.id));
        matches.extend(by_id);
        matches.retain(|entry| self.shows(entry));

        if matches.is_empty() && suggest == Suggest::Closest {
            return Err(StoreError::Missing {
                kind: self.kind,
                suggestion: self.suggest(wanted),
            });
        }
        let candidates: Vec<Candidate<'_>> = matches
            .iter()
            .map(|entry| Candidate::new(&entry.id, Some(&entry.name)))
            .collect();
        Ok(matches[pick(self.kind, wanted, &candidates, Suggest::Nothing)?])
    }

    fn shows(&self, entry: &ListingEntry) -> bool {
        (self.is_allowed)(entry.subject())
    }

    fn suggest(&self, wanted: &str) -> Option<String> {
        let entries = self.listing.entries().iter();
        let close =
            entries.filter(|entry| may_be_typo_of(&entry.name, wanted) && self.shows(entry));
        closest(wanted, close.map(|entry| entry.name.as_str())).map(String::from)
    }
}
