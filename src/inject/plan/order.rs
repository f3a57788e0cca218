//! Where our init containers go.

use std::collections::BTreeSet;

use super::wanted::{Changes, Id};
use crate::inject::names::SECRETS_PREFIX;
use crate::inject::observe::{Observation, Observed, Role};
use crate::inject::targets::Target;
use crate::message::{Denial, Reason};
use crate::pod::Place;

pub struct Helper<'a> {
    pub role: Role,
    pub slot: Option<Slot>,
    pub changes: Changes<'a>,
}

/// Where a fetch must run that reads what one of the pod's init containers writes.
#[derive(Clone, Copy)]
pub struct Slot {
    pub writer: Place,
    /// The first container that it serves.
    pub reader: Place,
}

/// Sorts init containers by the one that each is, or goes in front of. Those that go in front keep the helpers' order.
type Rank = (Place, usize);
const ITSELF: usize = usize::MAX;
const END: Place = Place::App(0);

/// Missing helpers go as late as they can, and one that would run too late or too early is moved. The others stay.
pub fn wanted(
    observation: &Observation<'_>,
    targets: &[Target<'_>],
    helpers: &[Helper<'_>],
) -> Result<Vec<Id>, Denial> {
    let ids: BTreeSet<Id> = helpers.iter().map(|helper| helper.changes.id).collect();
    let init_containers = observation.containers.iter().take_while(|observed| observed.place < END);
    let others = || init_containers.clone().filter(|observed| !ids.contains(&Id::Existing(observed.place)));
    let barrier = barrier(others(), targets);

    let mut ranks: Vec<Rank> = Vec::new();
    for (number, helper) in helpers.iter().enumerate() {
        let latest = helper.slot.map_or(barrier, |slot| slot.reader.min(END));
        if helper.slot.is_some_and(|slot| slot.writer >= latest) {
            let name = &observation.pod.container(latest).name;
            let message = "its fetch also needs a fileKeyRef that a later init container writes; \
                create the pod with that fileKeyRef in its original manifest";
            return Err(Denial::about(name, Reason::Conflict, message));
        }
        ranks.push(match helper.changes.id {
            Id::Existing(now) if now < latest && helper.slot.is_none_or(|slot| slot.writer < now) => (now, ITSELF),
            _ => (latest, number),
        });
    }
    // A fetch runs the program that this one copies.
    let with_role = |role: Role| (0..helpers.len()).filter(move |number| helpers[*number].role == role);
    let first_fetch = with_role(Role::Fetch).map(|number| ranks[number]).min();
    if let Some((number, fetch)) = with_role(Role::CopyLaunch).next().zip(first_fetch)
        && ranks[number] > fetch
    {
        ranks[number] = (fetch.0, number);
    }

    let mut order: Vec<(Rank, Id)> = ranks.into_iter().zip(helpers.iter().map(|helper| helper.changes.id)).collect();
    order.extend(others().map(|observed| ((observed.place, ITSELF), Id::Existing(observed.place))));
    order.sort();
    Ok(order.into_iter().map(|(_, id)| id).collect())
}

/// The container that helpers must come before. A guest is none: one that restores our volumes must run before they
/// are filled afresh.
fn barrier<'o>(others: impl Iterator<Item = &'o Observed<'o>>, targets: &[Target<'_>]) -> Place {
    let goes_first = targets.iter().any(|target| target.options.init_first);
    let reads_secrets = |observed: &Observed<'_>| {
        observed.container.volume_mounts.iter().any(|mount| mount.name.starts_with(SECRETS_PREFIX))
    };
    let needs_them = others.filter(|observed| !observed.is_guest && (goes_first || reads_secrets(observed)));
    let first_target = targets.first().map(|target| target.observed.place);
    needs_them.map(|observed| observed.place).chain(first_target).fold(END, Place::min)
}
