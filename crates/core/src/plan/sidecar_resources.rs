//! Sizes `op-refresh`. A sidecar's amounts add to the pod's and count for its `QoS` class, and an autoscaler stops
//! working if one container has no request.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ResourceRequirements;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use super::resources::{Quantities, is_guaranteed, quantities};
use crate::config::MEMORY_FOR_OP;
use crate::observe::Observation;
use crate::pod::Resources;
use crate::pod::quantity::is_less;

const CPU: &str = "cpu";
const MEMORY: &str = "memory";

#[derive(Clone, Copy, PartialEq)]
enum Class {
    BestEffort,
    Burstable,
    Guaranteed,
}

pub struct SidecarSizing {
    /// Of the pod's own containers. `None` if the pod has amounts for all its containers together, which then decide.
    class: Option<Class>,
    /// A quota may then ask for one on every container.
    has_cpu_limits: bool,
}

fn has_amounts(resources: Resources<'_>) -> bool {
    let all = [resources.limits, resources.requests]
        .into_iter()
        .flat_map(quantities);
    all.into_iter()
        .any(|(name, amount)| [CPU, MEMORY].contains(&&*name) && is_less("0", &amount.0))
}

fn class_of(resources: Resources<'_>) -> Class {
    match (has_amounts(resources), is_guaranteed(resources)) {
        (_, true) => Class::Guaranteed,
        (true, false) => Class::Burstable,
        (false, false) => Class::BestEffort,
    }
}

impl SidecarSizing {
    pub fn new(observation: &Observation<'_>) -> Self {
        let own = observation
            .containers
            .iter()
            .filter(|observed| observed.role.is_none());
        let mut own = own.map(|observed| observed.container.resources.unwrap_or_default());
        let class = own
            .clone()
            .map(class_of)
            .reduce(|one, other| if one == other { one } else { Class::Burstable });
        Self {
            class: class.filter(|_| !observation.pod.spec.resources.is_some_and(has_amounts)),
            has_cpu_limits: own
                .any(|resources| resources.limits.is_some_and(|limits| limits.cpu.is_some())),
        }
    }

    /// Each amount in `chosen` stands in place of the usual one.
    pub fn requirements(
        &self,
        chosen: &ResourceRequirements,
        holds_op: bool,
    ) -> Option<ResourceRequirements> {
        let class = self.class.filter(|class| *class != Class::BestEffort)?;
        let mut requests: Quantities = chosen.requests.clone().unwrap_or_default();
        let mut limits: Quantities = chosen.limits.clone().unwrap_or_default();
        let usual = BTreeMap::from([
            (CPU, ("10m", "100m")),
            (
                MEMORY,
                if holds_op {
                    ("32Mi", MEMORY_FOR_OP)
                } else {
                    ("16Mi", "64Mi")
                },
            ),
        ]);
        for (name, (request, limit)) in usual {
            // A usual amount gives way where it would cross a chosen one.
            let limit = limits.get(name).map_or_else(
                || {
                    requests
                        .get(name)
                        .map(|own| &*own.0)
                        .filter(|own| is_less(limit, own))
                        .unwrap_or(limit)
                        .to_owned()
                },
                |own| own.0.clone(),
            );
            let request = requests
                .entry(name.into())
                .or_insert_with(|| Quantity(request.into()));
            if class == Class::Guaranteed || is_less(&limit, &request.0) {
                request.0.clone_from(&limit);
            }
            if name != CPU || self.has_cpu_limits {
                limits.insert(name.into(), Quantity(limit));
            }
        }
        Some(ResourceRequirements {
            limits: Some(limits),
            requests: Some(requests),
            claims: None,
        })
    }

    /// Whether a sidecar from an earlier pass still fits, now that an autoscaler may have changed the app.
    pub fn suits(&self, present: Resources<'_>) -> bool {
        match self.class {
            None => true,
            Some(Class::Burstable) => has_amounts(present),
            Some(class) => class_of(present) == class,
        }
    }
}
