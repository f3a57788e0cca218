//! Sizes the sidecar `op-refresh`.
//!
//! A sidecar's resources add to the pod's, and count for the pod's `QoS` class. A horizontal
//! autoscaler also stops working if any container lacks a request.

use k8s_openapi::api::core::v1::ResourceRequirements;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use super::resources::{CPU, MEMORY, Quantities, is_guaranteed, quantities};
use crate::config::MEMORY_FOR_OP;
use crate::observe::Observation;
use crate::pod::Resources;
use crate::pod::quantity::is_less;

/// The sidecar's request and limit of one resource, where the administrator has chosen none.
struct DefaultAmounts {
    resource: &'static str,
    request: &'static str,
    limit: &'static str,
}

const DEFAULT_CPU: DefaultAmounts = DefaultAmounts {
    resource: CPU,
    request: "10m",
    limit: "100m",
};
const DEFAULT_MEMORY: DefaultAmounts = DefaultAmounts {
    resource: MEMORY,
    request: "16Mi",
    limit: "64Mi",
};
const DEFAULT_MEMORY_WITH_OP: DefaultAmounts = DefaultAmounts {
    resource: MEMORY,
    request: "32Mi",
    limit: MEMORY_FOR_OP,
};

#[derive(Clone, Copy, PartialEq)]
enum QosClass {
    BestEffort,
    Burstable,
    Guaranteed,
}

pub struct SidecarSizing {
    /// The class that the pod's own containers give it. This is `None` if the pod has pod-level
    /// resources, because those then decide the class.
    class: Option<QosClass>,
    /// If any container has a CPU limit, a quota may demand one on every container.
    needs_cpu_limit: bool,
}

impl SidecarSizing {
    pub fn new(observation: &Observation<'_>) -> Self {
        let mut own = observation
            .own_containers()
            .map(|observed| observed.container.resources.unwrap_or_default());
        let class = if observation
            .pod
            .spec
            .resources
            .is_some_and(has_cpu_or_memory)
        {
            None
        } else {
            own.clone().map(qos_class).reduce(combine_classes)
        };
        let needs_cpu_limit =
            own.any(|resources| resources.limits.is_some_and(|limits| limits.cpu.is_some()));
        Self {
            class,
            needs_cpu_limit,
        }
    }

    /// Each amount in `configured` replaces the default for that amount. `has_op` says that the
    /// sidecar runs in `op`'s image.
    pub fn requirements(
        &self,
        configured: &ResourceRequirements,
        has_op: bool,
    ) -> Option<ResourceRequirements> {
        let class = self.class?;
        if class == QosClass::BestEffort {
            return None;
        }
        let mut requests: Quantities = configured.requests.clone().unwrap_or_default();
        let mut limits: Quantities = configured.limits.clone().unwrap_or_default();
        let memory = if has_op {
            DEFAULT_MEMORY_WITH_OP
        } else {
            DEFAULT_MEMORY
        };
        for defaults in [DEFAULT_CPU, memory] {
            let resource = defaults.resource;
            // A default gives way where it would put the request above the limit.
            let limit = match (limits.get(resource), requests.get(resource)) {
                (Some(limit), _) => limit.clone(),
                (None, Some(request)) if is_less(defaults.limit, &request.0) => request.clone(),
                (None, _) => Quantity(defaults.limit.into()),
            };
            let request = requests
                .entry(resource.into())
                .or_insert_with(|| Quantity(defaults.request.into()));
            if class == QosClass::Guaranteed || is_less(&limit.0, &request.0) {
                request.clone_from(&limit);
            }
            if resource != CPU || self.needs_cpu_limit {
                limits.insert(resource.into(), limit);
            }
        }
        Some(ResourceRequirements {
            limits: Some(limits),
            requests: Some(requests),
            claims: None,
        })
    }

    /// Whether the resources of a sidecar from an earlier pass still suit the pod's class. An
    /// autoscaler may have changed the app's resources since then.
    pub fn keeps_qos_class(&self, present: Resources<'_>) -> bool {
        match self.class {
            None => true,
            Some(QosClass::Burstable) => has_cpu_or_memory(present),
            Some(class) => qos_class(present) == class,
        }
    }
}

fn qos_class(resources: Resources<'_>) -> QosClass {
    if is_guaranteed(resources) {
        QosClass::Guaranteed
    } else if has_cpu_or_memory(resources) {
        QosClass::Burstable
    } else {
        QosClass::BestEffort
    }
}

fn combine_classes(one: QosClass, other: QosClass) -> QosClass {
    if one == other {
        one
    } else {
        QosClass::Burstable
    }
}

/// Only these two resources count for the class, and only with an amount above zero.
fn has_cpu_or_memory(resources: Resources<'_>) -> bool {
    [resources.limits, resources.requests]
        .into_iter()
        .flat_map(quantities)
        .any(|(name, amount)| (name == CPU || name == MEMORY) && is_less("0", &amount.0))
}
