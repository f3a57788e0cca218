//! Sizes our init containers so that scheduling, quota and the `QoS` class stay as they were.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ResourceRequirements;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use serde_json::value::RawValue;

use super::pod::{Amounts, Container, Pod, Resources};
use super::targets::Target;

/// `op` is large, and its copy in an in-memory volume is charged to the container that writes it.
const MEMORY_FLOOR: &str = "128Mi";

pub struct Sizing<'a> {
    pod: &'a Pod<'a>,
    largest: Resources<'a>,
}

impl<'a> Sizing<'a> {
    pub fn new(pod: &'a Pod<'a>, targets: &[Target<'a>]) -> Self {
        let size = |resources: &Resources<'_>| memory_limit(*resources).and_then(number).unwrap_or(0.0);
        let all = targets.iter().filter_map(|target| target.container.resources);
        let largest = all.reduce(|best, other| if size(&other) > size(&best) { other } else { best });
        Self { pod, largest: largest.unwrap_or_default() }
    }

    pub fn requirements(&self, holds_op: bool) -> Option<ResourceRequirements> {
        let mut limits = quantities(self.largest.limits);
        let mut requests = quantities(self.largest.requests);
        if holds_op && let Some(limit) = memory_limit(self.largest) {
            let pod_limit = self.pod.spec.resources.and_then(memory_limit);
            let floor = pod_limit.filter(|pod_limit| is_less(pod_limit, MEMORY_FLOOR)).unwrap_or(MEMORY_FLOOR);
            if is_less(limit, floor) {
                limits.insert("memory".into(), Quantity(floor.into()));
                // Left unset, the request would default to the raised limit.
                let request = requests.entry("memory".into()).or_insert_with(|| Quantity(limit.into()));
                if self.is_guaranteed_by_containers() {
                    *request = Quantity(floor.into());
                }
            }
        }
        let if_any = |amounts: BTreeMap<String, Quantity>| (!amounts.is_empty()).then_some(amounts);
        let (limits, requests) = (if_any(limits), if_any(requests));
        (limits.is_some() || requests.is_some()).then_some(ResourceRequirements { limits, requests, claims: None })
    }

    /// Pod-level resources, where set, decide the class alone.
    fn is_guaranteed_by_containers(&self) -> bool {
        let pod_level = self.pod.spec.resources.unwrap_or_default();
        [pod_level.limits, pod_level.requests].into_iter().all(|amounts| quantities(amounts).is_empty())
            && self.pod.containers().all(|(_, container)| container.is_helper() || is_guaranteed(container))
    }
}

fn is_guaranteed(container: &Container<'_>) -> bool {
    let resources = container.resources.unwrap_or_default();
    let (limits, requests) = (resources.limits.unwrap_or_default(), resources.requests.unwrap_or_default());
    [(limits.cpu, requests.cpu), (limits.memory, requests.memory)].into_iter().all(|(limit, request)| {
        limit
            .map(text)
            .is_some_and(|limit| is_less("0", limit) && !request.is_some_and(|request| is_less(text(request), limit)))
    })
}

/// A limit of zero is no limit.
fn memory_limit(resources: Resources<'_>) -> Option<&str> {
    resources.limits?.memory.map(text).filter(|limit| is_less("0", limit))
}

fn quantities(amounts: Option<Amounts<'_>>) -> BTreeMap<String, Quantity> {
    let amounts = amounts.unwrap_or_default();
    let mut quantities = BTreeMap::new();
    for (name, amount) in
        [("cpu", amounts.cpu), ("ephemeral-storage", amounts.ephemeral_storage), ("memory", amounts.memory)]
    {
        quantities.extend(amount.map(|amount| (name.into(), Quantity(text(amount).into()))));
    }
    quantities
}

fn text(quantity: &RawValue) -> &str {
    quantity.get().trim_matches('"')
}

fn is_less(left: &str, right: &str) -> bool {
    // The margin absorbs rounding: 0.7 and 700m are the same amount.
    number(left).zip(number(right)).is_some_and(|(left, right)| left < right * (1.0 - 1e-13))
}

fn number(quantity: &str) -> Option<f64> {
    let digits = quantity.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let power = |prefix: &str| {
        ["K", "M", "G", "T", "P", "E"].iter().zip(1..).find_map(|(known, power)| (*known == prefix).then_some(power))
    };
    let scale = match &quantity[digits.len()..] {
        "" => 1.0,
        "n" => 1e-9,
        "u" => 1e-6,
        "m" => 1e-3,
        "k" => 1e3,
        suffix => match suffix.strip_suffix('i') {
            Some(binary) => 1024_f64.powi(power(binary)?),
            None => 1000_f64.powi(power(suffix)?),
        },
    };
    Some(digits.parse::<f64>().ok()? * scale)
}

#[cfg(test)]
mod tests {
    use super::is_less;

    #[test]
    fn quantities_compare_across_units() {
        for (less, more) in [
            ("128M", "128Mi"),
            ("0.1Gi", "128Mi"),
            ("129e6", "128Mi"),
            ("134217727", "128Mi"),
            ("999m", "1"),
            ("1P", "1E"),
        ] {
            assert!(is_less(less, more) && !is_less(more, less), "{less} < {more}");
        }
        for (one, other) in [("700m", "0.7"), ("131072Ki", "128Mi"), ("1e3", "1k"), ("junk", "1")] {
            assert!(!is_less(one, other) && !is_less(other, one), "{one} = {other}");
        }
    }
}
