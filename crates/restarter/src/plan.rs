//! Decides which workloads roll now. It is a pure function, so two restarters that see the same take the same steps.
//!
//! A change goes to one workload first. Once that is ready with it, the others follow, a few at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use super::record::Record;
use super::subject::{Subject, unix_seconds};
use crate::usage::Key;

/// Why a workload is stale, or has a rollout open.
#[derive(PartialEq, Debug)]
pub enum Standing {
    /// It has not opted in, cannot, or holds only items that are tagged to be ignored.
    Manual,
    Waiting,
    Rolling,
    /// It needs a person. The text gives the cause and the remedy.
    Stuck(String),
}

pub enum Action {
    Restart,
    /// Its rollout is ready.
    Finish,
    /// It is ready, but without the change.
    NoteUndoing,
}

/// Each index is that of a subject.
#[derive(Default)]
pub struct Plan {
    /// With the record to write.
    pub steps: Vec<(usize, Action, Record)>,
    pub standings: BTreeMap<usize, Standing>,
}

pub struct Conditions<'a> {
    pub now: SystemTime,
    pub concurrency: usize,
    /// Not while 1Password fails, as new pods might not start.
    pub may_restart: bool,
    /// The workloads whose last write was refused, with the API server's message.
    pub refusals: BTreeMap<&'a Key, &'a str>,
}

/// The rollouts that are under way.
#[derive(Default)]
struct Traffic<'a> {
    /// Those that have not stalled.
    moving: usize,
    /// The ids of their items.
    on_trial: BTreeSet<&'a str>,
    /// By item, a workload whose rollout has stalled.
    stalled: BTreeMap<&'a str, &'a Key>,
    /// The revisions with which a rollout has become ready.
    proven: BTreeSet<(&'a str, u64)>,
}

pub fn plan(subjects: &[Subject<'_>], conditions: &Conditions<'_>) -> Plan {
    let (mut plan, mut traffic, now) = (Plan::default(), Traffic::default(), conditions.now);
    let mut due = Vec::new();
    for (index, subject) in subjects.iter().enumerate() {
        let may_write = !conditions.refusals.contains_key(&subject.group.key);
        let is_undone = subject.is_undone(now);
        if is_undone && !subject.is_due && !subject.record.undone && may_write {
            plan.steps
                .push((index, Action::NoteUndoing, subject.record.undone()));
        }
        if subject.is_rolling()
            && subject.is_ready(now)
            && !is_undone
            && !subject.may_still_be_undone
            && may_write
        {
            plan.steps
                .push((index, Action::Finish, subject.record.finished()));
            plan.standings.insert(index, Standing::Rolling);
        } else if let Some(standing) = standing_alone(subject, conditions) {
            plan.standings.insert(index, standing);
        } else if subject.is_due {
            due.push(index);
        }
        traffic.add(subject, now);
    }

    // One that an earlier revision has broken risks least, and one that is unready anyway proves nothing.
    due.sort_by_key(|index| {
        (
            !subjects[*index].is_rolling(),
            !subjects[*index].is_ready(now),
        )
    });
    for index in due {
        let subject = &subjects[index];
        let hindrance = traffic.hindrance(subject, conditions);
        if hindrance.is_none() {
            let changes = subject
                .outdated
                .iter()
                .map(|(id, change)| (*id, change.revision));
            let mut record = subject.record.restarted(changes, unix_seconds(now));
            // Its failure would not be the item's, and must hold nobody back.
            if subject.is_down() && !subject.is_rolling() {
                record.pending.clear();
            }
            plan.steps.push((index, Action::Restart, record));
            traffic.moving += usize::from(!subject.is_rolling() || subject.has_stalled(now));
            traffic.on_trial.extend(subject.outdated.keys());
        }
        plan.standings
            .insert(index, hindrance.unwrap_or(Standing::Rolling));
    }
    plan
}

/// `None` if it is current, or if it is due and only others can hinder it.
fn standing_alone(subject: &Subject<'_>, conditions: &Conditions<'_>) -> Option<Standing> {
    let is_stale = !subject.outdated.is_empty();
    let Some(workload) = subject
        .restartable()
        .filter(|_| is_stale || subject.is_rolling())
    else {
        return (is_stale || subject.holds_ignored_item).then_some(Standing::Manual);
    };
    let not_restarted = |why: String| {
        Some(Standing::Stuck(format!(
            "it is not restarted for {}, as {why}",
            subject.names()
        )))
    };
    if let Some(message) = conditions.refusals.get(&subject.group.key) {
        return Some(Standing::Stuck(format!(
            "the API server refuses the restarter's patch: {message:.500}"
        )));
    }
    if subject.is_due {
        if let Some(obstacle) = workload.obstacle {
            return not_restarted(format!("{obstacle}; change that, or delete its pods"));
        }
        let (name, why) = subject.missing?;
        return not_restarted(format!(
            "new pods would not find {:.120}: {why}; mend the item or the reference",
            name.to_string()
        ));
    }
    let names = subject.names();
    Some(if subject.is_undone(conditions.now) {
        Standing::Stuck(format!(
            "it has had its rollout, but no pod has the new {names}, as when that is undone or reverted, or Connect lags; \
             mend the item, or restart it yourself if the item is good"
        ))
    } else if subject.has_stalled(conditions.now) {
        let message = "its rollout is not ready in time, and holds back the other workloads of its items; \
            mend the item or the workload, or set auto-restart to false on it";
        Standing::Stuck(message.into())
    } else if subject.is_rolling() || !workload.is_rolled_out {
        Standing::Rolling
    } else if workload.has_partition {
        Standing::Stuck(format!(
            "the pods below its partition still hold an old {names}; lower it, or delete them"
        ))
    } else {
        Standing::Stuck(format!(
            "it has had its rollout, but a pod still holds an old {names}, as when that is undone or Connect lags; \
             restart it yourself"
        ))
    })
}

impl<'a> Traffic<'a> {
    fn add(&mut self, subject: &'a Subject<'_>, now: SystemTime) {
        let record = &subject.record;
        let is_proven =
            |id: &str| !record.pending.contains(id) && !subject.outdated.contains_key(id);
        let restarted_for = record.items.iter().map(|(id, revision)| (&**id, *revision));
        self.proven.extend(
            restarted_for
                .filter(|(id, _)| is_proven(id) && subject.group.staying_pods().next().is_some()),
        );
        if subject.restartable().is_none() || !subject.is_rolling() {
            return;
        }
        let pending = record.pending.iter().map(String::as_str);
        if subject.has_stalled(now) {
            self.stalled
                .extend(pending.map(|id| (id, &subject.group.key)));
        } else {
            self.moving += 1;
            self.on_trial.extend(pending);
        }
    }

    fn hindrance(&self, subject: &Subject<'_>, conditions: &Conditions<'_>) -> Option<Standing> {
        // An item that has already reached this workload can do it no new harm.
        let mut new = subject
            .outdated
            .iter()
            .filter(|(id, _)| !subject.record.pending.contains(**id));
        if let Some((change, other)) = new
            .clone()
            .find_map(|(id, change)| Some((change, self.stalled.get(id)?)))
        {
            let name = change.name.to_string();
            return Some(Standing::Stuck(format!(
                "it is held back, as the rollout of {other} for {name:.120} is not ready"
            )));
        }
        let awaits_trial = new.any(|(id, change)| {
            self.on_trial.contains(id) && !self.proven.contains(&(*id, change.revision))
        });
        let has_its_turn = subject.is_rolling() && !subject.has_stalled(conditions.now);
        let must_wait = awaits_trial || (!has_its_turn && self.moving >= conditions.concurrency);
        (must_wait || !conditions.may_restart).then_some(Standing::Waiting)
    }
}

impl Standing {
    pub const LABELS: [&str; 4] = ["manual", "waiting", "rolling", "stuck"];

    pub fn label(&self) -> &'static str {
        match self {
            Self::Manual => "manual",
            Self::Waiting => "waiting",
            Self::Rolling => "rolling",
            Self::Stuck(_) => "stuck",
        }
    }
}
