//! Which containers share a fetch. Each init container adds about a second to a pod's start, so all do that can.

use std::collections::{BTreeMap, BTreeSet};

use super::file_key_refs::Writers;
use super::order::Slot;
use super::{file_access, uids};
use crate::config::Config;
use crate::names;
use crate::pod::{ContainerIndex, Pod};
use crate::targets::Target;

/// A container is offered to so many groups of its version. No real pod has more, and a made-up one stays cheap.
const MOST_TRIED: usize = 32;

pub struct Group<'a> {
    /// Of its fetch container.
    pub name: String,
    /// The tag of the `op` image. `None` for a fetch that reads Connect directly.
    pub op_version: Option<&'a str>,
    /// `None` leaves it to the pod.
    pub uid: Option<i64>,
    /// Whether another uid would no longer do.
    is_uid_fixed: bool,
    /// The last init container that writes a member's `fileKeyRef`.
    writer: Option<ContainerIndex>,
    first_member: ContainerIndex,
    /// Indexes of targets, in the pod's order.
    pub members: Vec<usize>,
}

impl<'a> Group<'a> {
    fn new(name: String, first: &Target<'a>, uid: Option<i64>, is_uid_fixed: bool) -> Self {
        let (op_version, first_member) = (first.op_version(), first.observed.place);
        Self {
            name,
            op_version,
            uid,
            is_uid_fixed,
            writer: None,
            first_member,
            members: Vec::new(),
        }
    }

    pub fn slot(&self) -> Option<Slot> {
        self.writer.map(|writer| Slot {
            writer,
            reader: self.first_member,
        })
    }

    fn add(&mut self, index: usize, target: &Target<'_>, writer: Option<ContainerIndex>) {
        self.members.insert(
            self.members.partition_point(|member| *member < index),
            index,
        );
        self.first_member = self.first_member.min(target.observed.place);
        self.writer = self.writer.max(writer);
    }
}

/// In the order of their first members.
pub fn form<'a>(
    pod: &Pod<'_>,
    targets: &[Target<'a>],
    writers: &Writers<'_>,
    config: &Config,
) -> Vec<Group<'a>> {
    let mut groups = from_earlier_pass(pod, targets, writers);
    let mut by_version: BTreeMap<Option<&str>, Vec<usize>> = BTreeMap::new();
    for (number, group) in groups.iter().enumerate() {
        by_version.entry(group.op_version).or_default().push(number);
    }
    let goes_first = targets.iter().any(|target| target.options.init_first);

    for (index, target) in fetching(targets).filter(|(_, target)| target.observed.fetch.is_none()) {
        let usual = uids::for_fetch(pod, target, config);
        let (owner, writer) = (
            file_access::needed_owner(pod, target, usual),
            writers.last_before(target),
        );
        let can_serve = |group: &Group<'_>| {
            let first = group.first_member.min(target.observed.place);
            (owner.is_none() || !group.is_uid_fixed || group.uid == owner)
                && group.writer.max(writer).is_none_or(|writer| writer < first)
                && (!goes_first || group.writer.is_some() == writer.is_some())
        };
        let candidates = by_version.entry(target.op_version()).or_default();
        let found = candidates
            .iter()
            .copied()
            .take(MOST_TRIED)
            .find(|number| can_serve(&groups[*number]));
        let group = if let Some(number) = found {
            &mut groups[number]
        } else {
            candidates.push(groups.len());
            groups.push_mut(Group::new(
                names::fetch_container(target.name()),
                target,
                usual,
                false,
            ))
        };
        group.add(index, target, writer);
        if owner.is_some() {
            (group.uid, group.is_uid_fixed) = (owner, true);
        }
    }
    groups.sort_by_key(|group| group.first_member);
    groups
}

/// A container stays with the fetch that an earlier pass gave it, which may hold its only token.
fn from_earlier_pass<'a>(
    pod: &Pod<'_>,
    targets: &[Target<'a>],
    writers: &Writers<'_>,
) -> Vec<Group<'a>> {
    let mut by_name: BTreeMap<&str, Group<'a>> = BTreeMap::new();
    for (index, target) in fetching(targets) {
        let Some(fetch) = target.observed.fetch else {
            continue;
        };
        let new = || Group::new(fetch.name.to_string(), target, pod.uid_of(fetch), true);
        by_name.entry(&fetch.name).or_insert_with(new).add(
            index,
            target,
            writers.last_before(target),
        );
    }
    // Another webhook may have changed the uid that must own the files.
    for group in by_name.values_mut() {
        let members = group.members.iter().map(|index| &targets[*index]);
        let owners: BTreeSet<i64> = members
            .filter_map(|target| file_access::needed_owner(pod, target, group.uid))
            .collect();
        if owners.len() == 1 {
            group.uid = owners.first().copied();
        }
    }
    let mut groups: Vec<Group<'a>> = by_name.into_values().collect();
    groups.sort_by_key(|group| group.first_member);
    groups
}

fn fetching<'t, 'a>(targets: &'t [Target<'a>]) -> impl Iterator<Item = (usize, &'t Target<'a>)> {
    targets
        .iter()
        .enumerate()
        .filter(|(_, target)| target.delivery.files().is_some())
}
