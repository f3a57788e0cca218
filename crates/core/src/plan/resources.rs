//! Sizes the helpers that run to completion.
//!
//! Each gets a copy of the resources of one injected container. Kubernetes counts only the largest
//! init container, so the pod's scheduling, quota, `LimitRange` and `QoS` class stay as they were.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ResourceRequirements;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use serde_json::value::RawValue;

use crate::config::{MEMORY_FOR_CONNECT, MEMORY_FOR_OP};
use crate::observe::Observation;
use crate::pod::quantity::{is_less, is_same, number, text};
use crate::pod::{Amounts, Resources};
use crate::targets::Target;

pub const CPU: &str = "cpu";
pub const MEMORY: &str = "memory";
pub const MEBIBYTE: f64 = 1024.0 * 1024.0;

/// Limits or requests, by the name of the resource.
pub type Quantities = BTreeMap<String, Quantity>;

pub struct HelperSizing<'a> {
    /// The resources of the injected container that has the largest memory limit.
    of_app: Resources<'a>,
    /// The pod-level resources.
    of_pod: Resources<'a>,
    /// Whether the pod's own containers give it the `QoS` class Guaranteed.
    is_guaranteed: bool,
}

impl<'a> HelperSizing<'a> {
    pub fn new(observation: &Observation<'a>, targets: &[Target<'a>]) -> Self {
        let mut largest: Option<Resources<'a>> = None;
        for resources in targets
            .iter()
            .filter_map(|target| target.container().resources)
        {
            if largest
                .is_none_or(|largest| memory_limit_bytes(resources) > memory_limit_bytes(largest))
            {
                largest = Some(resources);
            }
        }
        Self {
            of_app: largest.unwrap_or_default(),
            of_pod: observation.pod.spec.resources.unwrap_or_default(),
            is_guaranteed: observation
                .own_containers()
                .all(|observed| is_guaranteed(observed.container.resources.unwrap_or_default())),
        }
    }

    /// `has_op` says that the helper runs in `op`'s image, and so needs more memory.
    pub fn requirements(&self, has_op: bool) -> Option<ResourceRequirements> {
        let mut limits = quantities(self.of_app.limits);
        let mut requests = quantities(self.of_app.requests);
        if has_op {
            self.raise_memory_for_op(&mut limits, &mut requests);
        }
        if limits.is_empty() && requests.is_empty() {
            return None;
        }
        Some(ResourceRequirements {
            limits: (!limits.is_empty()).then_some(limits),
            requests: (!requests.is_empty()).then_some(requests),
            claims: None,
        })
    }

    fn raise_memory_for_op(&self, limits: &mut Quantities, requests: &mut Quantities) {
        let Some(app_limit) = self.of_app.memory_limit() else {
            return;
        };
        // The API server refuses a container whose limit passes the pod's.
        let raised = match self.of_pod.memory_limit() {
            Some(pod_limit) if is_less(pod_limit, MEMORY_FOR_OP) => pod_limit,
            _ => MEMORY_FOR_OP,
        };
        if !is_less(app_limit, raised) {
            return;
        }
        limits.insert(MEMORY.into(), Quantity(raised.into()));
        // If the request were left unset, it would default to the raised limit.
        let request = requests
            .entry(MEMORY.into())
            .or_insert_with(|| Quantity(app_limit.into()));
        // Keeping the ratio of limit to request keeps the QoS class, and satisfies a LimitRange.
        // With pod-level resources the request stays, because it must not pass the pod's.
        if !self.has_pod_level_resources() {
            request.0 = in_proportion(&request.0, app_limit, raised);
        }
    }

    pub fn is_too_small_for_connect(&self) -> bool {
        self.of_app
            .memory_limit()
            .is_some_and(|limit| is_less(limit, MEMORY_FOR_CONNECT))
    }

    /// New resources for a helper from an earlier pass, if an autoscaler has changed the app's
    /// since then. Returns `None` if the helper's `present` ones are right.
    pub fn correction(&self, present: Resources<'_>, has_op: bool) -> Option<ResourceRequirements> {
        let wanted = self.requirements(has_op).unwrap_or_default();
        let limits = wanted.limits.clone().unwrap_or_default();
        if are_equivalent(
            present,
            &limits,
            wanted.requests.clone().unwrap_or_default(),
        ) {
            return None;
        }
        // 0.1.0 raised only the limit, unless the pod was Guaranteed. Its pods stay unchanged.
        let app_requests = with_default_requests(
            quantities(self.of_app.requests),
            &quantities(self.of_app.limits),
        );
        if !self.is_guaranteed && are_equivalent(present, &limits, app_requests) {
            return None;
        }
        Some(wanted)
    }

    fn has_pod_level_resources(&self) -> bool {
        !quantities(self.of_pod.limits).is_empty() || !quantities(self.of_pod.requests).is_empty()
    }
}

fn memory_limit_bytes(resources: Resources<'_>) -> f64 {
    resources.memory_limit().and_then(number).unwrap_or(0.0)
}

/// Whether a container with these resources meets the rule for the `QoS` class Guaranteed.
pub fn is_guaranteed(resources: Resources<'_>) -> bool {
    let limits = resources.limits.unwrap_or_default();
    let requests = resources.requests.unwrap_or_default();
    requests_its_limit(limits.cpu, requests.cpu)
        && requests_its_limit(limits.memory, requests.memory)
}

/// A missing request defaults to the limit, and a limit of zero is no limit.
fn requests_its_limit(limit: Option<&RawValue>, request: Option<&RawValue>) -> bool {
    let Some(limit) = limit.map(text) else {
        return false;
    };
    is_less("0", limit) && request.is_none_or(|request| !is_less(text(request), limit))
}

/// Grows `request` by the factor that takes `limit` to `raised`, and rounds up to whole MiB.
fn in_proportion(request: &str, limit: &str, raised: &str) -> String {
    let [request, limit, raised] =
        [request, limit, raised].map(|amount| number(amount).unwrap_or_default());
    format!("{}Mi", (request * raised / limit / MEBIBYTE).ceil())
}

/// Whether `present` equals these limits and requests, once the API server has added its defaults.
fn are_equivalent(present: Resources<'_>, limits: &Quantities, requests: Quantities) -> bool {
    let present_limits = quantities(present.limits);
    let present_requests = with_default_requests(quantities(present.requests), &present_limits);
    are_same(&present_limits, limits)
        && are_same(&present_requests, &with_default_requests(requests, limits))
}

/// The API server gives each missing request the value of its limit.
pub fn with_default_requests(requests: Quantities, limits: &Quantities) -> Quantities {
    let mut all = limits.clone();
    all.extend(requests);
    all
}

fn are_same(one: &Quantities, other: &Quantities) -> bool {
    one.keys().eq(other.keys())
        && one
            .values()
            .zip(other.values())
            .all(|(one, other)| is_same(&one.0, &other.0))
}

pub fn quantities(amounts: Option<Amounts<'_>>) -> Quantities {
    let Amounts {
        cpu,
        memory,
        ephemeral_storage,
    } = amounts.unwrap_or_default();
    let mut quantities = Quantities::new();
    for (name, amount) in [
        (CPU, cpu),
        (MEMORY, memory),
        ("ephemeral-storage", ephemeral_storage),
    ] {
        if let Some(amount) = amount {
            quantities.insert(name.into(), Quantity(text(amount).into()));
        }
    }
    quantities
}
