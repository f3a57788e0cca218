//! Decides which containers share a fetch. Each init container adds about a second to a pod's
//! start, so all containers that can share one do.

use std::collections::{BTreeMap, BTreeSet};

use op_contract::backend::Backend;

use super::file_key_refs::FileWriters;
use super::order::Slot;
use super::recipe::HelperImage;
use super::{file_access, uids};
use crate::config::Config;
use crate::names;
use crate::pod::{ContainerIndex, Pod};
use crate::targets::Target;

/// A container is offered to at most this many of the groups that have its back end and image. No
/// real pod has more, and the limit keeps the search linear for a pod that was made to be costly.
const MAX_GROUPS_TRIED: usize = 32;

/// The containers that one fetch serves.
pub struct FetchGroup<'a> {
    /// The name of the fetch.
    pub name: String,
    pub backend: Backend,
    pub image: HelperImage<'a>,
    /// The uid of the fetch. With `None`, the fetch has the pod's uid.
    pub uid: Option<i64>,
    /// Whether a member needs the fetch to have that uid, or an earlier pass has chosen it.
    is_uid_fixed: bool,
    /// The last init container that writes a file which a member reads by `fileKeyRef`.
    last_writer: Option<ContainerIndex>,
    first_member: ContainerIndex,
    /// Indexes into the list of targets, in ascending order.
    pub members: Vec<usize>,
}

/// What one container needs of its fetch.
struct FetchNeeds {
    /// The container's index in the list of targets.
    index: usize,
    place: ContainerIndex,
    required_uid: Option<i64>,
    last_writer: Option<ContainerIndex>,
}

impl<'a> FetchGroup<'a> {
    fn new(name: String, first: &Target<'a>, uid: Option<i64>) -> Self {
        Self {
            name,
            backend: first.backend,
            image: HelperImage::for_fetch(first),
            uid,
            is_uid_fixed: false,
            last_writer: None,
            first_member: first.observed.place,
            members: Vec::new(),
        }
    }

    /// The uid that the fetch runs as, if the pod says.
    pub fn effective_uid(&self, pod: &Pod<'_>) -> Option<i64> {
        self.uid.or(pod.uid())
    }

    pub fn slot(&self) -> Option<Slot> {
        self.last_writer.map(|writer| Slot {
            writer,
            reader: self.first_member,
        })
    }

    /// `runs_first` says that the pod wants its helpers before all its own init containers.
    fn can_take(&self, candidate: &FetchNeeds, runs_first: bool) -> bool {
        let uid_fits = candidate.required_uid.is_none()
            || !self.is_uid_fixed
            || self.uid == candidate.required_uid;
        // The fetch must run after every member's writer, and before every member.
        let first_member = self.first_member.min(candidate.place);
        let last_writer = self.last_writer.max(candidate.last_writer);
        let order_fits = last_writer.is_none_or(|writer| writer < first_member);
        // A fetch that could run first must not be held back by a member that needs a writer.
        let would_delay =
            runs_first && self.last_writer.is_some() != candidate.last_writer.is_some();
        uid_fits && order_fits && !would_delay
    }

    fn add(&mut self, candidate: &FetchNeeds) {
        let position = self
            .members
            .partition_point(|member| *member < candidate.index);
        self.members.insert(position, candidate.index);
        self.first_member = self.first_member.min(candidate.place);
        self.last_writer = self.last_writer.max(candidate.last_writer);
        if candidate.required_uid.is_some() {
            self.uid = candidate.required_uid;
            self.is_uid_fixed = true;
        }
    }
}

/// Returns the groups in the order of their first members. `pod_uid` is set if every fetch must have
/// the uid of the pod's own containers.
pub fn form<'a>(
    pod: &Pod<'_>,
    targets: &[Target<'a>],
    writers: &FileWriters<'_>,
    pod_uid: Option<i64>,
    config: &Config,
) -> Vec<FetchGroup<'a>> {
    let mut groups = groups_of_earlier_pass(pod, targets, writers);
    let mut indexes_by_kind: BTreeMap<(Backend, HelperImage<'_>), Vec<usize>> = BTreeMap::new();
    for (group_index, group) in groups.iter().enumerate() {
        indexes_by_kind
            .entry((group.backend, group.image))
            .or_default()
            .push(group_index);
    }
    let runs_first = targets.iter().any(|target| target.options.init_first);

    for (index, target) in targets.iter().enumerate() {
        if !target.has_fetch() || target.observed.fetch.is_some() {
            continue;
        }
        let default_uid = uids::for_fetch(pod, target, config);
        let candidate = FetchNeeds {
            index,
            place: target.observed.place,
            required_uid: file_access::required_owner(pod, target, default_uid),
            last_writer: writers.last_before(target),
        };
        let same_kind = indexes_by_kind
            .entry((target.backend, HelperImage::for_fetch(target)))
            .or_default();
        let fitting = same_kind
            .iter()
            .take(MAX_GROUPS_TRIED)
            .find(|group_index| groups[**group_index].can_take(&candidate, runs_first));
        if let Some(group_index) = fitting {
            groups[*group_index].add(&candidate);
        } else {
            let name = names::fetch_container(target.name());
            let mut group = FetchGroup::new(name, target, default_uid);
            group.add(&candidate);
            same_kind.push(groups.len());
            groups.push(group);
        }
    }
    if pod_uid.is_some() {
        for group in &mut groups {
            group.uid = pod_uid;
        }
    }
    groups.sort_by_key(|group| group.first_member);
    groups
}

/// A container stays with the fetch that an earlier pass gave it, because that fetch may hold the
/// only copy of its token.
fn groups_of_earlier_pass<'a>(
    pod: &Pod<'_>,
    targets: &[Target<'a>],
    writers: &FileWriters<'_>,
) -> Vec<FetchGroup<'a>> {
    let mut by_name: BTreeMap<&str, FetchGroup<'a>> = BTreeMap::new();
    for (index, target) in targets
        .iter()
        .enumerate()
        .filter(|(_, target)| target.has_fetch())
    {
        let Some(fetch) = target.observed.fetch else {
            continue;
        };
        let group = by_name.entry(&fetch.name).or_insert_with(|| FetchGroup {
            is_uid_fixed: true,
            ..FetchGroup::new(fetch.name.to_string(), target, pod.uid_of(fetch))
        });
        group.add(&FetchNeeds {
            index,
            place: target.observed.place,
            required_uid: None,
            last_writer: writers.last_before(target),
        });
    }

    let mut groups: Vec<FetchGroup<'a>> = by_name.into_values().collect();
    for group in &mut groups {
        // Another webhook may have changed the apps' uid since. If they still agree on the owner
        // that their files need, the fetch follows.
        let owners: BTreeSet<i64> = group
            .members
            .iter()
            .filter_map(|index| file_access::required_owner(pod, &targets[*index], group.uid))
            .collect();
        if owners.len() == 1 {
            group.uid = owners.first().copied();
        }
    }
    groups.sort_by_key(|group| group.first_member);
    groups
}
