//! One look at the inventory and the catalog, as values that outlive the lock on them.

use std::collections::{BTreeMap, HashMap};
use std::time::SystemTime;

use super::plan::{self, Action, Conditions, Standing};
use super::record::Record;
use super::subject::Subject;
use crate::usage::{Group, Inventory, Key, Workload};
use op_onepassword::catalog::Catalog;

#[derive(Default)]
pub struct Survey {
    pub steps: Vec<Step>,
    pub stuck: Vec<(Key, Workload, String)>,
    /// Those that have opted in and hold an item that is gone, with what to say of it.
    pub bereft: Vec<(Key, Workload, String)>,
    /// By the label of their standing.
    pub stale: BTreeMap<&'static str, usize>,
    pub restartable: usize,
    pub unseen_vaults: BTreeMap<String, Unseen>,
}

pub struct Step {
    pub key: Key,
    pub workload: Workload,
    pub action: Action,
    pub record: Record,
    /// The names of the changed items.
    pub items: String,
}

pub struct Unseen {
    pub why: String,
    /// One workload that uses it. If any has opted in, it is such a one.
    pub user: Key,
    pub is_restartable: bool,
}

/// What a process knows beyond the cluster. Losing it costs at most one rollout of a workload whose record was removed.
#[derive(Default)]
pub struct Memory {
    /// By uid, the newest record seen. A tool that syncs manifests may take the annotation away, or put an old one back.
    pub records: HashMap<String, Record>,
    /// The workloads whose last write was refused: when, and why.
    pub refusals: BTreeMap<Key, (SystemTime, String)>,
}

impl Memory {
    fn record_of(&mut self, group: &Group<'_>, earlier: &mut HashMap<String, Record>) -> Record {
        let Some(workload) = group.workload else {
            return Record::default();
        };
        let written = Record::read(workload.record.as_deref());
        let newest = earlier
            .remove(&workload.uid)
            .filter(|known| known.serial > written.serial)
            .unwrap_or(written);
        if newest.serial > 0 {
            self.records.insert(workload.uid.clone(), newest.clone());
        }
        newest
    }
}

impl Survey {
    pub fn of(
        inventory: &Inventory,
        catalog: &Catalog,
        memory: &mut Memory,
        concurrency: usize,
        may_restart: bool,
    ) -> Self {
        let (groups, mut earlier) = (inventory.groups(), std::mem::take(&mut memory.records));
        let subjects: Vec<_> = groups
            .iter()
            .map(|group| Subject::judge(group, memory.record_of(group, &mut earlier), catalog))
            .collect();
        let refusals = memory
            .refusals
            .iter()
            .map(|(key, (_, message))| (key, &**message))
            .collect();
        let plan = plan::plan(
            &subjects,
            &Conditions {
                now: SystemTime::now(),
                concurrency,
                may_restart,
                refusals,
            },
        );

        let mut this = Self::default();
        for (index, action, record) in plan.steps {
            let (group, items) = (subjects[index].group, subjects[index].names());
            this.steps
                .extend(group.workload.cloned().map(|workload| Step {
                    key: group.key.clone(),
                    workload,
                    action,
                    record,
                    items,
                }));
        }
        for (index, standing) in plan.standings {
            *this.stale.entry(standing.label()).or_default() += 1;
            if let (Standing::Stuck(message), Some(workload)) = (standing, groups[index].workload) {
                this.stuck
                    .push((groups[index].key.clone(), workload.clone(), message));
            }
        }
        for subject in &subjects {
            let is_restartable = subject.restartable().is_some();
            this.restartable += usize::from(is_restartable);
            if let Some((workload, (name, why))) = subject
                .restartable()
                .zip(subject.missing)
                .filter(|_| !subject.is_due)
            {
                let message = format!(
                    "its next pod would not find {:.120}: {why}; mend the item or the reference",
                    name.to_string()
                );
                this.bereft
                    .push((subject.group.key.clone(), workload.clone(), message));
            }
            for (vault, why) in &subject.unseen {
                if this
                    .unseen_vaults
                    .get(*vault)
                    .is_none_or(|known| is_restartable && !known.is_restartable)
                {
                    let unseen = Unseen {
                        why: (*why).into(),
                        user: subject.group.key.clone(),
                        is_restartable,
                    };
                    this.unseen_vaults.insert((*vault).into(), unseen);
                }
            }
        }
        this
    }
}
