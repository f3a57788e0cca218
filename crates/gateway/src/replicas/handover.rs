//! What the leader keeps in the Lease's annotations. None of it is secret, and no title is in it.
//!
//! An annotation that cannot be read counts as absent. A new format gets a new key.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use crate::cache::SavedBudget;

const BUDGET: &str = "op-injector.internal/budget-1";
const FLOORS: &str = "op-injector.internal/floors-1";
/// A floor matters only until every replica has the new version, so the oldest floors are dropped.
const MAX_FLOORS: usize = 1000;

/// The ids of a vault and an item, as `vault/item`, and a version on which the restarter may act.
/// No replica serves an older one.
pub type Floor = (String, u64);

pub struct Floors {
    /// The floors in the Lease, oldest first.
    published: Vec<Floor>,
    /// When this replica first saw `published` as it is now.
    pub published_since: Instant,
    /// The floors that the next renewal is to add.
    pub pending: BTreeMap<String, u64>,
}

impl Floors {
    pub fn new() -> Self {
        Self {
            published: Vec::new(),
            published_since: Instant::now(),
            pending: BTreeMap::new(),
        }
    }

    pub fn by_item(&self) -> HashMap<String, u64> {
        self.published.iter().cloned().collect()
    }

    pub fn demand(&mut self, floors: Vec<Floor>) {
        let published = self.by_item();
        for (item, version) in floors {
            if published.get(&item).max(self.pending.get(&item)) < Some(&version) {
                self.pending.insert(item, version);
            }
        }
    }

    /// Returns true if the floors have changed.
    pub fn read(&mut self, lease: &Lease) -> bool {
        let published: Vec<Floor> = read_annotation(lease, FLOORS).unwrap_or_default();
        let has_changed = published != self.published;
        if has_changed {
            self.published = published;
            self.published_since = Instant::now();
        }
        has_changed
    }
}

pub fn add_floors(lease: &mut Lease, pending: &BTreeMap<String, u64>) {
    if pending.is_empty() {
        return;
    }
    let mut floors: Vec<Floor> = read_annotation(lease, FLOORS).unwrap_or_default();
    for (item, version) in pending {
        let earlier = floors.extract_if(.., |(other, _)| other == item);
        let highest = earlier.fold(*version, |highest, (_, other)| highest.max(other));
        floors.push((item.clone(), highest));
    }
    let kept = &floors[floors.len().saturating_sub(MAX_FLOORS)..];
    write_annotation(lease, FLOORS, &kept);
}

/// The budget, and the time since it was saved.
pub fn read_budget(lease: &Lease, now: Timestamp) -> Option<(SavedBudget, Duration)> {
    let saved_at = lease.spec.as_ref()?.renew_time.as_ref()?.0;
    let age = now.duration_since(saved_at).try_into().unwrap_or_default();
    Some((read_annotation(lease, BUDGET)?, age))
}

pub fn write_budget(lease: &mut Lease, budget: &SavedBudget) {
    write_annotation(lease, BUDGET, budget);
}

pub fn own_annotations(lease: &Lease) -> BTreeMap<String, String> {
    let mut annotations = lease.annotations().clone();
    annotations.retain(|key, _| [BUDGET, FLOORS].contains(&key.as_str()));
    annotations
}

fn read_annotation<T: DeserializeOwned>(lease: &Lease, key: &str) -> Option<T> {
    serde_json::from_str(lease.annotations().get(key)?).ok()
}

fn write_annotation(lease: &mut Lease, key: &str, value: &impl Serialize) {
    let json = serde_json::to_string(value).expect("the value is plain JSON");
    lease.annotations_mut().insert(key.into(), json);
}

#[cfg(test)]
mod tests {
    use super::{BTreeMap, Floors, Lease, add_floors, read_budget};
    use crate::cache::Budget;

    #[test]
    fn a_stored_lease_of_version_1_gives_its_floors_and_its_budget() {
        let json = include_str!("../../../../tests/stored/gateway-lease-v1.json");
        let lease: Lease = serde_json::from_str(json).unwrap();
        let mut floors = Floors::new();
        floors.read(&lease);
        let key = format!("{}/{}", "v".repeat(26), "i".repeat(26));
        assert_eq!(floors.by_item().get(&key), Some(&3));

        for (now, may_spend) in [
            ("2026-01-02T04:00:00Z", false),
            ("2026-01-03T04:00:00Z", true),
        ] {
            let (saved, age) = read_budget(&lease, now.parse().unwrap()).unwrap();
            let budget = Budget::with_quota();
            budget.restore(saved, age);
            assert_eq!(budget.check_share("shop", 2).is_ok(), may_spend);
        }
    }

    #[test]
    fn a_floor_only_rises_and_the_oldest_of_too_many_is_dropped() {
        let (mut lease, mut floors) = (Lease::default(), Floors::new());
        for (item, version) in [("old", 1), ("db", 5), ("db", 4)] {
            add_floors(&mut lease, &BTreeMap::from([(item.into(), version)]));
        }
        let others = (0..999).map(|number| (number.to_string(), 2));
        add_floors(&mut lease, &others.collect());
        assert!(floors.read(&lease) && !floors.read(&lease));
        let by_item = floors.by_item();
        assert_eq!((by_item.get("old"), by_item.get("db")), (None, Some(&5)));

        floors.demand(vec![("db".into(), 5), ("7".into(), 3)]);
        assert_eq!(floors.pending, BTreeMap::from([("7".into(), 3)]));
    }
}
