//! Where our init containers go.

use std::collections::BTreeMap;

use super::helpers::Helper;
use super::names::COPY_LAUNCH;
use super::patch::Patch;
use super::pod::{Place, Pod};
use super::targets::Target;

const LIST: &str = "/spec/initContainers";

#[derive(Clone, Copy, PartialEq)]
enum Slot<'a> {
    /// One of the pod's own, by its index before the patch.
    Own(usize),
    Helper(&'a str),
}

/// Where init containers stand once ours are in place.
pub struct Places<'a> {
    own: Vec<usize>,
    helpers: BTreeMap<&'a str, usize>,
}

impl Places<'_> {
    pub fn of_container(&self, before: Place) -> Place {
        match before {
            Place::Init(index) => Place::Init(self.own[index]),
            Place::App(_) => before,
        }
    }

    pub fn of_helper(&self, name: &str) -> Option<Place> {
        self.helpers.get(name).copied().map(Place::Init)
    }
}

/// Adds missing helpers, and moves those that would run too late. Others stay where they are.
pub fn place<'a>(pod: &Pod<'_>, targets: &[Target<'_>], helpers: &[Helper<'a>], patch: &mut Patch) -> Places<'a> {
    let count = pod.spec.init_containers.len();
    let mut slots: Vec<Slot<'a>> = (0..count).map(Slot::Own).collect();
    for helper in helpers {
        if let Some(index) = helper.existing {
            slots[index] = Slot::Helper(helper.name);
        }
    }
    // Every helper must stand at or before this index.
    let mut latest = match targets.first().map(|target| target.place) {
        _ if targets.iter().any(|target| target.options.init_first) => {
            slots.iter().take_while(|slot| matches!(slot, Slot::Helper(_))).count()
        }
        Some(Place::Init(index)) => index,
        _ => count,
    };

    for (rank, helper) in helpers.iter().enumerate() {
        let slot = Slot::Helper(helper.name);
        let mut index = latest;
        if helper.name == COPY_LAUNCH {
            // The helpers after it are the fetch containers, which run what it copies.
            let is_fetch = |slot: &Slot<'_>| helpers[rank + 1..].iter().any(|fetch| *slot == Slot::Helper(fetch.name));
            index = slots[..latest].iter().position(is_fetch).unwrap_or(latest);
        }
        let now = helper.existing.and_then(|_| slots.iter().position(|other| *other == slot));
        match now {
            Some(now) if now < index => continue,
            Some(now) => {
                patch.relocate(format_args!("{LIST}/{now}"), format_args!("{LIST}/{index}"));
                slots.remove(now);
            }
            None => patch.insert(LIST, slots.len(), index, &helper.container),
        }
        slots.insert(index, slot);
        latest += usize::from(now.is_none_or(|now| now >= latest));
    }

    let mut places = Places { own: vec![0; count], helpers: BTreeMap::new() };
    for (index, slot) in slots.into_iter().enumerate() {
        match slot {
            Slot::Own(before) => places.own[before] = index,
            Slot::Helper(name) => drop(places.helpers.insert(name, index)),
        }
    }
    places
}
