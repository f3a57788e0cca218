//! `op-launch refresh`, which is the sidecar `op-refresh`. It keeps the apps' files current.
//!
//! The sidecar works in *rounds*, and each round is a fetch in a child process. A round that fails
//! therefore cannot end the sidecar, which would make the pod unready. Between rounds, the sidecar
//! holds no secret and little memory.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::hash::{BuildHasher, RandomState};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use op_contract::diagnostic::Diagnostic;
use op_contract::environment::{self, Variables};
use op_contract::failure_codes::FETCH_FAILED;
use op_contract::log_record::LogRecord;
use op_contract::refresh::{MIN_INTERVAL, MIN_INTERVAL_WITH_SERVICE_ACCOUNT};
use op_contract::restore::Restored;
use op_contract::spec::{ContainerSpec, FetchSpec};
use op_onepassword::op::orphans;
use op_onepassword::op_env::OpEnv;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::report;

const PREFIX: &str = "op-refresh: ";
// `op-injector check` of 0.2.0 looks for lines that start with these words.
const FAILING: &str = "op-refresh: the files stay as they are";
const WORKING: &str = "op-refresh: working";
/// After each failure the pause doubles, up to this many times.
const MAX_DOUBLINGS: u32 = 3;
/// The most that failures add to the interval.
const MAX_EXTRA_PAUSE: Duration = Duration::from_mins(5);

/// The rounds for all the containers that have the same interval.
struct Schedule {
    /// The containers' names, joined by commas.
    containers: String,
    interval: Duration,
    failures_in_a_row: u32,
    next_round: Instant,
}

/// Each round runs `program fetch` with `flags`. Only a signal ends the sidecar.
pub fn run(program: &OsStr, flags: &[OsString]) -> Result<()> {
    // When a Job's app has finished, the kubelet stops the sidecar, which must then exit with 0.
    for signal in [SIGTERM, SIGINT] {
        let always = Arc::new(AtomicBool::new(true));
        signal_hook::flag::register_conditional_shutdown(signal, 0, always)?;
    }
    orphans::adopt();
    let mut schedules = read_schedules().unwrap_or_else(|error| {
        report::log_failure(PREFIX, &report::to_failure(&error, FETCH_FAILED));
        log_state(FAILING, &LogRecord::RefreshFailing);
        Vec::new()
    });
    while let Some(schedule) = schedules.iter_mut().min_by_key(|next| next.next_round) {
        let now = Instant::now();
        std::thread::sleep(schedule.next_round.saturating_duration_since(now));
        let started = Instant::now();
        if run_round(program, flags, &schedule.containers) {
            schedule.note_success(started);
        } else {
            schedule.note_failure();
        }
    }
    // There is nothing to refresh, but exiting would make the pod unready.
    loop {
        std::thread::park();
    }
}

/// Returns true if the round has succeeded. A fetch that exits by itself logs its own error.
fn run_round(program: &OsStr, flags: &[OsString], containers: &str) -> bool {
    let outcome = Command::new(program)
        .args(["fetch", "--again", containers])
        .args(flags)
        .status();
    orphans::end_all();
    let diagnostic = match outcome {
        Ok(status) if status.code().is_some() => return status.success(),
        Ok(status) => Diagnostic::new(FETCH_FAILED, format_args!("the fetch ended by {status}"))
            .with_remedy("if it lacks memory, raise refresh.resources"),
        Err(error) => Diagnostic::new(FETCH_FAILED, format_args!("cannot run the fetch: {error}")),
    };
    report::log_failure(PREFIX, &diagnostic.into());
    false
}

fn read_schedules() -> Result<Vec<Schedule>> {
    let variables = environment::variables(std::env::vars_os());
    let spec = FetchSpec::from_chunks(|name| variables.get(name.as_bytes()).cloned())?
        .context("it has no fetch spec; create the pod again")?;
    let mut names_by_interval: BTreeMap<Duration, Vec<String>> = BTreeMap::new();
    for container in spec.containers {
        let interval = interval_of(&container, &variables, spec.gateway.is_some())?;
        let names = names_by_interval.entry(interval).or_default();
        names.push(container.name);
    }
    let schedules = names_by_interval
        .into_iter()
        .map(|(interval, names)| Schedule::start(interval, &names));
    Ok(schedules.collect())
}

/// Applies the shortest allowed interval again. The webhook has checked it, but the webhook cannot
/// see a service account's token that comes through `envFrom`.
fn interval_of(
    container: &ContainerSpec,
    sidecar_variables: &Variables,
    asks_gateway: bool,
) -> Result<Duration> {
    let seconds = container
        .refresh
        .as_ref()
        .map_or(0, |refresh| refresh.seconds);
    // The upper limit keeps the arithmetic on times from overflowing.
    let requested = Duration::from_secs(seconds.min(u32::MAX.into()));
    let variables = Restored::new(container, sidecar_variables)?.into_variables();
    if asks_gateway || OpEnv::for_connection(&variables).credentials().is_connect() {
        return Ok(requested.max(MIN_INTERVAL));
    }
    if requested < MIN_INTERVAL_WITH_SERVICE_ACCOUNT {
        eprintln!(
            "{PREFIX}container \"{}\" does not use Connect, so its interval is an hour",
            container.name
        );
    }
    Ok(requested.max(MIN_INTERVAL_WITH_SERVICE_ACCOUNT))
}

impl Schedule {
    /// The first round comes after one interval, because the pod's fetch has only just run. That
    /// also keeps a sidecar that is restarted often from using up a quota.
    fn start(interval: Duration, names: &[String]) -> Self {
        let seconds = interval.as_secs();
        log_state(
            format_args!(
                "{WORKING} for {}, every {seconds} seconds",
                names.join(", ")
            ),
            &LogRecord::RefreshWorking,
        );
        Self {
            containers: names.join(","),
            interval,
            failures_in_a_row: 0,
            next_round: Instant::now() + with_jitter(interval),
        }
    }

    fn note_success(&mut self, round_started: Instant) {
        if self.failures_in_a_row > 0 {
            log_state(
                format_args!("{WORKING} again for {}", self.containers),
                &LogRecord::RefreshWorking,
            );
        }
        self.failures_in_a_row = 0;
        self.next_round = round_started + with_jitter(self.interval);
    }

    fn note_failure(&mut self) {
        self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
        let doubled = self.interval * 2_u32.pow(self.failures_in_a_row.min(MAX_DOUBLINGS));
        let pause = with_jitter(doubled.min(self.interval + MAX_EXTRA_PAUSE));
        log_state(
            format_args!(
                "{FAILING} for {}; the next attempt is in {} seconds",
                self.containers,
                pause.as_secs()
            ),
            &LogRecord::RefreshFailing,
        );
        self.next_round = Instant::now() + pause;
    }
}

/// Says whether the sidecar is working, first for people and then for `op-injector check`.
fn log_state(message: impl Display, record: &LogRecord) {
    eprintln!("{message}\n{}", record.encode());
}

/// Shortens a pause by up to a tenth, so that the pods of one rollout do not all ask at once.
fn with_jitter(pause: Duration) -> Duration {
    // The standard library's hasher has random keys, which spares this program a dependency.
    let random = RandomState::new().hash_one(());
    let thousandths = u32::try_from(random % 100).unwrap_or_default();
    pause * (1000 - thousandths) / 1000
}
