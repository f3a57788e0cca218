//! Sizes the sidecar `op-refresh`.
//!
//! A sidecar's resources add to the pod's, and count for the pod's `QoS` class. A horizontal
//! autoscaler divides the pod's usage by all its requests, so an idle sidecar must request little,
//! and the autoscaler stops working if any container lacks a request. A `LimitRange` may cap the
//! ratio of limit to request.

use k8s_openapi::api::core::v1::ResourceRequirements;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use op_contract::diagnostic::Diagnostic;

use super::resources::{
    CPU, MEBIBYTE, MEMORY, Quantities, is_guaranteed, quantities, with_default_requests,
};
use crate::codes;
use crate::config::MEMORY_FOR_OP;
use crate::observe::Observation;
use crate::pod::Resources;
use crate::pod::quantity::{is_less, number};

/// The sidecar requests at most this percentage of the CPU that the apps request, if it can.
const CPU_PERCENT: f64 = 5.0;
const MILLICORE: f64 = 0.001;
// These amounts are in millicores. Under the lowest limits, a round would take too long.
const USUAL_CPU_REQUEST: f64 = 10.0;
const HIGHEST_CPU_LIMIT: f64 = 100.0;
const LOWEST_CPU_LIMIT: f64 = 10.0;
const LOWEST_CPU_LIMIT_WITH_OP: f64 = 50.0;

/// The sidecar's request and limit of one resource, where the administrator has chosen none.
struct DefaultAmounts {
    resource: &'static str,
    /// The request rises above this if the ratio of limit to request demands that.
    request: String,
    limit: String,
    /// The highest ratio of limit to request among the pod's own containers.
    max_ratio: f64,
}

impl DefaultAmounts {
    fn request_for(&self, limit: &str) -> Quantity {
        let least = number(limit).unwrap_or_default() / self.max_ratio;
        let in_proportion = if self.resource == CPU {
            format!("{}m", round_up(least / MILLICORE))
        } else {
            format!("{}Mi", round_up(least / MEBIBYTE))
        };
        if is_less(&self.request, &in_proportion) {
            Quantity(in_proportion)
        } else {
            Quantity(self.request.clone())
        }
    }
}

/// A result that should be whole may be off by a rounding error.
fn round_up(amount: f64) -> f64 {
    (amount - 1e-6).ceil()
}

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
    /// What the containers that run beside the sidecar request, in millicores.
    cpu_of_apps: f64,
    max_cpu_ratio: f64,
    max_memory_ratio: f64,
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
        let apps = observation
            .own_containers()
            .filter(|app| app.is_long_lived());
        let cpu_requests =
            apps.filter_map(|app| request_and_limit(app.container.resources?, CPU).0);
        Self {
            class,
            needs_cpu_limit,
            cpu_of_apps: (cpu_requests.sum::<f64>() / MILLICORE).round(),
            max_cpu_ratio: max_ratio(observation, CPU),
            max_memory_ratio: max_ratio(observation, MEMORY),
        }
    }

    fn default_cpu(&self, has_op: bool) -> DefaultAmounts {
        let share = if self.cpu_of_apps > 0.0 {
            (self.cpu_of_apps * CPU_PERCENT / 100.0).floor().max(1.0)
        } else {
            USUAL_CPU_REQUEST
        };
        let lowest_limit = if has_op {
            LOWEST_CPU_LIMIT_WITH_OP
        } else {
            LOWEST_CPU_LIMIT
        };
        let limit = (share * self.max_cpu_ratio).clamp(lowest_limit, HIGHEST_CPU_LIMIT);
        DefaultAmounts {
            resource: CPU,
            request: format!("{}m", share.min(USUAL_CPU_REQUEST)),
            limit: format!("{}m", limit.floor()),
            max_ratio: self.max_cpu_ratio,
        }
    }

    fn default_memory(&self, has_op: bool) -> DefaultAmounts {
        let (request, limit) = if has_op {
            ("32Mi", MEMORY_FOR_OP)
        } else {
            ("16Mi", "64Mi")
        };
        DefaultAmounts {
            resource: MEMORY,
            request: request.into(),
            limit: limit.into(),
            max_ratio: self.max_memory_ratio,
        }
    }

    /// A warning, if a sidecar with these resources would mislead an autoscaler.
    pub fn check_cpu_share(&self, sidecar: &ResourceRequirements) -> Option<Diagnostic> {
        let request = number(&sidecar.requests.as_ref()?.get(CPU)?.0)? / MILLICORE;
        let percent = (100.0 * request / self.cpu_of_apps).round();
        // No container can request less than one millicore.
        if !percent.is_finite() || percent <= CPU_PERCENT || request <= 1.0 {
            return None;
        }
        let cause = format!(
            "op-refresh adds {percent}% to the pod's CPU request, which an autoscaler counts as idle"
        );
        let remedy = "if the pod is autoscaled, use a ContainerResource metric";
        Some(Diagnostic::new(codes::SIDECAR_SHARE, cause).with_remedy(remedy))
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
        for defaults in [self.default_cpu(has_op), self.default_memory(has_op)] {
            let resource = defaults.resource;
            // A default gives way where it would put the request above the limit.
            let limit = match (limits.get(resource), requests.get(resource)) {
                (Some(limit), _) => limit.clone(),
                (None, Some(request)) if is_less(&defaults.limit, &request.0) => request.clone(),
                (None, _) => Quantity(defaults.limit.clone()),
            };
            let request = requests
                .entry(resource.into())
                .or_insert_with(|| defaults.request_for(&limit.0));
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

/// In cores or bytes. An amount of zero counts as none.
fn request_and_limit(resources: Resources<'_>, resource: &str) -> (Option<f64>, Option<f64>) {
    let limits = quantities(resources.limits);
    let requests = with_default_requests(quantities(resources.requests), &limits);
    let [request, limit] = [requests, limits]
        .map(|amounts| number(&amounts.get(resource)?.0).filter(|amount| *amount > 0.0));
    (request, limit)
}

/// The result is infinite if some container has no limit or no request, because no `LimitRange` can
/// then cap the ratio.
fn max_ratio(observation: &Observation<'_>, resource: &str) -> f64 {
    let mut highest = 1.0_f64;
    for observed in observation.own_containers() {
        let resources = observed.container.resources.unwrap_or_default();
        let (Some(request), Some(limit)) = request_and_limit(resources, resource) else {
            return f64::INFINITY;
        };
        highest = highest.max(limit / request);
    }
    highest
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
