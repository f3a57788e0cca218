//! The simulated cluster, and the inventory that a restarter's watches would have of it.

use std::ops::Range;

use fastrand::Rng;
use k8s_openapi::api::coordination::v1::LeaseSpec;

use super::account::Account;
use super::clock::{END, LONG_AGO, MINUTE, START, Seconds};
use super::workload::Workload;
use crate::usage::{Inventory, ObjectKey};

const WORKLOADS: usize = 200;
const NAMESPACES: usize = 8;

pub struct Cluster {
    pub workloads: Vec<Workload>,
    pub inventory: Inventory,
    pub lease: LeaseSpec,
    /// The keys of each workload's pods in the inventory.
    pod_keys: Vec<Vec<ObjectKey>>,
    /// During this time a policy refuses every patch in namespace 0, which is the largest.
    freeze: Range<Seconds>,
    /// During this time new pods in namespace 1 would not be injected.
    opt_out: Range<Seconds>,
}

fn some_period(rng: &mut Rng) -> Range<Seconds> {
    let start = rng.u64(START..START.midpoint(END));
    start..start + rng.u64(10 * MINUTE..120 * MINUTE)
}

/// The index of the workload that has this key.
pub fn index_of(key: &ObjectKey) -> usize {
    key.name["app".len()..].parse().unwrap()
}

impl Cluster {
    pub fn new(account: &Account, rng: &mut Rng) -> Self {
        let mut cluster = Self {
            workloads: Vec::new(),
            inventory: Inventory::default(),
            lease: LeaseSpec::default(),
            pod_keys: vec![Vec::new(); WORKLOADS],
            freeze: some_period(rng),
            opt_out: some_period(rng),
        };
        for index in 0..WORKLOADS {
            let namespace = if index < 40 {
                0
            } else {
                rng.usize(1..NAMESPACES)
            };
            let mut workload = Workload::new(index, namespace, rng);
            // The pods fetch, and then start.
            workload.run_kubelet(account, LONG_AGO);
            workload.run_kubelet(account, LONG_AGO + 10 * MINUTE);
            cluster.workloads.push(workload);
            cluster.publish(index);
        }
        cluster
    }

    pub fn step(&mut self, account: &Account, rng: &mut Rng, now: Seconds) {
        for index in 0..WORKLOADS {
            if self.workloads[index].step(account, rng, now) {
                self.publish(index);
            }
        }
    }

    pub fn is_frozen(&self, workload: &Workload, now: Seconds) -> bool {
        workload.namespace == 0 && self.freeze.contains(&now)
    }

    pub fn would_inject(&self, workload: &Workload, now: Seconds) -> bool {
        !(workload.namespace == 1 && self.opt_out.contains(&now))
    }

    /// Brings a workload and its pods up to date in the inventory.
    pub fn publish(&mut self, index: usize) {
        let workload = &self.workloads[index];
        let Inventory {
            pods, workloads, ..
        } = &mut self.inventory;
        workloads.insert(workload.key.clone(), workload.digest());
        for key in self.pod_keys[index].drain(..) {
            pods.remove(&key);
        }
        for pod in &workload.pods {
            let name = format!("{}-{}", workload.key.name, pod.number);
            let key = workload.key.in_same_namespace("Pod", &name);
            pods.insert(key.clone(), workload.pod_digest(pod));
            self.pod_keys[index].push(key);
        }
    }
}
