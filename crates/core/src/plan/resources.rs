//! Sizes our init containers so that scheduling, quota, `LimitRange`s and the `QoS` class hold as they did.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ResourceRequirements;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use crate::config::{MEMORY_FOR_CONNECT, MEMORY_FOR_OP};
use crate::observe::Observation;
use crate::pod::quantity::{is_less, is_same, number, text};
use crate::pod::{Amounts, Resources};
use crate::targets::Target;

pub type Quantities = BTreeMap<String, Quantity>;

pub struct Sizing<'a> {
    /// Of the injected container with the largest memory limit.
    largest: Resources<'a>,
    of_pod: Resources<'a>,
    /// Whether the pod's own containers make it so.
    is_guaranteed: bool,
}

impl<'a> Sizing<'a> {
    pub fn new(observation: &Observation<'a>, targets: &[Target<'a>]) -> Self {
        let size =
            |resources: &Resources<'_>| resources.memory_limit().and_then(number).unwrap_or(0.0);
        let all = targets
            .iter()
            .filter_map(|target| target.container().resources);
        let largest = all.reduce(|best, other| {
            if size(&other) > size(&best) {
                other
            } else {
                best
            }
        });
        let mut own = observation
            .containers
            .iter()
            .filter(|observed| observed.role.is_none());
        Self {
            largest: largest.unwrap_or_default(),
            of_pod: observation.pod.spec.resources.unwrap_or_default(),
            is_guaranteed: own
                .all(|observed| is_guaranteed(observed.container.resources.unwrap_or_default())),
        }
    }

    pub fn requirements(&self, holds_op: bool) -> Option<ResourceRequirements> {
        let mut limits = quantities(self.largest.limits);
        let mut requests = quantities(self.largest.requests);
        if holds_op && let Some(limit) = self.largest.memory_limit() {
            let pod_limit = self.of_pod.memory_limit();
            let floor = pod_limit
                .filter(|pod_limit| is_less(pod_limit, MEMORY_FOR_OP))
                .unwrap_or(MEMORY_FOR_OP);
            if is_less(limit, floor) {
                limits.insert("memory".into(), Quantity(floor.into()));
                // Left unset, the request would default to the raised limit.
                let request = requests
                    .entry("memory".into())
                    .or_insert_with(|| Quantity(limit.into()));
                // The same ratio keeps the class, and satisfies a LimitRange. A pod's own request must not be passed.
                if !self.has_pod_level() {
                    request.0 = in_proportion(&request.0, limit, floor);
                }
            }
        }
        let if_any = |amounts: Quantities| (!amounts.is_empty()).then_some(amounts);
        let (limits, requests) = (if_any(limits), if_any(requests));
        (limits.is_some() || requests.is_some()).then_some(ResourceRequirements {
            limits,
            requests,
            claims: None,
        })
    }

    pub fn is_too_small_for_connect(&self) -> bool {
        self.largest
            .memory_limit()
            .is_some_and(|limit| is_less(limit, MEMORY_FOR_CONNECT))
    }

    /// What a helper from an earlier pass must get, if an autoscaler has changed the app's resources since.
    pub fn correction(
        &self,
        present: Resources<'_>,
        holds_op: bool,
    ) -> Option<ResourceRequirements> {
        let wanted = self.requirements(holds_op).unwrap_or_default();
        let limits = wanted.limits.clone().unwrap_or_default();
        let fits = |requests: Quantities| {
            let present_limits = quantities(present.limits);
            are_same(&present_limits, &limits)
                && are_same(
                    &defaulted(quantities(present.requests), &present_limits),
                    &defaulted(requests, &limits),
                )
        };
        // The first release raised only the limit, unless the pod was Guaranteed, and its pods are left as they are.
        let of_app = defaulted(
            quantities(self.largest.requests),
            &quantities(self.largest.limits),
        );
        let is_right = fits(wanted.requests.clone().unwrap_or_default())
            || (!self.is_guaranteed && fits(of_app));
        (!is_right).then_some(wanted)
    }

    fn has_pod_level(&self) -> bool {
        [self.of_pod.limits, self.of_pod.requests]
            .into_iter()
            .any(|amounts| !quantities(amounts).is_empty())
    }
}

pub fn is_guaranteed(resources: Resources<'_>) -> bool {
    let (limits, requests) = (
        resources.limits.unwrap_or_default(),
        resources.requests.unwrap_or_default(),
    );
    [(limits.cpu, requests.cpu), (limits.memory, requests.memory)]
        .into_iter()
        .all(|(limit, request)| {
            limit.map(text).is_some_and(|limit| {
                is_less("0", limit) && !request.is_some_and(|request| is_less(text(request), limit))
            })
        })
}

/// `request`, grown as `limit` grows to `raised`, and rounded up to whole MiB.
fn in_proportion(request: &str, limit: &str, raised: &str) -> String {
    let [request, limit, raised] =
        [request, limit, raised].map(|amount| number(amount).unwrap_or_default());
    format!(
        "{}Mi",
        (request * raised / limit / f64::from(1 << 20)).ceil()
    )
}

/// The API server gives each missing request the value of its limit.
fn defaulted(requests: Quantities, limits: &Quantities) -> Quantities {
    limits.clone().into_iter().chain(requests).collect()
}

fn are_same(one: &Quantities, other: &Quantities) -> bool {
    one.keys().eq(other.keys())
        && one
            .values()
            .zip(other.values())
            .all(|(one, other)| is_same(&one.0, &other.0))
}

pub fn quantities(amounts: Option<Amounts<'_>>) -> Quantities {
    let amounts = amounts.unwrap_or_default();
    let mut quantities = BTreeMap::new();
    for (name, amount) in [
        ("cpu", amounts.cpu),
        ("ephemeral-storage", amounts.ephemeral_storage),
        ("memory", amounts.memory),
    ] {
        quantities.extend(amount.map(|amount| (name.into(), Quantity(text(amount).into()))));
    }
    quantities
}
