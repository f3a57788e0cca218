//! Has 1Password polled again between one rollout and the next.
//!
//! A new pod fetches an item as it is then. If the item has been edited since the last poll, several
//! workloads that follow a proved change would all get the unproved edit. A poll is asked for only
//! after a patch has been applied, so the polls cost less than the rollouts do.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

use crate::plan::RolloutAction;
use crate::poll::LatestPoll;
use crate::survey::ClusterSurvey;

/// A poll that has ended within this time is as good as a new one.
const MAX_POLL_AGE: Duration = Duration::from_secs(3);

pub struct Recheck {
    early_poll: Arc<Notify>,
    last_patch: Option<Instant>,
    awaited: Awaited,
}

/// What the restarts have been put off for. They wait once for each, so that they cannot starve.
#[derive(Clone, Copy, PartialEq)]
enum Awaited {
    Nothing,
    /// The patch that closes a rollout, which comes in the same pass as the restarts that follow.
    Finish,
    /// A poll that is later than the one that ended at this time.
    PollAfter(Instant),
}

impl Recheck {
    pub fn new(early_poll: Arc<Notify>) -> Self {
        Self {
            early_poll,
            last_patch: None,
            awaited: Awaited::Nothing,
        }
    }

    pub fn note_applied_patch(&mut self) {
        self.last_patch = Some(Instant::now());
    }

    /// Takes the restarts out of the survey while they should wait for a new poll, and asks for it.
    pub fn defer_restarts(&mut self, survey: &mut ClusterSurvey, poll: &LatestPoll) {
        let awaited = match poll.ended {
            Some(end) if survey.has_restart() && poll.may_poll_early => self.next(survey, end),
            _ => Awaited::Nothing,
        };
        if awaited != self.awaited && matches!(awaited, Awaited::PollAfter(_)) {
            self.early_poll.notify_one();
        }
        self.awaited = awaited;
        if awaited != Awaited::Nothing {
            survey
                .patches
                .retain(|patch| patch.action != RolloutAction::Restart);
        }
    }

    fn next(&self, survey: &ClusterSurvey, last_poll: Instant) -> Awaited {
        let mut actions = survey.patches.iter().map(|patch| patch.action);
        match self.awaited {
            Awaited::PollAfter(earlier) if earlier == last_poll => self.awaited,
            Awaited::PollAfter(_) => Awaited::Nothing,
            _ if last_poll.elapsed() <= MAX_POLL_AGE => Awaited::Nothing,
            _ if self.last_patch > Some(last_poll) => Awaited::PollAfter(last_poll),
            Awaited::Nothing if actions.any(|action| action == RolloutAction::Finish) => {
                Awaited::Finish
            }
            _ => Awaited::Nothing,
        }
    }
}
