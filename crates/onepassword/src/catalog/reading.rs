//! Reads the catalog once. That takes one call for the vaults, and one for each vault that is named and that the token
//! sees, so no receipt can make it ask for more.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::known::Catalog;
use super::source::{Access, COST_OF_ITEMS, COST_OF_VAULTS, Source};

/// One reading's instructions, and afterwards its cost.
#[derive(Default)]
pub struct Reading<'a> {
    /// As pods wrote them.
    pub vaults: BTreeSet<String>,
    /// The last that was read with the same access.
    pub earlier: Option<&'a Catalog>,
    /// Whether to refuse, rather than take from the half of a quota that is kept for pods.
    pub is_frugal: bool,
    pub requests: u64,
    /// The least time until the next one, if it is frugal.
    pub pace: Duration,
}

pub fn read(access: &Access, reading: &mut Reading<'_>) -> Result<Catalog> {
    access.with_source(|source| {
        let catalog = read_from(source, reading);
        reading.requests = source.requests();
        catalog
    })
}

fn read_from(source: &Source<'_>, reading: &mut Reading<'_>) -> Result<Catalog> {
    let quota = if reading.is_frugal {
        source.quota()
    } else {
        None
    };
    let mut spend = |cost: u64| {
        let Some(quota) = &quota else { return Ok(()) };
        reading.pace = quota.pace(cost);
        quota.allows(cost)
    };
    spend(COST_OF_VAULTS)?;
    let mut catalog = Catalog::new(source.vaults()?);
    let ids: BTreeSet<String> = reading
        .vaults
        .iter()
        .flat_map(|name| catalog.ids_of(name))
        .map(String::from)
        .collect();
    spend(COST_OF_VAULTS + COST_OF_ITEMS * ids.len() as u64)?;
    for id in ids {
        catalog.add(&id, source.items(&id)?);
    }
    if let (Source::Connect(_), Some(earlier)) = (source, reading.earlier) {
        catalog.allow_for_lag(earlier, SystemTime::now());
    }
    Ok(catalog)
}
