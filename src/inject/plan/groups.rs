//! Which containers share a fetch. Each init container adds about a second to a pod's start, so all do that can.

use std::collections::BTreeSet;

use super::{file_access, uids};
use crate::inject::config::Config;
use crate::inject::names;
use crate::inject::targets::Target;
use crate::pod::Pod;

pub struct Group<'a> {
    /// Of its fetch container.
    pub name: String,
    /// The tag of the `op` image.
    pub version: &'a str,
    /// `None` leaves it to the pod.
    pub uid: Option<i64>,
    /// Whether another uid would no longer do.
    is_uid_fixed: bool,
    /// Indexes of targets, in the pod's order.
    pub members: Vec<usize>,
}

/// In the order of their first members.
pub fn form<'a>(pod: &Pod<'_>, targets: &[Target<'a>], config: &Config) -> Vec<Group<'a>> {
    let fetching = || targets.iter().enumerate().filter(|(_, target)| target.delivery.files().is_some());
    let mut groups: Vec<Group<'a>> = Vec::new();

    // A container stays with the fetch that an earlier pass gave it, which may hold its only token.
    for (index, target) in fetching() {
        let Some(fetch) = target.observed.fetch else { continue };
        match groups.iter_mut().find(|group| group.name == *fetch.name) {
            Some(group) => group.members.push(index),
            None => groups.push(Group {
                name: fetch.name.to_string(),
                version: target.options.version,
                uid: pod.uid_of(fetch),
                is_uid_fixed: true,
                members: vec![index],
            }),
        }
    }

    // Another webhook may have changed the uid that must own the files.
    for group in &mut groups {
        let members = group.members.iter().map(|index| &targets[*index]);
        let owners: BTreeSet<i64> =
            members.filter_map(|target| file_access::needed_owner(pod, target, group.uid)).collect();
        if owners.len() == 1 {
            group.uid = owners.first().copied();
        }
    }

    for (index, target) in fetching().filter(|(_, target)| target.observed.fetch.is_none()) {
        let usual = uids::for_fetch(pod, target.container(), config);
        let owner = file_access::needed_owner(pod, target, usual);
        let can_serve = |group: &Group<'_>| {
            group.version == target.options.version && (owner.is_none() || !group.is_uid_fixed || group.uid == owner)
        };
        let group = match groups.iter().position(can_serve) {
            Some(found) => &mut groups[found],
            None => groups.push_mut(Group {
                name: names::fetch_container(target.name()),
                version: target.options.version,
                uid: usual,
                is_uid_fixed: false,
                members: Vec::new(),
            }),
        };
        group.members.insert(group.members.partition_point(|member| *member < index), index);
        if owner.is_some() {
            (group.uid, group.is_uid_fixed) = (owner, true);
        }
    }
    groups.sort_by_key(|group| group.members[0]);
    groups
}
