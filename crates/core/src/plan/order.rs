//! Decides where our helpers go among the pod's init containers.
//!
//! A new helper goes as late as it can, so that the pod's own init containers run first, unless a
//! mesh would cut it off from the network. A helper from an earlier pass is moved only if it would run too late or too early.
//! The pod's own init containers keep their order.

use std::collections::BTreeSet;

use op_contract::diagnostic::Diagnostic;
use op_contract::refresh;

use super::changes::{ContainerChanges, ContainerId};
use crate::codes;
use crate::message::{Denial, DenialReason};
use crate::names::{RENDERED_PREFIX, SECRETS_PREFIX};
use crate::observe::{HelperRole, Observation, ObservedContainer};
use crate::pod::{ContainerIndex, VolumeMount, segments};
use crate::targets::Target;

/// Going in front of this container means going after every init container.
const FIRST_APP: ContainerIndex = ContainerIndex::App(0);

/// The init containers with which a mesh sends the pod's traffic to its proxy.
const MESH_REDIRECTORS: [&str; 2] = ["istio-init", "linkerd-init"];
const MESH_PROXIES: [&str; 2] = ["istio-proxy", "linkerd-proxy"];

pub struct PlannedHelper<'a> {
    pub role: HelperRole,
    pub slot: Option<Slot>,
    pub changes: ContainerChanges<'a>,
}

/// The range in which a fetch must run if it has a copy of a `fileKeyRef`.
#[derive(Clone, Copy)]
pub struct Slot {
    /// The init container that writes the file.
    pub writer: ContainerIndex,
    /// The first container that the fetch serves.
    pub reader: ContainerIndex,
}

/// A sort key that gives an init container its position, relative to the pod as it is now.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    anchor: ContainerIndex,
    offset: Offset,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Offset {
    /// The helper goes in front of the anchor. The number orders those with the same anchor.
    InFront(usize),
    /// The container is the anchor, and stays where it is.
    Itself,
}

impl Position {
    fn unchanged(anchor: ContainerIndex) -> Self {
        Self {
            anchor,
            offset: Offset::Itself,
        }
    }

    fn in_front_of(anchor: ContainerIndex, rank: usize) -> Self {
        Self {
            anchor,
            offset: Offset::InFront(rank),
        }
    }
}

/// Returns all init containers in their wanted order. `helpers` are in the order in which they
/// must run.
pub fn of_init_containers(
    observation: &Observation<'_>,
    targets: &[Target<'_>],
    helpers: &[PlannedHelper<'_>],
) -> Result<Vec<ContainerId>, Denial> {
    let helper_ids: BTreeSet<ContainerId> =
        helpers.iter().map(|helper| helper.changes.id).collect();
    let others: Vec<&ObservedContainer<'_>> = init_containers(observation)
        .filter(|observed| !helper_ids.contains(&ContainerId::Existing(observed.place)))
        .collect();
    let limits = OrderLimits::new(observation, targets, &others);

    let mut positions = Vec::new();
    for (rank, helper) in helpers.iter().enumerate() {
        positions.push(limits.position_of(helper, rank, observation)?);
    }
    put_launch_copy_before_fetches(helpers, &mut positions);
    put_sidecars_after_fetches(helpers, &mut positions);

    let mut order: Vec<(Position, ContainerId)> = Vec::new();
    for (helper, position) in helpers.iter().zip(positions) {
        order.push((position, helper.changes.id));
    }
    for other in others {
        order.push((
            Position::unchanged(other.place),
            ContainerId::Existing(other.place),
        ));
    }
    order.sort();
    Ok(order.into_iter().map(|(_, id)| id).collect())
}

fn init_containers<'o, 'a>(
    observation: &'o Observation<'a>,
) -> impl Iterator<Item = &'o ObservedContainer<'a>> {
    observation
        .containers
        .iter()
        .take_while(|observed| observed.place < FIRST_APP)
}

/// The containers that helpers must run before.
struct OrderLimits {
    /// The pod's own init containers that mount files which a fetch writes, in order.
    readers: Vec<ContainerIndex>,
    /// Every helper without a [`Slot`] must run before this container.
    first_dependent: ContainerIndex,
}

impl OrderLimits {
    /// `others` are the init containers that are not planned helpers.
    fn new(
        observation: &Observation<'_>,
        targets: &[Target<'_>],
        others: &[&ObservedContainer<'_>],
    ) -> Self {
        // A guest that restores our volumes from a backup must run before the helpers fill them
        // afresh, so the helpers are not moved in front of it. If the pod has lost all its helpers,
        // nothing shows that the guest ran first, and it counts like any other container.
        let has_helpers = init_containers(observation).any(|observed| observed.role.is_some());
        let dependents: Vec<&ObservedContainer<'_>> = others
            .iter()
            .copied()
            .filter(|observed| {
                !(observed.is_guest && has_helpers) || needs_fetched_folder(observed)
            })
            .collect();
        let readers: Vec<ContainerIndex> = dependents
            .iter()
            .filter(|observed| reads_secrets(observed))
            .map(|observed| observed.place)
            .collect();

        let mut first_dependent = FIRST_APP;
        if let Some(first_target) = targets.first() {
            first_dependent = first_dependent.min(first_target.observed.place);
        }
        if let Some(first_reader) = readers.first() {
            first_dependent = first_dependent.min(*first_reader);
        }
        if targets.iter().any(|target| target.options.init_first)
            && let Some(first) = dependents.first()
        {
            first_dependent = first_dependent.min(first.place);
        }
        if targets.iter().any(Target::has_fetch)
            && let Some(redirector) = redirector_without_proxy(others)
        {
            first_dependent = first_dependent.min(redirector);
        }
        Self {
            readers,
            first_dependent,
        }
    }

    fn position_of(
        &self,
        helper: &PlannedHelper<'_>,
        rank: usize,
        observation: &Observation<'_>,
    ) -> Result<Position, Denial> {
        let must_follow = helper.slot.map(|slot| slot.writer);
        let must_precede = match helper.slot {
            Some(slot) => slot.reader.min(self.first_reader_after(slot.writer)),
            None => self.first_dependent,
        };
        if must_follow.is_some_and(|writer| writer >= must_precede) {
            return Err(no_possible_order(
                &observation.pod.container(must_precede).name,
            ));
        }
        if let ContainerId::Existing(current) = helper.changes.id
            && current < must_precede
            && must_follow.is_none_or(|writer| writer < current)
        {
            return Ok(Position::unchanged(current));
        }
        Ok(Position::in_front_of(must_precede, rank))
    }

    fn first_reader_after(&self, container: ContainerIndex) -> ContainerIndex {
        let next = self.readers.partition_point(|reader| *reader <= container);
        self.readers.get(next).copied().unwrap_or(FIRST_APP)
    }
}

/// If a mesh's proxy is an ordinary container, then no init container after the mesh's own has a
/// network. A proxy that is a native sidecar starts among the init containers, and so does no harm.
fn redirector_without_proxy(init_containers: &[&ObservedContainer<'_>]) -> Option<ContainerIndex> {
    let mut names = init_containers.iter().map(|observed| observed.name());
    if names.any(|name| MESH_PROXIES.contains(&name)) {
        return None;
    }
    let redirector = init_containers
        .iter()
        .find(|observed| MESH_REDIRECTORS.contains(&observed.name()))?;
    Some(redirector.place)
}

fn no_possible_order(container: &str) -> Denial {
    let cause = "its fetch also needs a fileKeyRef that a later init container writes";
    let diagnostic = Diagnostic::new(codes::INIT_ORDER_CONFLICT, cause)
        .with_remedy("create the pod with that fileKeyRef in its original manifest")
        .in_container(container);
    DenialReason::Conflict.deny(diagnostic)
}

/// The indexes of the helpers that have this role.
fn with_role(helpers: &[PlannedHelper<'_>], role: HelperRole) -> Vec<usize> {
    (0..helpers.len())
        .filter(|index| helpers[*index].role == role)
        .collect()
}

/// A fetch in `op`'s image runs the `op-launch` that the copy helper puts in place.
fn put_launch_copy_before_fetches(helpers: &[PlannedHelper<'_>], positions: &mut [Position]) {
    let fetches = with_role(helpers, HelperRole::Fetch);
    let Some(first_fetch) = fetches.into_iter().map(|index| positions[index]).min() else {
        return;
    };
    for index in with_role(helpers, HelperRole::CopyLaunch) {
        if positions[index] > first_fetch {
            positions[index] = Position::in_front_of(first_fetch.anchor, index);
        }
    }
}

/// A sidecar mounts what the fetches have made. A new one goes last of all, because Kubernetes adds
/// a sidecar's requests to those of each init container that follows it.
fn put_sidecars_after_fetches(helpers: &[PlannedHelper<'_>], positions: &mut [Position]) {
    let fetches = with_role(helpers, HelperRole::Fetch);
    let last_fetch = fetches.into_iter().map(|index| positions[index]).max();
    for index in with_role(helpers, HelperRole::Refresh) {
        positions[index] = match helpers[index].changes.id {
            ContainerId::Existing(current) if Some(Position::unchanged(current)) > last_fetch => {
                Position::unchanged(current)
            }
            _ => Position::in_front_of(FIRST_APP, helpers.len() + index),
        };
    }
}

fn reads_secrets(observed: &ObservedContainer<'_>) -> bool {
    let mut mounts = observed.container.volume_mounts.iter();
    mounts.any(|mount| mount.name.starts_with(SECRETS_PREFIX)) || needs_fetched_folder(observed)
}

/// Whether the container mounts, by `subPath`, a folder that a fetch makes. If it started before
/// the fetch, the kubelet would make an empty folder there that belongs to root.
fn needs_fetched_folder(observed: &ObservedContainer<'_>) -> bool {
    observed
        .container
        .volume_mounts
        .iter()
        .any(is_of_fetched_folder)
}

fn is_of_fetched_folder(mount: &VolumeMount<'_>) -> bool {
    if mount.name.starts_with(RENDERED_PREFIX) {
        return mount.sub_path.is_some() || mount.sub_path_expr.is_some();
    }
    let sub_path = mount.sub_path.as_deref().unwrap_or_default();
    mount.name.starts_with(SECRETS_PREFIX) && segments(sub_path).first() == Some(&refresh::FOLDER)
}
