//! One simulated workload, with the controller and the kubelet that act on it.

use fastrand::Rng;
use op_contract::receipt::Receipt;
use op_core::settings::restarts::LAST_RESTARTED;

use super::account::{Account, ITEMS, receipt_entry};
use super::clock::{END, LONG_AGO, MINUTE, START, Seconds, happens_every, time};
use crate::plan::RolloutAction;
use crate::survey::WorkloadPatch;
use crate::usage::{ObjectKey, PodDigest, PodOwner, RestartMark, RolloutStatus, WorkloadDigest};

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Nature {
    Healthy,
    /// It has eight pods, each of which takes four minutes to start.
    Slow,
    /// The pods that are created from this time on never become ready.
    CrashesFrom(Seconds),
    /// One of its three pods never finds a node.
    LacksANode,
    Paused,
    ScaledToZero,
    /// An operator removes every annotation of the template but kubectl's.
    Owned,
}

pub struct Pod {
    pub number: u32,
    /// The revision of the template that the pod was made from.
    pub revision: u32,
    mark: RestartMark,
    pub created: Seconds,
    is_unschedulable: bool,
    /// The time of the fetch, and the version of each of the workload's items.
    pub fetched: Option<(Seconds, Vec<u64>)>,
    pub ready_since: Option<Seconds>,
}

pub struct Workload {
    pub key: ObjectKey,
    pub namespace: usize,
    pub nature: Nature,
    pub items: Vec<usize>,
    replicas: usize,
    /// True if a rollout deletes all old pods first. Otherwise it replaces them one by one.
    recreates: bool,
    pub revision: u32,
    /// The number of revisions so far. After an undo, the current one is not the last.
    revisions: u32,
    mark: RestartMark,
    record: Option<String>,
    resource_version: u32,
    pub pods: Vec<Pod>,
    pods_created: u32,
}

impl Workload {
    pub fn new(index: usize, namespace: usize, rng: &mut Rng) -> Self {
        let (nature, replicas) = match rng.u8(..25) {
            0 => (Nature::Slow, 8),
            1 => (Nature::CrashesFrom(LONG_AGO), 1),
            2 => (Nature::CrashesFrom(rng.u64(START..END)), 2),
            3 => (Nature::LacksANode, 3),
            4 => (Nature::Paused, 1),
            5 => (Nature::ScaledToZero, 0),
            6 => (Nature::Owned, 3),
            7..12 => (Nature::Healthy, 2),
            _ => (Nature::Healthy, 1),
        };
        let item_count = rng.usize(1..=2);
        let mut workload = Self {
            key: ObjectKey {
                namespace: format!("team{namespace}"),
                kind: "StatefulSet".into(),
                name: format!("app{index}"),
            },
            namespace,
            nature,
            items: rng.choose_multiple(0..ITEMS, item_count),
            replicas,
            recreates: nature == Nature::LacksANode || (nature != Nature::Slow && rng.bool()),
            revision: 0,
            revisions: 0,
            mark: RestartMark::default(),
            record: None,
            resource_version: 0,
            pods: Vec::new(),
            pods_created: 0,
        };
        for _ in 0..replicas {
            workload.create_pod(LONG_AGO);
        }
        workload
    }

    pub fn new_pods(&self) -> impl Iterator<Item = &Pod> {
        self.pods.iter().filter(|pod| pod.revision == self.revision)
    }

    /// Whether every pod that has a node is of the current template, and has been ready for a while.
    pub fn is_fully_ready(&self, now: Seconds) -> bool {
        let mut placed = self.pods.iter().filter(|pod| !pod.is_unschedulable);
        !self.pods.is_empty()
            && placed.all(|pod| pod.revision == self.revision && pod.is_steady(now))
    }

    /// Takes one step. Returns true if anything has changed.
    pub fn step(&mut self, account: &Account, rng: &mut Rng, now: Seconds) -> bool {
        let is_changed = self.undo_or_scale(rng, now)
            | self.run_kubelet(account, now)
            | self.run_controller(now);
        self.resource_version += u32::from(is_changed);
        is_changed
    }

    /// A person may undo a rollout whose pod does not start, and an autoscaler may add a pod.
    fn undo_or_scale(&mut self, rng: &mut Rng, now: Seconds) -> bool {
        if self.nature != Nature::Healthy {
            return false;
        }
        let is_failing = self
            .new_pods()
            .any(|pod| !pod.is_ready() && now > pod.created + 2 * MINUTE);
        if let Some(old) = self.pods.iter().find(|pod| pod.revision < self.revision)
            && is_failing
            && happens_every(10 * MINUTE, rng)
        {
            (self.revision, self.mark) = (old.revision, old.mark.clone());
            return true;
        }
        let is_scaled = self.replicas < 3 && happens_every(600 * MINUTE, rng);
        self.replicas += usize::from(is_scaled);
        is_scaled
    }

    pub fn run_kubelet(&mut self, account: &Account, now: Seconds) -> bool {
        let mut is_changed = false;
        for pod in &mut self.pods {
            if pod.is_unschedulable || pod.ready_since.is_some() {
                continue;
            }
            let Some((fetched, versions)) = &pod.fetched else {
                let versions: Option<Vec<u64>> = self
                    .items
                    .iter()
                    .map(|item| account.version(*item))
                    .collect();
                pod.fetched = versions.map(|versions| (now, versions));
                is_changed |= pod.fetched.is_some();
                continue;
            };
            let mut held = self.items.iter().zip(versions);
            let can_start = match self.nature {
                Nature::Slow => now >= fetched + 4 * MINUTE,
                Nature::CrashesFrom(from) => pod.created < from,
                _ => true,
            };
            if can_start && !held.any(|(item, version)| account.is_bad(*item, *version)) {
                pod.ready_since = Some(now);
                is_changed = true;
            }
        }
        is_changed
    }

    fn run_controller(&mut self, now: Seconds) -> bool {
        let before = (self.pods.len(), self.pods_created);
        let revision = self.revision;
        // Of the old pods, only as many ready ones stay as the new ready pods cannot replace yet.
        let ready_new_pods = self.new_pods().filter(|pod| pod.is_ready()).count();
        let mut old_pods_needed = if self.recreates {
            0
        } else {
            self.replicas.saturating_sub(ready_new_pods)
        };
        self.pods.retain(|pod| {
            let is_needed = pod.revision != revision && pod.is_ready() && old_pods_needed > 0;
            old_pods_needed -= usize::from(is_needed);
            pod.revision == revision || is_needed
        });
        while self.new_pods().count() < self.replicas
            && (self.recreates || self.new_pods().all(Pod::is_ready))
        {
            self.create_pod(now);
        }
        before != (self.pods.len(), self.pods_created)
    }

    fn create_pod(&mut self, now: Seconds) {
        self.pods_created += 1;
        self.pods.push(Pod {
            number: self.pods_created,
            revision: self.revision,
            mark: self.mark.clone(),
            created: now,
            is_unschedulable: self.nature == Nature::LacksANode && self.new_pods().count() == 0,
            fetched: None,
            ready_since: None,
        });
    }

    pub fn is_as_planned(&self, patch: &WorkloadPatch) -> bool {
        patch.workload.resource_version == self.resource_version.to_string()
    }

    pub fn apply(&mut self, patch: &WorkloadPatch) {
        self.resource_version += 1;
        let is_owned = self.nature == Nature::Owned;
        self.record = Some(patch.record.encode());
        let annotation = patch.workload.restart_annotation();
        if patch.action == RolloutAction::Restart && !(is_owned && annotation == LAST_RESTARTED) {
            self.revisions += 1;
            self.revision = self.revisions;
            let value = self.revision.to_string();
            self.mark = RestartMark::read(|key| (key == annotation).then_some(&*value));
        }
    }

    pub fn digest(&self) -> WorkloadDigest {
        let new_pods = self.new_pods().count();
        let ready_pods = self.pods.iter().filter(|pod| pod.is_ready()).count();
        WorkloadDigest {
            uid: self.key.name.clone(),
            resource_version: self.resource_version.to_string(),
            auto_restart: Some(true),
            created: Some(time(LONG_AGO)),
            is_owned: self.nature == Nature::Owned,
            restart_mark: self.mark.clone(),
            record: self.record.clone(),
            status: Some(RolloutStatus {
                has_updated_pod: new_pods > 0,
                are_all_updated: new_pods == self.replicas && new_pods == self.pods.len(),
                are_all_available: ready_pods >= self.replicas,
                ..RolloutStatus::default()
            }),
            restart_obstacle: (self.nature == Nature::Paused).then_some("it is paused"),
            ..WorkloadDigest::default()
        }
    }

    pub fn pod_digest(&self, pod: &Pod) -> PodDigest {
        let receipts = pod.fetched.iter().map(|(fetched, versions)| Receipt {
            fetched: time(*fetched),
            entries: std::iter::zip(&self.items, versions)
                .map(|(item, version)| receipt_entry(*item, *version))
                .collect(),
            is_partial: false,
        });
        PodDigest {
            owner: Some(PodOwner {
                api_version: "apps/v1".into(),
                kind: self.key.kind.clone(),
                name: self.key.name.clone(),
            }),
            labels: [("controller-revision-hash".into(), pod.revision.to_string())].into(),
            restart_mark: pod.mark.clone(),
            created: Some(time(pod.created)),
            is_unschedulable: pod.is_unschedulable,
            ready_since: pod.ready_since.map(time),
            receipts: receipts.collect(),
            ..PodDigest::default()
        }
    }

    /// The version of `item` that a pod of this workload holds.
    pub fn version_in(&self, pod: &Pod, item: usize) -> Option<u64> {
        let position = self.items.iter().position(|own| *own == item)?;
        Some(pod.fetched.as_ref()?.1[position])
    }
}

impl Pod {
    fn is_ready(&self) -> bool {
        self.ready_since.is_some()
    }

    pub fn is_steady(&self, now: Seconds) -> bool {
        self.ready_since.is_some_and(|since| since + 10 <= now)
    }
}
