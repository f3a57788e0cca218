//! When the sidecar's next rounds are due, and for which containers.
//!
//! Containers that have the same interval share a round, which asks for each item once. A container
//! whose rounds fail has rounds of its own, so that it stops no other container's files.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

/// After each failure the pause doubles, up to this many times.
const MAX_DOUBLINGS: u32 = 3;
/// The most that failures add to the interval.
const MAX_EXTRA_PAUSE: Duration = Duration::from_mins(5);

#[derive(Default)]
pub struct Schedule {
    rounds: Vec<Round>,
}

pub struct Round {
    pub containers: Vec<String>,
    pub interval: Duration,
    failures_in_a_row: u32,
    /// While the round runs, this is when it began.
    due: Instant,
}

pub enum AfterFailure {
    /// The round was for several containers, and each now gets a round of its own at once.
    EachAlone,
    Pause(Duration),
}

impl Round {
    pub fn is_failing(&self) -> bool {
        self.failures_in_a_row > 0
    }
}

impl Schedule {
    pub fn rounds(&self) -> &[Round] {
        &self.rounds
    }

    /// If the container has its files, the pod's fetch has only just run, and the first round comes
    /// after one interval. That also keeps a sidecar that is restarted often from using up a quota.
    pub fn add(&mut self, container: String, interval: Duration, has_files: bool, now: Instant) {
        let round = Round {
            containers: vec![container],
            interval,
            failures_in_a_row: 0,
            due: now,
        };
        if has_files {
            self.note_success(round);
        } else {
            self.rounds.push(round);
        }
    }

    /// The caller must give the round back, with its success or its failure.
    pub fn take_due_round(&mut self, now: Instant) -> Option<Round> {
        let rounds = self.rounds.iter().enumerate();
        let (index, earliest) = rounds.min_by_key(|(_, round)| round.due)?;
        (earliest.due <= now).then(|| Round {
            due: now,
            ..self.rounds.remove(index)
        })
    }

    pub fn time_to_next_round(&self, at_most: Duration) -> Duration {
        let now = Instant::now();
        let waits = self
            .rounds
            .iter()
            .map(|round| round.due.saturating_duration_since(now));
        waits.fold(at_most, Duration::min)
    }

    pub fn note_success(&mut self, round: Round) {
        // A round that is due already may be a container's trial by itself.
        let companion = self.rounds.iter_mut().find(|other| {
            other.interval == round.interval && !other.is_failing() && other.due > round.due
        });
        match companion {
            Some(other) => other.containers.extend(round.containers),
            None => self.rounds.push(Round {
                failures_in_a_row: 0,
                due: round.due + with_jitter(round.interval),
                ..round
            }),
        }
    }

    pub fn note_failure(&mut self, round: Round, now: Instant) -> AfterFailure {
        if round.containers.len() > 1 {
            for container in round.containers {
                self.add(container, round.interval, false, now);
            }
            return AfterFailure::EachAlone;
        }
        let failures_in_a_row = round.failures_in_a_row.saturating_add(1);
        let doubled = round.interval * 2_u32.pow(failures_in_a_row.min(MAX_DOUBLINGS));
        let pause = with_jitter(doubled.min(round.interval + MAX_EXTRA_PAUSE));
        self.rounds.push(Round {
            failures_in_a_row,
            due: now + pause,
            ..round
        });
        AfterFailure::Pause(pause)
    }
}

/// Shortens a pause by up to a tenth, so that the pods of one rollout do not all ask at once.
fn with_jitter(pause: Duration) -> Duration {
    // The standard library's hasher has random keys, which spares this program a dependency.
    let random = RandomState::new().hash_one(());
    let thousandths = u32::try_from(random % 100).unwrap_or_default();
    pause * (1000 - thousandths) / 1000
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use super::Schedule;

    const INTERVAL: Duration = Duration::from_secs(100);

    /// Runs the rounds that are due, of which those for `broken` fail. Returns their containers.
    fn run(schedule: &mut Schedule, broken: &str, now: Instant) -> Vec<String> {
        let mut rounds = Vec::new();
        while let Some(round) = schedule.take_due_round(now) {
            rounds.push(round.containers.concat());
            if round.containers.iter().any(|name| name == broken) {
                schedule.note_failure(round, now);
            } else {
                schedule.note_success(round);
            }
        }
        rounds
    }

    #[test]
    fn a_failing_container_has_rounds_of_its_own_until_it_works_again() {
        let start = Instant::now();
        let mut schedule = Schedule::default();
        for name in ["a", "b", "c"] {
            schedule.add(name.into(), INTERVAL, true, start);
        }
        assert!(run(&mut schedule, "b", start).is_empty());
        assert_eq!(
            run(&mut schedule, "b", start + INTERVAL),
            ["abc", "a", "b", "c"]
        );
        assert_eq!(run(&mut schedule, "b", start + 2 * INTERVAL), ["ac"]);
        assert_eq!(run(&mut schedule, "", start + 3 * INTERVAL).len(), 2);
        assert_eq!(run(&mut schedule, "", start + 4 * INTERVAL).len(), 1);
    }
}
