//! `op-launch refresh`: the sidecar that keeps files current.
//!
//! Each round is a fetch in a process of its own. So no failure of one can end the sidecar, which would make the pod
//! unready, and between rounds it holds no secret and little memory.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, RandomState};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use op_contract::credentials::{CONNECT_HOST, CONNECT_TOKEN};
use op_contract::environment::{self, Variables};
use op_contract::refresh::{FAILING, MIN_INTERVAL, MIN_INTERVAL_WITH_SERVICE_ACCOUNT, WORKING};
use op_contract::restore::Restored;
use op_contract::spec::{ContainerSpec, FetchSpec};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::fetch::for_every_call;
use crate::orphans;

/// The most that failures add to an interval.
const LONGEST_DELAY: Duration = Duration::from_mins(5);

/// The containers that have the same interval.
struct Lane {
    containers: String,
    interval: Duration,
    failures: u32,
    due: Instant,
}

/// `program` has the subcommand `fetch`, which is given `flags`. It ends only by a signal.
pub fn run(program: &OsStr, flags: &[OsString]) -> Result<()> {
    // A Job's pod ends by this signal, and must end well.
    for signal in [SIGTERM, SIGINT] {
        signal_hook::flag::register_conditional_shutdown(
            signal,
            0,
            Arc::new(AtomicBool::new(true)),
        )?;
    }
    orphans::adopt();
    let mut lanes = lanes().unwrap_or_else(|error| {
        eprintln!("op-refresh: {error:#}\n{FAILING}");
        Vec::new()
    });
    while let Some(lane) = lanes.iter_mut().min_by_key(|lane| lane.due) {
        std::thread::sleep(lane.due.saturating_duration_since(Instant::now()));
        let started = Instant::now();
        let outcome = Command::new(program)
            .args(["fetch", "--again", &lane.containers])
            .args(flags)
            .status();
        orphans::end_all();
        match &outcome {
            Ok(status) if status.code().is_some() => {}
            Ok(status) => {
                eprintln!(
                    "op-refresh: the fetch ended by {status}; if it lacks memory, raise refresh.resources"
                );
            }
            Err(error) => eprintln!("op-refresh: cannot run the fetch: {error}"),
        }
        if outcome.is_ok_and(|status| status.success()) {
            lane.succeeded(started)
        } else {
            lane.failed()
        }
    }
    loop {
        std::thread::park();
    }
}

fn lanes() -> Result<Vec<Lane>> {
    let variables = environment::variables(std::env::vars_os());
    let spec = FetchSpec::from_chunks(|name| variables.get(name.as_bytes()).cloned())?;
    let mut by_interval: BTreeMap<Duration, Vec<String>> = BTreeMap::new();
    for container in spec
        .context("it has no fetch spec; create the pod again")?
        .containers
    {
        by_interval
            .entry(interval(&container, &variables)?)
            .or_default()
            .push(container.name);
    }
    let lane = |(interval, names): (Duration, Vec<String>)| {
        eprintln!(
            "{WORKING} for {}, every {} seconds",
            names.join(", "),
            interval.as_secs()
        );
        // The fetch has only just run. Waiting first also keeps a sidecar that is restarted often from using up a quota.
        Lane {
            containers: names.join(","),
            interval,
            failures: 0,
            due: Instant::now() + jittered(interval),
        }
    };
    Ok(by_interval.into_iter().map(lane).collect())
}

/// Admission cannot see a token that comes by `envFrom`.
fn interval(container: &ContainerSpec, process: &Variables) -> Result<Duration> {
    let asked = Duration::from_secs(
        container
            .refresh
            .as_ref()
            .map_or(0, |refresh| refresh.seconds)
            .min(u32::MAX.into()),
    );
    let variables = Restored::new(container, process)?.into_variables();
    let credentials = for_every_call(&variables);
    if credentials.contains_key(CONNECT_HOST) && credentials.contains_key(CONNECT_TOKEN) {
        return Ok(asked.max(MIN_INTERVAL));
    }
    if asked < MIN_INTERVAL_WITH_SERVICE_ACCOUNT {
        eprintln!(
            "op-refresh: container \"{}\" does not use Connect, so its interval is an hour",
            container.name
        );
    }
    Ok(asked.max(MIN_INTERVAL_WITH_SERVICE_ACCOUNT))
}

impl Lane {
    fn succeeded(&mut self, started: Instant) {
        if self.failures > 0 {
            eprintln!("{WORKING} again for {}", self.containers);
        }
        (self.failures, self.due) = (0, started + jittered(self.interval));
    }

    fn failed(&mut self) {
        self.failures = self.failures.saturating_add(1);
        let pause = jittered(
            (self.interval * 2_u32.pow(self.failures.min(3))).min(self.interval + LONGEST_DELAY),
        );
        eprintln!(
            "{FAILING} for {}; the next attempt is in {} seconds",
            self.containers,
            pause.as_secs()
        );
        self.due = Instant::now() + pause;
    }
}

/// Up to a tenth shorter, so that the pods of one rollout do not all ask at once.
fn jittered(pause: Duration) -> Duration {
    let thousandths = u32::try_from(RandomState::new().hash_one(()) % 100).unwrap_or_default();
    pause * (1000 - thousandths) / 1000
}
