//! Where our init containers go.

use std::collections::BTreeSet;

use op_contract::refresh;

use super::changes::{ContainerChanges, ContainerId};
use crate::message::{Denial, DenialReason};
use crate::names::{RENDERED_PREFIX, SECRETS_PREFIX};
use crate::observe::{HelperRole, Observation, Observed};
use crate::pod::{ContainerIndex, segments};
use crate::targets::Target;

pub struct Helper<'a> {
    pub role: HelperRole,
    pub slot: Option<Slot>,
    pub changes: ContainerChanges<'a>,
}

/// Where a fetch must run that reads what one of the pod's init containers writes.
#[derive(Clone, Copy)]
pub struct Slot {
    pub writer: ContainerIndex,
    /// The first container that it serves.
    pub reader: ContainerIndex,
}

/// Sorts init containers by the one that each is, or goes in front of. Those that go in front keep the helpers' order.
type Rank = (ContainerIndex, usize);
const ITSELF: usize = usize::MAX;
const END: ContainerIndex = ContainerIndex::App(0);

/// Missing helpers go as late as they can, and one that would run too late or too early is moved. The others stay.
pub fn wanted(
    observation: &Observation<'_>,
    targets: &[Target<'_>],
    helpers: &[Helper<'_>],
) -> Result<Vec<ContainerId>, Denial> {
    let ids: BTreeSet<ContainerId> = helpers.iter().map(|helper| helper.changes.id).collect();
    let init_containers = observation
        .containers
        .iter()
        .take_while(|observed| observed.place < END);
    let others = || {
        init_containers
            .clone()
            .filter(|observed| !ids.contains(&ContainerId::Existing(observed.place)))
    };
    // A guest that restores our volumes must run before they are filled afresh. With no helper left, nothing shows that.
    let has_helpers = init_containers
        .clone()
        .any(|observed| observed.role.is_some());
    let waiting = || {
        others().filter(|observed| !(observed.is_guest && has_helpers) || mounts_a_copy(observed))
    };
    let readers: Vec<ContainerIndex> = waiting()
        .filter(|observed| reads_secrets(observed))
        .map(|observed| observed.place)
        .collect();
    let first = waiting()
        .next()
        .filter(|_| targets.iter().any(|target| target.options.init_first));
    let firsts = first
        .into_iter()
        .chain(targets.first().map(|target| &target.observed))
        .map(|observed| observed.place);
    let barrier = firsts
        .chain(readers.first().copied())
        .fold(END, ContainerIndex::min);

    let mut ranks: Vec<Rank> = Vec::new();
    for (number, helper) in helpers.iter().enumerate() {
        let latest = helper.slot.map_or(barrier, |slot| {
            let next_reader = readers.get(readers.partition_point(|reader| *reader <= slot.writer));
            slot.reader.min(next_reader.copied().unwrap_or(END))
        });
        if helper.slot.is_some_and(|slot| slot.writer >= latest) {
            let name = &observation.pod.container(latest).name;
            let message = "its fetch also needs a fileKeyRef that a later init container writes; \
                create the pod with that fileKeyRef in its original manifest";
            return Err(Denial::about(name, DenialReason::Conflict, message));
        }
        ranks.push(match helper.changes.id {
            ContainerId::Existing(now)
                if now < latest && helper.slot.is_none_or(|slot| slot.writer < now) =>
            {
                (now, ITSELF)
            }
            _ => (latest, number),
        });
    }
    // A fetch runs the program that this one copies.
    let with_role =
        |role: HelperRole| (0..helpers.len()).filter(move |number| helpers[*number].role == role);
    let first_fetch = with_role(HelperRole::Fetch)
        .map(|number| ranks[number])
        .min();
    if let Some((number, fetch)) = with_role(HelperRole::CopyLaunch).next().zip(first_fetch)
        && ranks[number] > fetch
    {
        ranks[number] = (fetch.0, number);
    }

    // A sidecar goes last, where its requests add to no init container's. It mounts what the fetches have made.
    let last_fetch = with_role(HelperRole::Fetch)
        .map(|number| ranks[number])
        .max();
    for number in with_role(HelperRole::Refresh) {
        ranks[number] = match helpers[number].changes.id {
            ContainerId::Existing(now) if Some((now, ITSELF)) > last_fetch => (now, ITSELF),
            _ => (END, helpers.len() + number),
        };
    }

    let mut order: Vec<(Rank, ContainerId)> = ranks
        .into_iter()
        .zip(helpers.iter().map(|helper| helper.changes.id))
        .collect();
    order.extend(others().map(|observed| {
        (
            (observed.place, ITSELF),
            ContainerId::Existing(observed.place),
        )
    }));
    order.sort();
    Ok(order.into_iter().map(|(_, id)| id).collect())
}

fn reads_secrets(observed: &Observed<'_>) -> bool {
    observed
        .container
        .volume_mounts
        .iter()
        .any(|mount| mount.name.starts_with(SECRETS_PREFIX))
        || mounts_a_copy(observed)
}

/// Were it to start before the fetch, the kubelet would make an empty folder of root's at that `subPath`.
fn mounts_a_copy(observed: &Observed<'_>) -> bool {
    let mut mounts = observed.container.volume_mounts.iter();
    mounts.any(|mount| {
        let is_refreshed = mount
            .sub_path
            .as_deref()
            .is_some_and(|path| segments(path).first() == Some(&refresh::FOLDER));
        (mount.name.starts_with(RENDERED_PREFIX)
            && (mount.sub_path.is_some() || mount.sub_path_expr.is_some()))
            || (mount.name.starts_with(SECRETS_PREFIX) && is_refreshed)
    })
}
