//! How far a workload has got with its current template, whatever items its pods hold.

use crate::record::RestartRecord;
use crate::time::{MINUTE, unix_seconds};
use crate::usage::{PodDigest, PodGroup, RolloutStatus};

/// How long a pod must have been ready before it counts as *steady*. A pod with no readiness probe
/// is ready for a moment, even if it then crashes on its new secret.
const MIN_READY_TIME: u64 = 10;
/// A rollout has *stalled* if no new pod has become ready for this long. This is the default
/// `progressDeadlineSeconds` of a Deployment.
pub const PROGRESS_DEADLINE: u64 = 10 * MINUTE;

pub struct Progress<'a> {
    /// The active pods of the current template.
    pub new_pods: Vec<&'a PodDigest>,
    /// The number of steady pods of any template.
    pub steady_pods: usize,
    /// When the rollout began, or when one of its steady pods last became ready.
    pub last_advance: u64,
    /// True if every pod has been replaced, and as many are steady as the workload wants, or as it
    /// had before. The latter allows for a pod that never starts, such as a `DaemonSet`'s pod on a
    /// node that is full. A pod that has a node gets until the deadline.
    pub is_complete: bool,
    pub has_stalled: bool,
    status: RolloutStatus,
    now: u64,
}

impl<'a> Progress<'a> {
    pub fn of(group: &PodGroup<'a>, record: &RestartRecord, now: u64) -> Self {
        let new_pods = pods_of_current_template(group);
        let status = group.workload.and_then(|workload| workload.status);
        let mut progress = Self {
            steady_pods: group
                .active_pods()
                .filter(|pod| is_steady(pod, now))
                .count(),
            last_advance: last_advance(&new_pods, record, now),
            new_pods,
            is_complete: false,
            has_stalled: false,
            status: status.unwrap_or_default(),
            now,
        };
        // The workload's owner can edit the record, so a start in the future counts as late too.
        let is_late = now.abs_diff(progress.last_advance) > PROGRESS_DEADLINE;
        let has_all_it_wants = progress.status.are_all_available
            && progress.steady_pods == group.active_pods().count();
        let has_all_it_had = progress.has_steady_new_pod()
            && (is_late || !progress.has_failing_pod())
            && record
                .ready_pods
                .is_some_and(|had| progress.steady_pods >= had);
        progress.is_complete =
            progress.status.are_all_updated && (has_all_it_wants || has_all_it_had);
        progress.has_stalled = !progress.is_complete && (is_late || progress.status.has_timed_out);
        progress
    }

    pub fn is_steady(&self, pod: &PodDigest) -> bool {
        is_steady(pod, self.now)
    }

    pub fn has_steady_new_pod(&self) -> bool {
        self.new_pods.iter().any(|pod| self.is_steady(pod))
    }

    pub fn has_ready_new_pod(&self) -> bool {
        self.new_pods.iter().any(|pod| pod.ready_since.is_some())
    }

    pub fn are_all_updated(&self) -> bool {
        self.status.are_all_updated
    }

    /// Whether a new pod has a node and is not steady. A rollout that stalls without such a pod lacks
    /// a node or quota, or waits for an old pod to end, and no secret can be the cause of that.
    pub fn has_failing_pod(&self) -> bool {
        let mut pods = self.new_pods.iter();
        pods.any(|pod| !pod.is_unschedulable && !self.is_steady(pod))
    }
}

fn is_steady(pod: &PodDigest, now: u64) -> bool {
    pod.ready_since
        .is_some_and(|since| unix_seconds(since) + MIN_READY_TIME <= now)
}

/// A Deployment does not give the hash of its current template, so the newest pod stands in for it.
fn pods_of_current_template<'a>(group: &PodGroup<'a>) -> Vec<&'a PodDigest> {
    let Some(workload) = group.workload else {
        return Vec::new();
    };
    if workload
        .status
        .is_some_and(|status| !status.has_updated_pod)
    {
        return Vec::new();
    }
    let mut pods: Vec<&PodDigest> = group
        .active_pods()
        .filter(|pod| pod.restart_mark == workload.restart_mark)
        .collect();
    if let Some(newest) = pods.iter().copied().max_by_key(|pod| pod.created) {
        pods.retain(|pod| pod.template_hash() == newest.template_hash());
    }
    pods
}

fn last_advance(new_pods: &[&PodDigest], record: &RestartRecord, now: u64) -> u64 {
    let start = if record.is_open() {
        record.started
    } else {
        let first_pod = new_pods.iter().filter_map(|pod| pod.created).min();
        first_pod.map_or(0, unix_seconds)
    };
    let steady_pods = new_pods.iter().filter(|pod| is_steady(pod, now));
    let last_ready = steady_pods.filter_map(|pod| pod.ready_since).max();
    start.max(last_ready.map_or(0, unix_seconds))
}
